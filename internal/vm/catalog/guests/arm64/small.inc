// What the guests of the small VMM share. They include it in place of runtime.inc.

	.set UNIT, 10
.ifndef WARM_UP
	.set WARM_UP, 16
.endif
.ifndef BATCH
	.set BATCH, 1
.endif

	.include "runtime.inc"

.macro ask register			// The VMM does its part, and answers.
	load x0, 0x09100000
	ldr \register, [x0]
.endm

.macro enable_device_interrupt edge	// number 32, the first that devices have
	load x0, GICD
	mov w1, #\edge << 1
	str w1, [x0, #0xc08]
	mov w1, #1
	str w1, [x0, #0x84]		// group 1
	str w1, [x0, #0x104]
.endm

.ifndef CROWD
secondary:
.endif
