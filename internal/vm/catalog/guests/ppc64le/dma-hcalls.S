# What a driver does for DMA: mapping one page, reading its entry, mapping 16 at once,
# and unmapping them. The VMM has made table 1.

	.set BATCH, 4
	.set LIST, 0x20000
	.set ENTRY, 0x30003		# readable and writable
	.include "small.inc"

.macro on_table address
	li %r4, 1
	load %r5, \address
.endm

setup:
	load %r4, (LIST - 8)
	load %r5, ENTRY
	li %r3, 16
	mtctr %r3
1:	stdu %r5, 8(%r4)
	bdnz 1b
	blr

operation:
	on_table 0
	load %r6, ENTRY
	must 0x20			# H_PUT_TCE
	on_table 0
	must 0x1c			# H_GET_TCE
	on_table 0
	load %r6, LIST
	li %r7, 16
	must 0x13c			# H_PUT_TCE_INDIRECT
	on_table 0
	li %r6, 0
	li %r7, 16
	must 0x138			# H_STUFF_TCE
	blr
