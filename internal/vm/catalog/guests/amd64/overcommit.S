# A lock that goes round the vCPUs as Linux's paravirtual spinlocks do: one that waits
# spins, yields to the holder and halts, and the holder kicks the next.

	.set HOLDER, 0xc040
	.include "crowd.inc"
	.include "hypercall.inc"

setup:
	call choose_hypercall
	jmp gather

operation:
	call pass
take:
	mov $16, %esi
1:	cmp HOLDER, %r9d
	je 2f
	pause
	dec %esi
	jnz 1b
	mov $11, %eax			# KVM_HC_SCHED_YIELD
	mov HOLDER, %ebx
	call *%r10
	cmp HOLDER, %r9d
	je 2f
	hlt
	jmp take
2:	ret

pass:
	lea 1(%r9), %ecx
	and $CROWD - 1, %ecx
	mov %ecx, HOLDER
	mov $5, %eax			# KVM_HC_KICK_CPU
	xor %ebx, %ebx
	jmp *%r10

member:
	call choose_hypercall
1:	call take
	call pass
	jmp 1b
