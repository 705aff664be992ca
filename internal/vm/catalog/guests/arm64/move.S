// The VMM moves the vCPU to another CPU at each question.

	.set BATCH, 2			// there and back
	.include "small.inc"

operation:
	ask w1
setup:
	ret
