// What a kernel does as it starts a CPU: reading the registers that describe it and its
// caches, asking its firmware, cleaning a cache by set and way, and bringing interrupts into a known state.

	.include "small.inc"

setup:
	load x18, GICD
	load x17, (GICR_SGI - 0x10000)
	ret

operation:
.irp name, actlr_el1, ctr_el0, clidr_el1, oslsr_el1, id_aa64pfr0_el1, id_aa64isar0_el1, id_aa64mmfr0_el1
	mrs x0, \name
.endr
	msr csselr_el1, xzr
	isb
	mrs x0, ccsidr_el1
	dc cisw, xzr
	load x0, 0x80000000		// SMCCC_VERSION
	smc #0
	load x0, GICR_SGI		// The timer's interrupt is tied to the host's.
	mov w1, #1 << VIRTUAL_TIMER
	str w1, [x0, #0x200]
	str w1, [x0, #0x280]
	ldr w0, [x17, #4]		// GICR_IIDR
	mov w1, #1
.irp offset, 0x204, 0x284, 0x304, 0x384	// Interrupt 32 becomes pending and then active, and neither.
	str w1, [x18, #\offset]
	ldr w0, [x18, #\offset]
.endr
	ret
