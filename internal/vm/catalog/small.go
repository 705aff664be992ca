package catalog

import (
	"maps"
	"slices"

	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/result"
)

// What the guest "touch" writes to in one operation: so many places, which are
// each a small page, or else spread over so many huge ones.
const (
	SmallPagesTouched = 32
	HugePagesTouched  = 4
)

// asking returns the variants of a guest that asks the small VMM once in each
// operation, and then faults in the second stage as often as faults says.
func asking(faults Exits) map[string]Variant {
	on := map[string]Variant{}
	for arch, a := range map[string]struct {
		question Exits
		faults   []string
	}{
		"amd64":   {exactly(1, result.IOPort, "0x5f2:PIN"), []string{"npf", "EPT_VIOLATION", "PF excp", "EXCEPTION_NMI"}},
		"arm64":   {exactly(1, result.MMIO, "0x9100000:R"), []string{"DABT_LOW"}},
		"ppc64le": {exactly(1, result.HCall, "0xf0f8"), []string{"H_DATA_STORAGE"}},
	} {
		v := Variant{Exits: []Exits{a.question}, NotWith: host.NoGICv3}
		if faults.PerOp > 0 {
			faults.Event, faults.Reasons, faults.AtLeast = result.VMExit, a.faults, true
			v.Exits = append(v.Exits, faults)
		}
		on[arch] = v
	}
	return on
}

func only(on map[string]Variant, arches ...string) map[string]Variant {
	maps.DeleteFunc(on, func(arch string, _ Variant) bool { return !slices.Contains(arches, arch) })
	return on
}

// halts takes each architecture's two lengths in microseconds. By default KVM polls
// for up to 200 on x86 and 500 on arm64.
func halts(amd64, arm64 [2]uint32) map[string]Variant {
	ns := func(us [2]uint32) []uint32 { return []uint32{1000 * us[0], 1000 * us[1]} }
	return map[string]Variant{
		"amd64": {Answers: ns(amd64), Exits: []Exits{exactly(2, result.MSR, "0x838:W").or(exactly(2, result.VMExit, "avic_unaccelerated_access"))}},
		"arm64": {Answers: ns(arm64), NotWith: host.NoGICv3},
	}
}

// hcalls returns the variant of a POWER guest that makes each of these calls once. A
// bare-metal host finishes some where no tracepoint sees them.
func hcalls(names ...string) map[string]Variant {
	var v Variant
	for _, name := range names {
		v.Exits = append(v.Exits, optional(exactly(1, result.HCall, name)))
	}
	return map[string]Variant{"ppc64le": v}
}

