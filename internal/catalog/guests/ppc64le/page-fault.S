# A first write to a page. The step is the largest page size of any host.

	.include "runtime.inc"

setup:
	lis %r18, 16 << 4
secondary:
	blr

operation:
	std %r18, 0(%r18)
	addis %r18, %r18, 1
	blr
