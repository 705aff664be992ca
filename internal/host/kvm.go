package host

import (
	"regexp"
	"slices"
	"strings"
)

// Lack is something that a host's KVM does not offer, as the reason why a workload cannot run.
type Lack string

// What some hosts lack.
const (
	// NoGICv3 is an arm64 host with an older interrupt controller.
	NoGICv3 Lack = "it takes interrupts from a GICv3, and this host has a GICv2"
	// UntracedCalls is a POWER host that finishes some hcalls before any tracepoint.
	UntracedCalls Lack = "this host finishes H_SET_DABR in real mode, where nothing is traced"
)

// KVM is what differs between hosts of one architecture, as far as guests must allow for it.
type KVM struct {
	Lacks []Lack
	// APICv and AVIC say that Intel's or AMD's module has the CPU handle a guest's
	// interrupt controller. KVM may still turn that off for a VM.
	APICv, AVIC bool
	// HugeShared says that shared memory, such as a memfd, can get huge pages.
	HugeShared bool
}

var (
	gicV2    = regexp.MustCompile(`\sGIC(v2|-\d+)?\s`)
	oldPower = regexp.MustCompile(`^POWER[78]`)
	selected = regexp.MustCompile(`\[(always|within_size|advise|force)\]`)
)

// KVM reads what the host's KVM offers.
func (h Host) KVM() KVM {
	on := func(module, name string) bool {
		return slices.Contains([]string{"Y", "1"}, h.Read("sys/module/"+module+"/parameters/"+name))
	}
	k := KVM{
		APICv: on("kvm_intel", "enable_apicv"), AVIC: on("kvm_amd", "avic"),
		HugeShared: selected.MatchString(h.Read("sys/kernel/mm/transparent_hugepage/shmem_enabled")),
	}
	if gicV2.MatchString(h.Read("proc/interrupts")) {
		k.Lacks = append(k.Lacks, NoGICv3)
	}
	// Before Linux 5.14 a later POWER with a hashed page table entered guests as POWER8 does.
	info := h.cpuInfo()
	if oldPower.MatchString(info["cpu"]) || info["MMU"] == "Hash" && h.OlderThan(5, 14) {
		k.Lacks = append(k.Lacks, UntracedCalls)
	}
	return k
}

// TracingCaveat says what tracing adds to an exit on this host beyond its usual cost, or "".
func (h Host) TracingCaveat() string {
	if !h.underPowerVM() {
		return ""
	}
	return "under PowerVM, tracing makes KVM ask the hypervisor for the guest's address at each exit, so traced exits and host CPU times include an hcall that round trips do not"
}

// underPowerVM reports whether KVM runs guests through PowerVM's second nested interface, which is its only one.
func (h Host) underPowerVM() bool {
	return h.Read("proc/device-tree/ibm,partition-no") != "" && h.Read("proc/device-tree/hypervisor/compatible") == "" &&
		!strings.Contains(h.Read("proc/device-tree/model"), "qemu")
}
