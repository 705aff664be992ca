// Two MSIs through the ITS, of which the first comes just after its interrupt has moved.
// The VMM has written the ITS's tables and commands, since this guest's stores bypass the cache.

	.include "small.inc"

	.set GITS_CWRITER, 0x08080088
	.set MOVE, 4 * 32		// bytes of commands
	.set QUEUE, 4096

setup:
	load x18, GITS_CWRITER
	load x0, (GICR_SGI - 0x10000)
	str xzr, [x0, #0xb0]		// GICR_INVALLR, since the VMM has set the interrupts' priorities
	mov x17, #0
	ret

operation:
	add x17, x17, #MOVE
	and x17, x17, #QUEUE - 1
	str x17, [x18]
.rept 2
	ask w1
	take_interrupt
	end_interrupt
.endr
	ret
