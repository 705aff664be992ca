# What the guests of the small VMM share. They include it in place of runtime.inc.

	.set UNIT, 10
.ifndef WARM_UP
	.set WARM_UP, 16
.endif
.ifndef BATCH
	.set BATCH, 1
.endif

	.include "runtime.inc"

.macro ask register			# The VMM does its part, and answers.
	hcall 0xf0f8
	mr \register, %r4
.endm

.macro must number			# An hcall that has to succeed. The VMM ends at one that it does not know.
	hcall \number
	cmpdi %r3, 0
	beq 8f
	hcall 0xf0fc
8:
.endm

secondary:
