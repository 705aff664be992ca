# Switching to a task that has four breakpoints, and an exit after which KVM takes
# the debug registers back.

	.set BATCH, 8
	.include "small.inc"

operation:
	xor %eax, %eax
	mov %rax, %dr7
	mov %r13, %dr0
	mov %r13, %dr1
	mov %r13, %dr2
	mov %r13, %dr3
	mov %rax, %dr7
	cpuid
setup:
	ret
