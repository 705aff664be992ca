// A first write to a page. The step is the largest page size of any host.

	.include "runtime.inc"

setup:
	load x18, (RAM + (16 << 20))
secondary:
	ret

operation:
	str x18, [x18]
	add x18, x18, #64 << 10
	ret
