# The VMM takes some pages from vCPUs that are running, and each then writes to its share.

	.set AREA, 0xc040
	.set PAGES, 0xc044
	.set STRIDE, 0xc048
	.include "running.inc"

setup:
	ask
	shr $2, %eax
	mov %eax, PAGES
	ask
	mov %eax, STRIDE
	jmp gather

operation:
	ask
	mov %eax, AREA
	jmp all_do_parts

part:
	mov PAGES, %ebp
	mov STRIDE, %r8d
	mov %r9d, %eax
	imul %ebp, %eax
	imul %r8d, %eax
	add AREA, %eax
	write_pages
	ret
