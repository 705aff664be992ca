# Start-up and the measuring loop of every amd64 guest.
#
# A workload includes this file and defines three routines, which run in long
# mode with interrupts off and may change any register but r11 to r15:
#   setup      once, on the first vCPU
#   operation  the thing measured
#   secondary  what the second vCPU does, if setup calls start_secondary
#
# The image is the machine's BIOS. It copies itself to RAM, because fetching
# from a read-only slot is not what a real guest does.

	.set BASE, 0x10000
	.set PML4, 0x1000
	.set PDPT, 0x2000
	.set PAGE_DIRECTORIES, 0x3000
	.set IDT, 0x7000
	.set SECOND_STACK, 0x9000
	.set FIRST_STACK, 0xa000
	.set TIMES, 0xa000

.macro default name, value		# A guest may set these itself.
.ifndef \name
	.set \name, \value
.endif
.endm

	default WARM_UP, 128
	default BATCHES, 31
	default BATCH, 16
	default UNIT, 100

	.set UART, 0x3f8
	.set MARK_FROM, 0x5f0
	.set MARK_UNTIL, 0x5f1
	.set VECTOR, 0x40

	.set APIC_BASE, 0x1b
	.set TSC_DEADLINE, 0x6e0
	.set X2APIC_EOI, 0x80b
	.set X2APIC_SPURIOUS, 0x80f
	.set X2APIC_ICR, 0x830
	.set X2APIC_TIMER, 0x832
	.set X2APIC_LINT0, 0x835
	.set EFER, 0xc0000080

.macro write_msr number, low, high=0
	mov $\number, %ecx
	mov $\low, %eax
	mov $\high, %edx
	wrmsr
.endm

	.set STOP, 2			# marks for the lab's profiler
	.set BEGIN, 3
	.set END, 4

.macro profiler_mark number
	xchg %bx, %bx			# The debugger of Bochs stops here.
	nopl (\number << 24 | 0x6d766b)(%rax)
.endm

.macro read_clock			# into rax
	lfence
	rdtsc
	shl $32, %rdx
	or %rdx, %rax
.endm

.macro wait_for_interrupt
	sti
	hlt
	cli
.endm

	.code16
start:					# Both vCPUs begin here.
	cli
	cld
	mov %cs, %ax
	mov %ax, %ds
	cmp $BASE >> 4, %ax
	je 1f
	mov $BASE >> 4, %ax
	mov %ax, %es
	xor %si, %si
	xor %di, %di
	mov $4096 / 4, %cx
	rep movsl
	ljmp $BASE >> 4, $0
1:	lgdtl gdt_pointer - start
	mov $0x31, %eax			# protected mode, caches on
	mov %eax, %cr0
	ljmpl $0x08, $BASE + protected_mode - start

	.code32
protected_mode:
	mov $0x10, %eax
	mov %eax, %ds
	mov %eax, %es
	mov %eax, %ss
	movl $PDPT + 3, PML4		# Map the low 4 GiB to itself in 2 MiB pages.
	xor %ecx, %ecx
1:	imul $4096, %ecx, %eax
	add $PAGE_DIRECTORIES + 3, %eax
	mov %eax, PDPT(, %ecx, 8)
	inc %ecx
	cmp $4, %ecx
	jne 1b
	xor %ecx, %ecx
1:	imul $0x200000, %ecx, %eax
	or $0xe3, %eax			# large, dirty, accessed, writable, present
	mov %eax, PAGE_DIRECTORIES(, %ecx, 8)
	inc %ecx
	cmp $2048, %ecx
	jne 1b
	mov $PML4, %eax
	mov %eax, %cr3
	mov $0xa0, %eax			# PGE and PAE
	mov %eax, %cr4
	write_msr EFER, 0x100
	mov $0x80010031, %eax		# paging and write protection
	mov %eax, %cr0
	ljmp $0x18, $BASE + long_mode - start

	.code64
