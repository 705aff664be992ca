# What the guests of the small VMM share. They include it in place of runtime.inc.

	.set UNIT, 10
.ifndef WARM_UP
	.set WARM_UP, 16
.endif
.ifndef BATCH
	.set BATCH, 1
.endif

	.include "runtime.inc"

.macro ask				# The VMM does its part, and answers in eax.
	mov $0x5f2, %edx
	in %dx, %eax
.endm

.macro handle vector, routine		# in place of the usual handler
	lea \routine(%rip), %rax
	mov %ax, IDT + \vector * 16
	movl $0x8e000018, IDT + \vector * 16 + 2
	movw $BASE >> 16, IDT + \vector * 16 + 6
.endm

.macro write_pages			# ebp of them from eax on, r8 bytes apart
	mov %ebp, %ecx
9:	movb $1, (%rax)
	add %r8, %rax
	loop 9b
.endm

.ifndef CROWD
secondary:
.endif
