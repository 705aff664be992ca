# Writing to pages while another of the VMM's threads invalidates other memory. That
# thread counts in PHASE each time that it begins and ends.

	.set PHASE, 0xc000
	.include "small.inc"

.macro await_phase
	inc %r9d
8:	cmp PHASE, %r9d
	jbe 7f
	pause
	jmp 8b
7:
.endm

setup:
	xor %r9d, %r9d
	ask
	mov %eax, %ebp
	ask
	mov %eax, %r8d
	ret

operation:
	ask
	await_phase
	write_pages
	await_phase
	ret
