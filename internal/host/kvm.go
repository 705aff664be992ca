package host

import (
	"fmt"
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

// OlderThan reports whether the host's kernel is known to be older than a release.
func (h Host) OlderThan(major, minor int) bool {
	release := make([]int, 2)
	_, err := fmt.Sscanf(h.Release(), "%d.%d", &release[0], &release[1])
	return err == nil && slices.Compare(release, []int{major, minor}) < 0
}

// chip tells apart processors that /proc/cpuinfo gives one name. The first word
// says where the rest comes from.
func (h Host) chip(info map[string]string) string {
	if info["cpu family"] != "" {
		return "family " + info["cpu family"] + " model " + info["model"]
	}
	if info["CPU part"] == "" {
		return ""
	}
	// An arm64 CPU names only its cores, which many makers buy from Arm.
	for _, path := range h.glob("sys/devices/soc*/soc_id") {
		if id := h.Read(path); strings.HasPrefix(id, "jep106:") {
			return "soc " + id
		}
	}
	if tree := strings.Trim(h.Read("proc/device-tree/compatible"), "\x00"); tree != "" {
		return "devicetree " + tree[strings.LastIndexByte(tree, 0)+1:]
	}
	if maker := h.Read("sys/class/dmi/id/sys_vendor"); maker != "" {
		return "maker " + maker
	}
	return ""
}
