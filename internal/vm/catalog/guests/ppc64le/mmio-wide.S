# The accesses to a device that KVM takes apart, as when a program copies to a frame buffer.

	.set BATCH, 4
	.include "small.inc"

setup:
	mfmsr %r3
	oris %r3, %r3, 0x280		# VMX and VSX on
	ori %r3, %r3, 0x2000		# and floating point
	mtmsrd %r3
	lis %r14, 0x7000
	blr

operation:
	lha %r3, 0(%r14)
	lvx %v0, 0, %r14
	stvx %v0, 0, %r14
	lxvd2x 0, 0, %r14
	stxvd2x 0, 0, %r14
	blr
