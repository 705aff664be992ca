// A crowd whose first vCPU interrupts the others, after which each does its part, with
// its number in x9. They spin between operations, and wait only once the first has
// stopped. Guests include this in place of small.inc.

	.set CROWD, 4
	.set PATIENCE, 2000
	.set ARRIVED, RAM + 0x201000	// a word for each, since uncached memory has no atomics
	.include "small.inc"

.macro arrive
	load x1, ARRIVED
	str w1, [x1, x9, lsl #2]
.endm

gather:
	mov x9, #CROWD - 1
1:	mov x1, x9
	adr x2, member
	mov x3, x9
	hypercall 0xc4000003		// PSCI CPU_ON
	subs x9, x9, #1
	b.ne 1b
await_others:
	load x1, ARRIVED
	mov x2, #CROWD - 1
1:	ldr w0, [x1, x2, lsl #2]
	cbnz w0, 2f
	yield
	b 1b
2:	str wzr, [x1, x2, lsl #2]
	subs x2, x2, #1
	b.ne 1b
	ret

all_do_parts:
	mov x10, x30
	dsb sy
	load x0, (SGI << 24)
	orr x0, x0, #1 << 40		// to all others
	msr icc_sgi1r_el1, x0
	isb
	bl part
	mov x30, x10
	b await_others

secondary:
member:
	mov x9, x0
	bl enable_cache
	load x0, GICR_SGI
	add x0, x0, x9, lsl #17
	bl enable_interrupts
1:	arrive
	mov x2, #PATIENCE
2:	mrs x0, icc_iar1_el1
	cmp x0, #NO_INTERRUPT
	b.ne 3f
	yield
	subs x2, x2, #1
	b.ne 2b
	take_interrupt wfi
3:	end_interrupt
	bl part
	b 1b
