# An interrupt to a halted vCPU, which answers with another.

	.include "runtime.inc"

# With a CPU for each vCPU, a halt can end without an interrupt.
.macro await_interrupt
	mov %r11, %rbx
1:	wait_for_interrupt
	cmp %r11, %rbx
	je 1b
.endm

setup:
	jmp start_secondary

operation:
	write_msr X2APIC_ICR, VECTOR, 1
	await_interrupt
	ret

secondary:
	await_interrupt
	write_msr X2APIC_ICR, VECTOR, 0
	jmp secondary
