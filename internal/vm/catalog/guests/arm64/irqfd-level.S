// Ringing a doorbell that raises a level-triggered line. The end of the interrupt lowers it.

	.set BATCH, 4
	.include "small.inc"

setup:
	enable_device_interrupt 0
	load x18, 0x09100008
	ret

operation:
	strb wzr, [x18]
	take_interrupt wfi
	end_interrupt
	ret