// small lists the guests of the small VMM. Package smallvmm holds the VMM's side
// of each, under the same name.
func small() []*Workload {
	const noNesting = "only x86 has a guest hypervisor so far"
	const noController = "the small VMM makes no interrupt controller on POWER"
	const noPolling = "KVM does not poll on POWER9 and later"
	with := func(guest string, ops int) Definition {
		return Definition{Kind: Small, Guest: guest, Ops: ops, VCPUs: 1}
	}
	waits := with("ask", 1)
	waits.FixedOps, waits.Paced = true, true
	stream := with("stream", 2)
	stream.Vhost = true
	x86 := func(exits ...Exits) map[string]Variant { return map[string]Variant{"amd64": causes(exits...)} }
	and := func(on map[string]Variant, arm64 ...Exits) map[string]Variant {
		on["arm64"] = causes(arm64...).notWith(host.NoGICv3)
		return on
	}
	arm := func(exits ...Exits) map[string]Variant { return and(map[string]Variant{}, exits...) }
	moved := []Exits{exactly(1, result.MMIO, "0x8080088:W"), exactly(2, result.MMIO, "0x9100000:R")}
	nested := []Exits{exactly(1, result.VMExit, "vmrun", "VMRESUME"), exactly(1, result.VMExit, "cpuid", "CPUID")}
	smallFaults, hugeFaults := Exits{PerOp: SmallPagesTouched}, Exits{PerOp: HugePagesTouched}
	// Intel's CPUs can log dirty pages with no fault. The VMM counts the pages that were logged.
	loggedFaults := optional(smallFaults)

	all := []*Workload{{
		Name: "xsave", Quick: true, Definition: with("xsave", 50), Elsewhere: onlyX86, On: only(asking(Exits{}), "amd64"),
		Measures: "an exit to the VMM with all XSAVE state turned on",
		Catches:  "extended state switched needlessly on each entry",
	}, {
		Name: "guest-state", Since: 2, Definition: with("guest-state", 20), Elsewhere: onlyX86, On: only(asking(Exits{}), "amd64"),
		Measures: "an exit to the VMM from a guest whose XCR0 and MSRs are not the host's",
		Catches:  "slower switching of what differs from the host",
	}, {
		Name: "cr-toggle", Since: 2, Quick: true, Definition: with("cr-toggle", 20), Elsewhere: onlyX86, On: x86(exactly(1, result.VMExit, "cpuid", "CPUID")),
		Measures: "toggles of CR0.WP and CR4.PGE, and a CPUID",
		Catches:  "the MMU being reset on either toggle",
	}, {
		Name: "kvmclock", Since: 2, Quick: true, Definition: with("kvmclock", 20), Elsewhere: onlyX86, On: x86(exactly(1, result.MSR, "0x4b564d01:W")),
		Measures: "one of eight vCPUs renewing its kvmclock",
		Catches:  "a lost master clock, and slower clock updates",
	}, {
		Name: "dma-hcalls", Since: 2, Definition: with("dma-hcalls", 20), Elsewhere: onlyPOWER, On: hcalls("H_PUT_TCE", "H_GET_TCE", "H_PUT_TCE_INDIRECT", "H_STUFF_TCE"),
		Measures: "mapping and unmapping pages for a device's DMA",
		Catches:  "slower I/O in guests that use the IOMMU",
	}, {
		Name: "memory-hcalls", Since: 2, Definition: with("memory-hcalls", 20), Elsewhere: onlyPOWER, On: hcalls("H_PAGE_INIT", "H_RPT_INVALIDATE", "H_REGISTER_VPA", "H_PROD", "H_CONFER"),
		Measures: "clearing a page, flushing the TLB, registering the VPA, a prod and a yield",
		Catches:  "slower paravirtual memory and scheduling calls",
	}, {
		Name: "xics", Since: 2, Definition: with("xics", 20), Elsewhere: onlyPOWER, On: hcalls("H_XIRR", "H_EOI"),
		Measures: "an interrupt to oneself through KVM's own controller",
		Catches:  "a slower interrupt controller in the kernel",
	}, {
		Name: "xics-devices", Since: 2, Definition: with("xics-devices", 20), Elsewhere: onlyPOWER,
		On:       map[string]Variant{"ppc64le": causes(Exits{Event: result.HCall, Reasons: []string{"H_LOGICAL_CI_STORE"}, PerOp: 1, AtLeast: true})},
		Measures: "interrupts by eventfd and by a line, and masking and moving one through RTAS",
		Catches:  "slower interrupts from devices",
	}, {
		Name: "mmio-wide", Since: 2, Definition: with("mmio-wide", 20), Elsewhere: "only POWER has a guest for it",
		On:       map[string]Variant{"ppc64le": causes(exactly(5, result.VMExit, "H_DATA_STORAGE"))},
		Measures: "vector and sign-extending accesses to a device",
		Catches:  "slower emulation of loads and stores",
	}, {
		Name: "mmio-mixed", Since: 2, Definition: with("mmio-mixed", 1), Elsewhere: "only x86 computes on a device's memory",
		On:       x86(exactly(170, result.VMExit, "npf", "EPT_MISCONFIG", "PF excp", "EXCEPTION_NMI")),
		Measures: "170 different instructions on a device's register",
		Catches:  "a slower instruction emulator",
	}, {
		Name: "mmio-coalesced", Since: 2, Definition: with("touch", 10), Elsewhere: "POWER's KVM queues no writes", On: only(asking(Exits{}), "amd64", "arm64"),
		Measures: "32 writes to a device, which KVM queues for the VMM",
		Catches:  "slower emulated graphics and network cards",
	}, {
		Name: "exception", Since: 2, Definition: with("exception", 20), Elsewhere: "only arm64 has a guest for it", On: only(asking(Exits{}), "arm64"),
		Measures: "an undefined register, an abort and an SError that KVM injects",
		Catches:  "slower injection of exceptions",
	}, {
		Name: "sysreg-mixed", Since: 2, Definition: with("sysreg-mixed", 20), Elsewhere: onlyARM, On: arm(atLeastOne("SYS64"), exactly(1, result.MMIO, "0x8000204:W")),
		Measures: "an SMC, ten system registers and seven of the GIC's, as at a CPU's start",
		Catches:  "slower emulation of registers that guests seldom use",
	}, {
		Name: "its", Since: 2, Definition: with("its", 20), Elsewhere: onlyARM, On: arm(moved...),
		Measures: "moving an MSI, and sending it twice through the ITS",
		Catches:  "slower MSIs, and a lost cache of their translations",
	}, {
		Name: "vm-state", Since: 2, Definition: with("its", 2), Elsewhere: "on x86 and POWER, migration measures this", On: arm(moved...),
		Measures: "saving and restoring a vCPU, and an ITS with 128 MSIs",
		Catches:  "longer downtime in a migration, and slower snapshots",
	}, {
		Name: "vhost-stream", Since: 2, Definition: stream, On: asking(Exits{}),
		Measures: "64 frames each way through vhost's full queues, with no driver's work",
		Catches:  "work added to each packet",
	}, {
		Name: "fp-switch", Definition: with("fp-switch", 20), Elsewhere: "only arm64 switches these registers lazily", On: only(asking(Exits{}), "arm64"),
		Measures: "an exit to the VMM from a guest that uses floating point",
		Catches:  "slower switching of floating-point registers",
	}, {
		Name: "cpu-state", Definition: with("cpu-state", 20), Elsewhere: onlyX86,
		On:       x86(exactly(1, result.MSR, "0x2ff:W"), optional(exactly(1, result.VMExit, "xsetbv", "XSETBV"))),
		Measures: "writing XCR0, the PAT and an MTRR; CPUID and WBINVD",
		Catches:  "mappings thrown away when a guest sets memory types",
	}, {
		Name: "debug-regs", Definition: with("debug-regs", 20), Elsewhere: "POWER guests set a watchpoint by hcall",
		// KVM has the guest try the write again, so it exits twice if a host interrupt comes between.
		On: and(x86(Exits{Event: result.VMExit, Reasons: []string{"write_dr0", "DR_ACCESS"}, PerOp: 1, AtLeast: true}),
			asking(Exits{})["arm64"].Exits...),
		Measures: "setting a debug register, and the exit after that",
		Catches:  "slower switching of debug registers",
	}, {
		Name: "debug-switch", Since: 2, Quick: true, Definition: with("debug-switch", 20), Elsewhere: onlyX86,
		On:       x86(Exits{Event: result.VMExit, Reasons: []string{"write_dr7", "DR_ACCESS"}, PerOp: 1, AtLeast: true}),
		Measures: "six writes of debug registers, as in a switch of tasks",
		Catches:  "an exit for each access to a debug register",
	}, {
		Name: "pmu", Definition: with("pmu", 20), Elsewhere: "POWER guests use their counters without exiting",
		On:       and(x86(optional(exactly(2, result.MSR, "0x186:W", "0xc0010200:W"))), exactly(4, result.VMExit, "SYS64")),
		Measures: "reloading and reading a performance counter",
		Catches:  "a host perf event made anew for each write",
	}, {
		Name: "irqfd", Quick: true, Definition: with("irqfd", 50), Elsewhere: noController,
		On:       and(x86(exactly(1, result.IOPort, "0x5f4:POUT")), exactly(1, result.MMIO, "0x9100008:W")),
		Measures: "a doorbell that raises an interrupt, by eventfd",
		Catches:  "device interrupts that take a detour through a thread",
	}, {
		Name: "irqfd-level", Since: 2, Definition: with("irqfd-level", 20), Elsewhere: noController,
		On:       and(x86(exactly(1, result.IOPort, "0x5f4:POUT")), exactly(1, result.MMIO, "0x9100008:W")),
		Measures: "a line that an eventfd raises, and that the end of its interrupt lowers",
		Catches:  "slower legacy interrupts from assigned devices",
	}, {
		Name: "irq-line", Definition: with("irq-line", 20), Elsewhere: noController,
		On:       and(x86(exactly(2, result.IOPort, "0x5f2:PIN")), exactly(2, result.MMIO, "0x9100000:R")),
		Measures: "a level-triggered interrupt that the VMM raises and lowers",
		Catches:  "slower interrupts from emulated devices",
	}, {
		Name: "rewire", Definition: waits, Elsewhere: noController, On: only(asking(Exits{}), "amd64", "arm64"),
		Measures: "adding and removing an ioeventfd, an irqfd and a route",
		Catches:  "waits whenever a guest starts a device or moves an interrupt",
	}, {
		Name: "xapic", Definition: with("xapic", 20), Elsewhere: onlyX86,
		On:       x86(optional(exactly(1, result.MMIO, "0xfee00300:W"))),
		Measures: "an interrupt to oneself by xAPIC, held off by CR8",
		Catches:  "a slower memory-mapped APIC or task priority",
	}, {
		Name: "nmi", Definition: with("nmi", 20), Elsewhere: onlyX86, On: x86(optional(exactly(1, result.MSR, "0x830:W"))),
		Measures: "an NMI to oneself, and the return from it",
		Catches:  "slower watchdogs and profilers in guests",
	}, {
		Name: "smi", Since: 2, Quick: true, Definition: with("smi", 10), Elsewhere: onlyX86, On: x86(optional(exactly(1, result.MSR, "0x830:W"))),
		Measures: "entering and leaving system management mode",
		Catches:  "slower UEFI firmware with Secure Boot",
	}, {
		Name: "paravirt", Definition: with("paravirt", 20), Elsewhere: onlyX86,
		On: x86(exactly(1, result.HCall, "KVM_HC_SEND_IPI"), exactly(1, result.HCall, "KVM_HC_KICK_CPU"),
			exactly(1, result.HCall, "KVM_HC_SCHED_YIELD")),
		Measures: "KVM's own IPI, EOI, kick, yield and steal time",
		Catches:  "slower paravirtual calls, on which Linux guests rely",
	}, {
		Name: "halt-polled", Definition: with("halts", 6), On: halts([2]uint32{150, 150}, [2]uint32{300, 300}), Elsewhere: noPolling,
		Measures: "two halts a little below KVM's polling limit",
		Catches:  "polling that gives up too soon",
	}, {
		Name: "halt-slept", Quick: true, Definition: with("halts", 6), On: halts([2]uint32{300, 300}, [2]uint32{750, 750}), Elsewhere: noPolling,
		Measures: "two halts a little above KVM's polling limit",
		Catches:  "polling that goes on too long, and slower sleeping and waking",
	}, {
		Name: "halt-mixed", Definition: with("halts", 6), On: halts([2]uint32{30, 2000}, [2]uint32{30, 2000}), Elsewhere: noPolling,
		Measures: "a short halt and a long one",
		Catches:  "polling that adapts badly",
	}, {
		Name: "nested-exit", Quick: true, Definition: with("nested-exit", 20), Elsewhere: noNesting, On: x86(nested...),
		Measures: "a nested guest's exit to its hypervisor, and back",
		Catches:  "slower switches between a guest hypervisor and its guest",
	}, {
		Name: "nested-fault", Definition: with("nested-fault", 10), Elsewhere: noNesting,
		On:       x86(append(asking(smallFaults)["amd64"].Exits, nested...)...),
		Measures: "32 page faults of a nested guest",
		Catches:  "slower shadowing of a guest hypervisor's page tables",
	}, {
		Name: "huge-anon", Quick: true, Definition: with("touch", 10), On: asking(hugeFaults),
		Measures: "mapping four anonymous huge pages again",
		Catches:  "huge pages that KVM maps as small ones",
	}, {
		Name: "huge-shared", Definition: with("touch", 10), On: asking(hugeFaults),
		Measures: "mapping four shared huge pages again",
		Catches:  "the same, for memory shared with a device's process",
	}, {
		Name: "reclaim", Definition: with("touch", 10), On: asking(smallFaults),
		Measures: "the host taking 32 pages, and the guest touching them",
		Catches:  "slower unmapping, as in ballooning and reclaim",
	}, {
		Name: "copy-on-write", Since: 2, Definition: with("touch", 10), On: asking(smallFaults),
		Measures: "32 writes to pages that are shared until then",
		Catches:  "slower guests after a snapshot's restore, or with merged pages",
	}, {
		Name: "demand-page", Definition: with("touch", 10), On: asking(smallFaults),
		Measures: "32 faults that the VMM serves through userfaultfd",
		Catches:  "slower post-copy migration and restoring of snapshots",
	}, {
		Name: "async-fault", Varies: true, Definition: with("async-fault", 2), Elsewhere: onlyX86,
		// KVM waits in place when it has another event for the guest, so half will do.
		On:       x86(Exits{Event: result.MSR, Reasons: []string{"0x4b564d07:W"}, PerOp: SmallPagesTouched / 2, AtLeast: true}),
		Measures: "the same, with the guest told to wait for each page",
		Catches:  "slower asynchronous page faults, as in a guest that was swapped out",
	}, {
		Name: "memslot", Quick: true, Definition: with("touch", 10), On: asking(smallFaults),
		Measures: "deleting and adding a memslot that is in use",
		Catches:  "memslot updates that wait, or throw away more mappings",
	}, {
		Name: "dirty-bitmap", Quick: true, Definition: with("touch", 10), On: asking(loggedFaults),
		Measures: "dirtying 32 pages, collected from the bitmap",
		Catches:  "a guest that runs slower while it migrates",
	}, {
		Name: "dirty-ring", Definition: with("touch", 10), On: only(asking(loggedFaults), "amd64", "arm64"), Elsewhere: "POWER's KVM has no dirty ring",
		Measures: "dirtying 32 pages, collected from the ring",
		Catches:  "the same, with the dirty ring",
	}, {
		Name: "dirty-toggle", Since: 2, Quick: true, Definition: with("touch-pairs", 10), On: asking(Exits{}),
		Measures: "starting or stopping dirty logging of huge pages",
		Catches:  "slower splitting of huge pages, or pages that stay split",
	}, {
		Name: "dirty-split", Since: 2, Definition: with("touch-pairs", 10), Elsewhere: "only arm64 leaves this to the VMM", On: only(asking(Exits{}), "arm64"),
		Measures: "the same, with the pages split beforehand",
		Catches:  "a slower start of a migration",
	}, {
		Name: "vm-life", Quick: true, Definition: waits, On: asking(Exits{}),
		Measures: "making and destroying a VM with one vCPU",
		Catches:  "KVM's own calls getting slower, which QEMU's start would hide",
	}, {
		Name: "vm-life-64", Definition: waits, On: asking(Exits{}),
		Measures: "making and destroying a VM with 64 vCPUs",
		Catches:  "work that grows with the number of vCPUs",
	}, {
		Name: "hyperv", Definition: Definition{Kind: Bare, Ops: 5, VCPUs: 1, Memory: 256}, Elsewhere: onlyX86,
		On: map[string]Variant{"amd64": {
			Exits: []Exits{exactly(1, result.HCall, "HVCALL_FLUSH_VIRTUAL_ADDRESS_SPACE"), exactly(1, result.HCall, "HVCALL_SEND_IPI"),
				exactly(1, result.MSR, "0x40000020:R"), exactly(1, result.MSR, "0x400000b1:W")},
			QEMUArgs: []string{"-cpu", "host,hv-vpindex,hv-synic,hv-time,hv-stimer,hv-stimer-direct,hv-tlbflush,hv-ipi"},
		}},
		Measures: "Hyper-V's TLB flush, IPI, clock and timer",
		Catches:  "slower enlightenments, on which Windows guests rely",
	}, {
		Name: "migration", Definition: Definition{Kind: Migration, Ops: 1, FixedOps: true, VCPUs: 1, Memory: 32},
		On:       map[string]Variant{"amd64": {}, "arm64": {NotWith: host.NoGICv3}, "ppc64le": {Memory: 256}},
		Measures: "QEMU migrating a guest that keeps writing to memory",
		Catches:  "longer migrations, longer downtime, and a slower guest meanwhile",
	}}
	for _, w := range all {
		w.Since = max(1, w.Since)
	}
	return all
}
