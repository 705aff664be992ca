# A crowd whose first vCPU interrupts the others, after which each does its part. They
# spin between operations, and halt only once the first has stopped.

	.set PATIENCE, 2000
	.include "crowd.inc"

all_do_parts:
	write_msr X2APIC_ICR, (0xc0000 + VECTOR)
	call part
	await_others
	ret

member:
	xor %r11d, %r11d
1:	mov $PATIENCE, %ebx
	sti
2:	test %r11, %r11
	jnz 3f
	pause
	dec %ebx
	jnz 2b
	cli
	test %r11, %r11
	jnz 3f
	wait_for_interrupt
	jmp 1b
3:	cli
	xor %r11d, %r11d
	call part
	lock incl ARRIVED
	jmp 1b
