# An interrupt sent to oneself, taken and acknowledged, with KVM as the controller.

	.set BATCH, 4
	.include "small.inc"

operation:
	send_ipi 0
	take_ipi 0
setup:
	blr
