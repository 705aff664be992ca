// Three exceptions that KVM injects: for a register that this guest lacks, for an
// address beyond its memory, and an SError that the VMM asks for.

	.set BATCH, 4
	.include "small.inc"

setup:
	adr x0, vectors
	msr vbar_el1, x0
	mov x18, #1 << 40
	isb
	ret

operation:
	mov x17, #0
	mrs x0, pmcr_el0
	ldr w0, [x18]
	ask w1
	msr daifclr, #4			// Taken at once, it would have a recent KVM repeat the question.
	isb
	msr daifset, #4
	cmp x17, #3
	b.eq 1f
	hypercall 0x84000008		// PSCI SYSTEM_OFF, which the VMM takes for a failure
1:	ret

	.balign 2048
vectors:
	.org vectors + 0x200		// synchronous
	mrs x0, elr_el1
	add x0, x0, #4
	msr elr_el1, x0
	add x17, x17, #1
	eret
	.org vectors + 0x380		// SError
	add x17, x17, #1
	eret
