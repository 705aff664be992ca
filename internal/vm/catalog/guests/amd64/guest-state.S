# An exit to the VMM from a guest whose switched state is not the host's: fewer XSAVE
# components, and its own system call entry and TSC_AUX.

	.set BATCH, 16
	.include "small.inc"

setup:
	mov %cr4, %rax
	or $1 << 18 | 1 << 9, %eax	# OSXSAVE and OSFXSR
	mov %rax, %cr4
	xor %ecx, %ecx
	xor %edx, %edx
	mov $3, %eax
	xsetbv
	write_msr 0xc0000081, 0, 0x00180008	# STAR
	write_msr 0xc0000082, BASE		# LSTAR
	write_msr 0xc0000084, 0x200		# SFMASK
	write_msr 0xc0000102, BASE		# KERNEL_GS_BASE
	write_msr 0xc0000103, 0x7ff		# TSC_AUX
	ret

operation:
	ask
	ret
