package catalog

import (
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/result"
)

const onlyX86, onlyARM, onlyPOWER = "only x86 has it", "only arm64 has it", "only POWER has it"

func exactly(n uint64, event string, reasons ...string) Exits {
	return Exits{Event: event, Reasons: reasons, PerOp: n}
}

func atLeastOne(reasons ...string) Exits {
	return Exits{Event: result.VMExit, Reasons: reasons, PerOp: 1, AtLeast: true}
}

func optional(e Exits) Exits {
	e.Optional = true
	return e
}

func causes(exits ...Exits) Variant { return Variant{Exits: exits} }

func (e Exits) or(instead Exits) Exits {
	e.Instead = &instead
	return e
}

func (v Variant) notWith(lack host.Lack) Variant {
	v.NotWith = lack
	return v
}

// APICProbe returns the amd64 guest that shows whether APICv or AVIC is active.
func APICProbe() *Workload {
	return &Workload{Name: "apic-probe", Definition: Definition{Kind: Bare, Ops: 1, FixedOps: true, VCPUs: 1, Memory: 256}}
}

// bareMetal lists the assembly guests. Each has a source file of its name in
// the folder of each architecture that it runs on.
func bareMetal() []*Workload {
	const vmexit, hcall, mmio, ioport, msr = result.VMExit, result.HCall, result.MMIO, result.IOPort, result.MSR
	loop := Definition{Kind: Bare, Loop: true, Ops: 20, VCPUs: 1, Memory: 256}
	mixed, pair, faults := loop, loop, loop
	mixed.Loop = false
	pair.Loop, pair.Ops, pair.VCPUs = false, 10, 2
	faults.Ops, faults.FixedOps, faults.Memory, faults.SmallPages = 10, true, 128, true

	return []*Workload{{
		Name: "cpuid", Quick: true, Definition: loop, Elsewhere: onlyX86,
		Measures: "a CPUID instruction, the shortest way through the exit path",
		Catches:  "work added to every exit or emulated instruction",
		On:       map[string]Variant{"amd64": causes(exactly(1, vmexit, "cpuid", "CPUID"))},
	}, {
		Name: "hypercall", Quick: true, Definition: loop,
		Measures: "a hypercall that the kernel finishes",
		Catches:  "work added to every exit or to hypercall dispatch",
		On: map[string]Variant{
			"amd64":   causes(exactly(1, hcall, "KVM_HC_VAPIC_POLL_IRQ")),
			"arm64":   causes(exactly(1, hcall, "PSCI_VERSION")),
			"ppc64le": causes(exactly(1, hcall, "H_SET_DABR")).notWith(host.UntracedCalls),
		},
	}, {
		Name: "hypercall-user", Definition: loop, Elsewhere: "QEMU takes no hypercalls on arm64",
		Measures: "a hypercall that the VMM finishes",
		Catches:  "a slower return to the VMM, or slower dispatch in it",
		On: map[string]Variant{
			"amd64": {
				Exits:    []Exits{exactly(1, hcall, "HVCALL_SIGNAL_EVENT")},
				QEMUArgs: []string{"-cpu", "host,hv-vpindex,hv-synic"},
			},
			"ppc64le": causes(exactly(1, hcall, "H_LOGICAL_CI_LOAD")),
		},
	}, {
		Name: "console-hcall", Quick: true, Definition: loop, Elsewhere: "only POWER has a console hcall",
		Measures: "a byte written to the console by hcall",
		Catches:  "slower console output, which dominates a verbose boot",
		On: map[string]Variant{"ppc64le": {
			Exits:    []Exits{exactly(1, hcall, "H_PUT_TERM_CHAR")},
			QEMUArgs: []string{"-chardev", "null,id=discard", "-device", "spapr-vty,chardev=discard,reg=0x71000010"},
		}},
	}, {
		Name: "pio-user", Quick: true, Definition: loop, Elsewhere: onlyX86,
		Measures: "a port write that the VMM handles",
		Catches:  "state saved or reloaded needlessly on each return to the VMM",
		On:       map[string]Variant{"amd64": causes(exactly(1, ioport, "0x80:POUT"))},
	}, {
		Name: "pio-kernel", Quick: true, Definition: loop, Elsewhere: onlyX86,
		Measures: "a port write that the kernel handles",
		Catches:  "a slower I/O bus look-up",
		On:       map[string]Variant{"amd64": causes(exactly(1, ioport, "0x4d0:POUT"))},
	}, {
		Name: "msr-read", Quick: true, Definition: loop, Elsewhere: "POWER guests read their registers without exiting",
		Measures: "a read of a trapped MSR or system register",
		Catches:  "slower register look-up or filtering",
		On: map[string]Variant{
			"amd64": causes(exactly(1, msr, "0x1b:R")),
			"arm64": causes(exactly(1, vmexit, "SYS64")),
		},
	}, {
		Name: "msr-write", Definition: loop, Elsewhere: "POWER guests write their registers without exiting",
		Measures: "a write to a trapped MSR or system register",
		Catches:  "slower register look-up or filtering",
		On: map[string]Variant{
			"amd64": causes(exactly(1, msr, "0x17a:W")),
			"arm64": causes(exactly(1, vmexit, "SYS64")),
		},
	}, {
		Name: "mmio-user", Quick: true, Definition: loop,
		Measures: "an MMIO read that the VMM handles",
		Catches:  "slower instruction emulation or device dispatch",
		On: map[string]Variant{
			"amd64":   causes(exactly(1, mmio, "0xd0000000:R")),
			"arm64":   causes(exactly(1, mmio, "0x9010fe0:R")),
			"ppc64le": causes(exactly(1, vmexit, "H_DATA_STORAGE")),
		},
	}, {
		Name: "mmio-kernel", Quick: true, Definition: loop, Elsewhere: "POWER's kernel emulates no MMIO device",
		Measures: "an MMIO read of the kernel's interrupt controller",
		Catches:  "slower instruction emulation or bus look-up",
		On: map[string]Variant{
			"amd64": causes(exactly(1, mmio, "0xfec00000:R")),
			"arm64": causes(exactly(1, mmio, "0x8000008:R")),
		},
	}, {
		Name: "pit", Since: 2, Definition: mixed, Elsewhere: onlyX86,
		Measures: "reading a counter of the kernel's PIT",
		Catches:  "slower delay loops in firmware and old guests",
		On:       map[string]Variant{"amd64": causes(exactly(2, ioport, "0x42:PIN"))},
	}, {
		Name: "cr0-wp", Definition: mixed, Elsewhere: onlyX86,
		Measures: "a toggle of CR0.WP",
		Catches:  "the MMU being reset on each toggle",
		On:       map[string]Variant{"amd64": causes(optional(exactly(1, vmexit, "cr0_sel_write", "write_cr0", "CR_ACCESS")))},
	}, {
		Name: "cr4-pge", Definition: mixed, Elsewhere: onlyX86,
		Measures: "a toggle of CR4.PGE",
		Catches:  "the MMU being reset where a TLB flush would do",
		On:       map[string]Variant{"amd64": causes(optional(exactly(1, vmexit, "write_cr4", "CR_ACCESS")))},
	}, {
		Name: "timer", Definition: mixed, Elsewhere: "POWER guests set their decrementer without exiting",
		Measures: "programming the timer (on arm64, until it fires)",
		Catches:  "a lost fast path for tickless guests",
		On: map[string]Variant{
			"amd64": causes(exactly(1, msr, "0x6e0:W")),
			"arm64": causes(optional(atLeastOne("IRQ"))).notWith(host.NoGICv3),
		},
	}, {
		Name: "ipi-self", Definition: mixed,
		Measures: "an interrupt to oneself, acknowledged",
		Catches:  "slower interrupt injection or end of interrupt",
		On: map[string]Variant{
			"amd64":   causes(optional(exactly(1, msr, "0x830:W"))),
			"arm64":   causes(exactly(1, vmexit, "SYS64")).notWith(host.NoGICv3),
			"ppc64le": causes(exactly(2, hcall, "H_IPI"), exactly(1, hcall, "H_XIRR"), exactly(1, hcall, "H_EOI")),
		},
	}, {
		Name: "ipi-cross", Definition: pair,
		Measures: "an interrupt to a halted vCPU, and its answer",
		Catches:  "slower wake-ups, and interrupt storms",
		On: map[string]Variant{
			"amd64":   causes(optional(exactly(2, msr, "0x830:W"))),
			"arm64":   causes(exactly(2, vmexit, "SYS64")).notWith(host.NoGICv3),
			"ppc64le": causes(exactly(4, hcall, "H_IPI")),
		},
	}, {
		Name: "halt", Definition: mixed,
		Measures: "a halt that a timer ends after 50 µs",
		Catches:  "late wake-ups, and halt polling that burns host CPU",
		On: map[string]Variant{
			// With x2AVIC the CPU does the write, and then tells KVM of it.
			"amd64":   causes(exactly(1, msr, "0x838:W").or(exactly(1, vmexit, "avic_unaccelerated_access"))),
			"arm64":   {NotWith: host.NoGICv3},
			"ppc64le": {},
		},
	}, {
		Name: "page-fault", Definition: faults,
		Measures: "a first touch of a page, which faults in the second stage",
		Catches:  "a slower fault path, and stalls on the MMU lock",
		On: map[string]Variant{
			"amd64":   causes(atLeastOne("npf", "EPT_VIOLATION", "PF excp", "EXCEPTION_NMI")),
			"arm64":   causes(atLeastOne("DABT_LOW")),
			"ppc64le": {Exits: []Exits{atLeastOne("H_DATA_STORAGE")}, Memory: 256}, // The least that pseries takes.
		},
	}}
}
