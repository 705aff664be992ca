# A guest with what follows a vCPU from CPU to CPU: a clock, steal time and a timer. The
# VMM says through which MSR to turn the clock on, and moves it at each question.

	.set BATCH, 2			# there and back
	.set CLOCK, 0xc000
	.set STEAL_TIME, 0xc040
	.include "small.inc"

setup:
	ask
	mov %eax, %ecx
	mov $CLOCK + 1, %eax
	xor %edx, %edx
	wrmsr
	write_msr 0x4b564d03, (STEAL_TIME + 1)
	write_msr 0x83e, 0xa		# divide by 128, so that it never fires
	write_msr X2APIC_TIMER, VECTOR
	write_msr 0x838, 0xffffffff
	ret

operation:
	ask
	ret
