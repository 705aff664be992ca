# What a kernel asks for its memory and its CPUs.

	.set BATCH, 4
	.set PAGE, 0x20000
	.set VPA, 0x30000
	.include "small.inc"

setup:
	load %r4, VPA
	li %r3, 0x400			# its length
	sth %r3, 4(%r4)
	blr

operation:
	load %r4, 0x8000		# H_ZERO_PAGE
	load %r5, PAGE
	li %r6, 0
	must 0x2c			# H_PAGE_INIT
	li %r4, 1			# process 1
	li %r5, 1			# in the cores
	li %r6, 2			# their TLBs
	li %r7, -1			# for all sizes of page
	li %r8, 0
	li %r9, -1			# and all addresses
	must 0x448			# H_RPT_INVALIDATE
	li %r4, 1
	sldi %r4, %r4, 45		# the VPA itself
	li %r5, 0
	load %r6, VPA
	must 0xdc			# H_REGISTER_VPA
	li %r4, 0
	must 0xe8			# H_PROD
	li %r4, 0
	li %r5, 0
	must 0xe4			# H_CONFER
	blr
