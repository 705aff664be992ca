# The VMM moves the vCPU to another CPU at each question.

	.set BATCH, 2			# there and back
	.include "small.inc"

operation:
	ask %r3
setup:
	blr
