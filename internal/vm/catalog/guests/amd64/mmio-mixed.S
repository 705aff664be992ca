# Every kind of integer instruction on a device's register, as a compiler makes them
# of a driver's C. The register is the I/O APIC's index, which the kernel emulates.

	.set WARM_UP, 2
	.include "small.inc"

.macro each suffix, operands, name, others:vararg
.ifnb \name
	mov $5, %eax			# A division must not overflow.
	xor %edx, %edx
	\name\suffix \operands
	each \suffix, "\operands", \others
.endif
.endm

.macro sized suffix, register
	each \suffix, "\register, (%rsi)", add, adc, sub, sbb, and, or, xor, cmp, test, xchg, xadd, cmpxchg
	each \suffix, "(%rsi), \register", cmp
	each \suffix, "%cl, (%rsi)", rol, ror, rcl, rcr, shl, shr, sar
	each \suffix, "(%rsi)", inc, dec, neg, not
	each \suffix, "$3, (%rsi)", mov
	each \suffix, "(%rsi)", mul, imul, div, idiv
.ifnc \suffix, b
	each \suffix, "(%rsi), \register", bsf, bsr, imul, cmovz
	each \suffix, "$3, (%rsi), \register", imul
	each \suffix, "$1, (%rsi)", bt, bts, btr, btc
	each \suffix, "%cl, \register, (%rsi)", shld, shrd
.endif
.endm

setup:
	ret

operation:
	mov $0xfec00000, %esi
	mov $1, %ecx
	sized b, %bl
	sized w, %bx
	sized l, %ebx
	sized q, %rbx
.irp condition, o, no, c, nc, z, nz, be, nbe, s, ns, p, np, l, nl, le, nle
	set\condition (%rsi)
.endr
	cmpxchg8b (%rsi)
	movslq (%rsi), %rbx
	mov %ds, (%rsi)
	push (%rsi)
	pop (%rsi)
	ret
