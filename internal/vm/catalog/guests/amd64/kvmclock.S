# Telling KVM where the clock's page is, as when a CPU comes online or resumes.

	.set BATCH, 4
	.set CLOCK, 0xc000
	.include "small.inc"

operation:
	write_msr 0x4b564d01, (CLOCK + 1)
setup:
	ret
