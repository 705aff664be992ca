// The VMM plays a network driver at each question.

	.set WARM_UP, 4
	.set BATCHES, 11
	.set BATCH, 4			// The allocator refills in some operations and not in others.
	.include "small.inc"

operation:
	ask w1
setup:
	ret
