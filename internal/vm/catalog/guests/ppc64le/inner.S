# The guest of a Linux guest's own KVM. It writes to a page, and then makes an exit that
# the kernel finishes and one that the VMM does, for ever.

	.include "small.inc"

setup:
operation:
	lis %r3, 0x30			# at 3 MiB
	std %r3, 0(%r3)
	li %r4, 0
	hcall 0x28			# H_SET_DABR
	ask %r3
	b operation
