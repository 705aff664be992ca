# Three devices' interrupts through KVM's controller. A doorbell (an ioeventfd) raises the
# first through an irqfd, while the guest holds interrupts off. The VMM raises the second's
# line at one question, and lowers it at the next. The third is a line that an irqfd raises
# and KVM lowers, as for an assigned device, which XIVE cannot do.
# Then the guest masks and moves the first.

	.set BATCH, 4
	.set EDGE, 0x1000
	.set LEVEL, 0x1001
	.set RESAMPLED, 0x1002
	.include "small.inc"

.macro accept source
	hcall H_XIRR
	mr %r14, %r4
	clrldi %r4, %r4, 40
	cmpdi %r4, \source
	beq 8f
	hcall 0xf0fc
8:
.endm

.macro finish
	mr %r4, %r14
	must H_EOI
.endm

.macro ring address
	li %r4, 1			# byte
	load %r5, \address
	must 0x40			# H_LOGICAL_CI_STORE
.endm

operation:
	li %r4, 0
	must H_CPPR
	ring 0x09100008
	li %r4, 0xff
	must H_CPPR
	accept EDGE
	finish
	ask %r3
	accept LEVEL
	ask %r3
	finish
	cmpdi %r15, 0
	beq 1f
	ring 0x09100009
.rept 2					# KVM presents it again before it lowers the line.
	accept RESAMPLED
	finish
.endr
1:
.irp call, int_off, get_xive, set_xive, int_on
	li %r4, \call - start
	must H_RTAS
.endr
	blr

setup:
	ask %r15			# whether there is a third
	blr

# Each has the VMM's token, the numbers of its arguments and its results, and the arguments.
	.balign 128
int_off:
	.long 1, 1, 1, EDGE
	.balign 128
get_xive:
	.long 2, 1, 3, EDGE
	.balign 128
set_xive:
	.long 3, 3, 1, EDGE, 0, 5
	.balign 128
int_on:
	.long 4, 1, 1, EDGE
	.balign 128
