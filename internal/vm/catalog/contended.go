package catalog

import (
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/result"
)

// Crowd is how many vCPUs a contended workload has, and the most CPUs that a shipped one needs.
const Crowd = 4

// contended lists the guests of the small VMM that meet other vCPUs or threads. Each
// operation brings the meeting about, so that the typical one holds it.
func contended() []*Workload {
	on := func(guest string, vcpus, cpus int) Definition {
		return Definition{Kind: Small, Guest: guest, Ops: 10, VCPUs: vcpus, HostCPUs: cpus}
	}
	const noCrowd = "the small VMM makes no interrupt controller on POWER"
	all := []*Workload{{
		Name: "ipi-running", Definition: on("ipi-running", Crowd, Crowd), Elsewhere: noCrowd,
		On: map[string]Variant{
			"amd64": causes(optional(exactly(1, result.MSR, "0x830:W"))),
			"arm64": causes(atLeastOne("SYS64")).notWith(host.NoGICv3),
		},
		Measures: "an interrupt to three vCPUs that are running",
		Catches:  "more or slower kicks, and lost posted interrupts",
	}, {
		Name: "fault-crowd", Definition: on("fault-crowd", Crowd, Crowd), Elsewhere: noCrowd, On: only(asking(Exits{PerOp: SmallPagesTouched}), "amd64", "arm64"),
		Measures: "a TLB shootdown, and four vCPUs then faulting at once",
		Catches:  "faults that exclude each other, and more shootdowns",
	}, {
		Name: "fault-invalidate", Definition: on("fault-invalidate", 1, 2), Elsewhere: onlyX86, On: only(asking(Exits{PerOp: SmallPagesTouched}), "amd64"),
		Measures: "32 faults while another CPU invalidates other memory",
		Catches:  "faults that are retried for no reason",
	}, {
		Name: "overcommit", Definition: on("overcommit", Crowd, 1), Elsewhere: onlyX86,
		On:       map[string]Variant{"amd64": causes(exactly(Crowd, result.HCall, "KVM_HC_KICK_CPU"))},
		Measures: "four vCPUs on one CPU passing a paravirtual spinlock round",
		Catches:  "slower yields, and slower switches between vCPUs",
	}, {
		Name: "vcpu-move", Varies: true, Definition: on("move", 1, 2), On: asking(Exits{}),
		Measures: "a vCPU moving to another CPU",
		Catches:  "flushes, timers and clock updates that follow a move",
	}, {
		Name: "vcpu-move-unsynced", Varies: true, Definition: on("move", 1, 2), Elsewhere: onlyX86, On: only(asking(Exits{}), "amd64"),
		Measures: "the same, in a VM of eight vCPUs with no master clock",
		Catches:  "clock updates that kick every vCPU",
	}}
	for _, w := range all {
		w.Since = 2
	}
	return all
}
