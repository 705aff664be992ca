// The VMM takes some pages from vCPUs that are running, and each then writes to its share.

	.include "running.inc"
	.set ORDERS, RAM + 0x201040	// where, how many, and how far apart

setup:
	load x4, ORDERS
	ask w1
	lsr w1, w1, #2
	str w1, [x4, #4]
	ask w1
	str w1, [x4, #8]
	b gather

operation:
	ask w1
	load x4, ORDERS
	str w1, [x4]
	b all_do_parts

part:
	load x4, ORDERS
	ldp w1, w2, [x4]
	ldr w3, [x4, #8]
	mul x0, x2, x3
	madd x1, x0, x9, x1
1:	str x2, [x1]
	add x1, x1, x3
	subs x2, x2, #1
	b.ne 1b
	ret
