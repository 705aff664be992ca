# A first write to a page. The step is the largest page size of any host.

	.include "runtime.inc"

setup:
	mov $16 << 20, %ebp
secondary:
	ret

operation:
	movb $1, (%rbp)
	add $64 << 10, %ebp
	ret
