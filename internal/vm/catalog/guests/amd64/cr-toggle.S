# Toggles of CR0.WP and CR4.PGE, and an exit that every CPU makes.

	.set BATCH, 4
	.include "small.inc"

operation:
	mov %cr0, %rax
	xor $1 << 16, %rax
	mov %rax, %cr0
	mov %cr4, %rax
	xor $1 << 7, %rax
	mov %rax, %cr4
	xor %eax, %eax
	cpuid
setup:
	ret
