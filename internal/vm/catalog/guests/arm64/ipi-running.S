// An interrupt to vCPUs that are running.

	.include "running.inc"

setup:
	b gather

operation:
	b all_do_parts

part:
	ret
