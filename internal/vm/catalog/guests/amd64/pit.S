# A look at the kernel's own PIT, as firmware and guests with no paravirtual clock take
# in a loop to wait, or to calibrate the TSC.

	.include "runtime.inc"

setup:
secondary:
	ret

operation:
	mov $0x80, %al			# Latch the third counter.
	out %al, $0x43
	in $0x42, %al
	in $0x42, %al
	ret
