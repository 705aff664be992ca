# The guest of a Linux guest's own KVM. It turns on XSAVE if it can. Then it writes to a
# page, and makes an exit that the kernel finishes and one that the VMM does, for ever.

	.include "small.inc"

setup:
	mov $1, %eax
	cpuid
	bt $26, %ecx
	jnc operation
	mov %cr4, %rax
	or $1 << 18 | 1 << 9, %eax	# OSXSAVE and OSFXSR
	mov %rax, %cr4
operation:
	mov %eax, 3 << 20
	xor %eax, %eax
	cpuid
	ask
	jmp operation