long_mode:
	lea interrupt(%rip), %rax	# Any other vector ends in a triple fault.
	mov %ax, IDT + VECTOR * 16
	movl $0x8e000018, IDT + VECTOR * 16 + 2
	movw $BASE >> 16, IDT + VECTOR * 16 + 6
	lidt idt_pointer(%rip)
	mov $APIC_BASE, %ecx
	rdmsr
	or $0xc00, %eax			# x2APIC on
	wrmsr
	mov %eax, %ebx
	write_msr X2APIC_SPURIOUS, 0x1ff
	write_msr X2APIC_LINT0, 0x10000	# masked
	test $0x100, %ebx		# Is this the first vCPU?
	jnz main
	mov $SECOND_STACK, %esp
	push %rax			# Bochs loses a posted interrupt whose delivery faults on the stack.
	movb $1, secondary_is_up(%rip)
	jmp secondary

main:
	mov $FIRST_STACK, %esp
	call setup
	mov $WARM_UP, %r12d
	call repeat

	xor %r14d, %r14d		# Time the batches while nothing traces.
1:	mov $BATCH, %r12d
	profiler_mark BEGIN
	read_clock
	mov %rax, %r15
	call repeat
	read_clock
	profiler_mark END
	sub %r15, %rax
	mov %rax, TIMES(, %r14, 8)
	inc %r14d
	cmp $BATCHES, %r14d
	jne 1b
	profiler_mark STOP

	lea ready(%rip), %rsi
	call print
	xor %edi, %edi			# The host knows the clock's frequency.
	call print_hex
	mov $BATCH, %edi
	call print_hex
	xor %r14d, %r14d
1:	mov TIMES(, %r14, 8), %rdi
	call print_hex
	inc %r14d
	cmp $BATCHES, %r14d
	jne 1b
	mov $'\n', %al
	call print_byte

	mov $UART + 5, %edx		# The host answers with the operations, in UNITs.
1:	in %dx, %al
	test $1, %al
	jz 1b
	mov $UART, %edx
	xor %eax, %eax
	in %dx, %al
	imul $UNIT, %eax, %r12d

	mov $MARK_FROM, %edx
	out %al, %dx
	call repeat
	mov $MARK_UNTIL, %edx
	out %al, %dx

	lea done(%rip), %rsi
	call print
	mov %r13, %rdi
	call print_hex
	mov $'\n', %al
	call print_byte
1:	hlt
	jmp 1b

repeat:					# Do r12 operations, and count them in r13.
	xor %r13d, %r13d
1:	call operation
	inc %r13d
	cmp %r12d, %r13d
	jne 1b
	ret

interrupt:				# Count it in r11.
	push %rax
	push %rcx
	push %rdx
	inc %r11
	write_msr X2APIC_EOI, 0
	pop %rdx
	pop %rcx
	pop %rax
	iretq

start_secondary:
	write_msr X2APIC_ICR, 0x4500, 1			# INIT
	write_msr X2APIC_ICR, (0x4600 + BASE / 4096), 1	# start-up
	sti				# Otherwise Bochs keeps the host's interrupts out too.
1:	cmpb $0, secondary_is_up(%rip)
	je 1b
	cli
	ret

print:					# the string at rsi
	lodsb
	test %al, %al
	jz 1f
	call print_byte
	jmp print
1:	ret

print_hex:				# a space and rdi
	mov $' ', %al
	call print_byte
	mov %rdi, %rax
	or $1, %rax
	bsr %rax, %rcx
	and $~3, %ecx
1:	mov %rdi, %rax
	shr %cl, %rax
	and $15, %eax
	lea digits(%rip), %rdx
	mov (%rdx, %rax), %al
	call print_byte
	sub $4, %ecx
	jns 1b
	ret

print_byte:				# al
	mov $UART, %edx
	out %al, %dx
	ret

ready:	.asciz "kvmbench: ready"
done:	.asciz "kvmbench: done"
digits:	.ascii "0123456789abcdef"
secondary_is_up:
	.byte 0

	.balign 8, 0
gdt:	.quad 0
	.quad 0x00cf9b000000ffff	# 32-bit code
	.quad 0x00cf93000000ffff	# data
	.quad 0x00af9b000000ffff	# 64-bit code
gdt_pointer:
	.word 4 * 8 - 1
	.long BASE + gdt - start
idt_pointer:
	.word 256 * 16 - 1
	.quad IDT
