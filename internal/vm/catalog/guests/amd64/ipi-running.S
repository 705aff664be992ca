# An interrupt to vCPUs that are running.

	.include "running.inc"

setup:
	jmp gather

operation:
	jmp all_do_parts

part:
	ret
