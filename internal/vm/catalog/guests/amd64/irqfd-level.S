# Ringing a doorbell that raises a line of the I/O APIC. The end of the interrupt lowers it.

	.set BATCH, 4
	.include "small.inc"

setup:
	mov $0xfec00000, %eax
	movl $0x10 + 2 * 16, (%rax)	# pin 16
	movl $1 << 15 | VECTOR, 0x10(%rax)
	ret

operation:
	mov $0x5f4, %edx
	out %al, %dx
	wait_for_interrupt
	ret
