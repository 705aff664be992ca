# What the guests with several vCPUs share. They include it in place of small.inc, and
# define member, which each vCPU but the first runs with its number in r9.

	.set CROWD, 4
	.set ARRIVED, 0xc000
	.set CROWD_STACKS, 0xe000
	.include "small.inc"

.macro await_others			# They add themselves to ARRIVED.
8:	cmpl $CROWD - 1, ARRIVED
	je 7f
	pause
	jmp 8b
7:	movl $0, ARRIVED
.endm

gather:
	write_msr X2APIC_ICR, 0xc4500			# INIT to all others
	write_msr X2APIC_ICR, (0xc4600 + BASE / 4096)	# start-up
	xor %r9d, %r9d
	sti
	await_others
	cli
	ret

secondary:
	mov $0x802, %ecx		# the APIC's ID
	rdmsr
	mov %eax, %r9d
	imul $256, %eax, %esp
	add $CROWD_STACKS, %esp
	push %rax
	lock incl ARRIVED
	jmp member
