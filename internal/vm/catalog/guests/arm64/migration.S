// Counting the operation, writing to the next 128 KiB of 8 MiB, and halting for
// 600 microseconds. The halt leaves the migration some of a lab's one CPU.
//
// The MMU is on so that the stores go through the caches. Without FWB they would
// otherwise pass them by, and QEMU would send what its own cached view still held.

	.set BATCH, 1
	.set WARM_UP, 64
	.include "runtime.inc"

setup:
	load x18, (RAM + (16 << 20))
	mrs x17, cntfrq_el0
	mov x0, #1666
	udiv x17, x17, x0
	mov x0, #0xff00			// attribute 0 is a device, and 1 write-back memory
	msr mair_el1, x0
	load x0, 0x80803520		// 4 GiB in pages of 4 KiB, with cached walks and no upper half
	msr tcr_el1, x0
	adr x0, table
	msr ttbr0_el1, x0
	tlbi vmalle1
	dsb sy
	isb
	mrs x0, sctlr_el1
	mov x1, #5			// the MMU and the data cache
	orr x0, x0, x1
	msr sctlr_el1, x0
	isb
secondary:
	ret

	.balign 64
table:					// Each GiB maps to itself.
	.quad 0x0060000000000401	// devices
	.quad RAM + 0x705
	.quad 0, 0

operation:
	str w20, [x18]
	and x0, x20, #63
	add x0, x18, x0, lsl #17
	mov x1, #32
1:	str w19, [x0, #4]
	add x0, x0, #4096
	subs x1, x1, #1
	b.ne 1b
	msr cntv_tval_el0, x17
	mov x0, #1
	msr cntv_ctl_el0, x0
	isb
	take_interrupt wfi
	msr cntv_ctl_el0, xzr
	isb
	end_interrupt
	ret
