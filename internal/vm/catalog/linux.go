package catalog

import "github.com/kvmbench/kvmbench/internal/arch/machine"

func everywhere(qemuArgs ...string) map[string]Variant {
	on := map[string]Variant{}
	for _, arch := range machine.All {
		on[arch.Name] = Variant{QEMUArgs: qemuArgs}
	}
	return on
}

// linux lists the Linux guests. Package guest holds their operations, under the
// same names.
func linux() []*Workload {
	churn := everywhere()
	churn["ppc64le"] = Variant{Memory: 768} // Its pages are 16 times as large.
	disk := everywhere("-blockdev", "null-co,node-name=disk,size=67108864,read-zeroes=on", "-device", "virtio-blk-pci,drive=disk")
	nesting := map[string]Variant{"amd64": {}, "ppc64le": {QEMUArgs: []string{"-M", "cap-nested-hv=on"}}}
	const queue, noHypervisor = 32, "arm64 has no guest hypervisor so far"
	return []*Workload{{
		Name: "linux-boot", On: everywhere(),
		Definition: Definition{Kind: LinuxBoot, Ops: 1, FixedOps: true, VCPUs: 1, Memory: 512},
		Measures:   "a stock kernel booting as far as its init",
		Catches:    "extra or slower exits during boot, and slower VM creation",
	}, {
		Name: "linux-idle", On: everywhere(),
		Definition: Definition{Kind: Linux, Ops: 500, FixedOps: true, VCPUs: 1, Memory: 512},
		Measures:   "a 10 ms sleep in an otherwise idle guest",
		Catches:    "timer and halt storms, and host CPU burnt by idle guests",
	}, {
		Name: "linux-clock", Since: 2, On: everywhere(),
		Definition: Definition{Kind: Linux, Guest: "linux-idle", Ops: 100 << 10, Batch: 1 << 10, VCPUs: 1, Memory: 512},
		Measures:   "a program reading the clock",
		Catches:    "a clock that leaves the vDSO, or that exits",
	}, {
		Name: "linux-hyperv", Since: 2, Spins: true, Elsewhere: onlyX86,
		On:         map[string]Variant{"amd64": {QEMUArgs: []string{"-cpu", "host,kvm=off,hv-vpindex,hv-synic,hv-time,hv-stimer,hv-stimer-direct,hv-frequencies,hv-tlbflush,hv-ipi"}}},
		Definition: Definition{Kind: Linux, Ops: 500, VCPUs: 2, Memory: 512},
		Measures:   "two threads waking each other, through Hyper-V's interfaces",
		Catches:    "slower enlightenments, as a real kernel uses them",
	}, {
		Name: "linux-nested", Since: 2, Elsewhere: noHypervisor, On: nesting,
		Definition: Definition{Kind: Linux, Ops: 200, VCPUs: 1, Memory: 512},
		Measures:   "KVM in a guest, taking two exits of a guest of its own, on x86 with XSAVE state",
		Catches:    "slower nesting, with all that a real hypervisor switches",
	}, {
		Name: "linux-nested-fault", Since: 2, Elsewhere: noHypervisor, On: nesting,
		Definition: Definition{Kind: Linux, Guest: "linux-nested", Ops: 100, VCPUs: 1, Memory: 512},
		Measures:   "the same, after that KVM has lost a page of its guest",
		Catches:    "slower shadowing and invalidation of a real hypervisor's page tables",
	}, {
		Name: "linux-wakeup", On: everywhere(),
		Definition: Definition{Kind: Linux, Ops: 1000, VCPUs: 2, Memory: 512},
		Measures:   "two threads on two vCPUs waking each other",
		Catches:    "slower IPIs and wake-ups, and interrupt storms between vCPUs",
	}, {
		Name: "linux-memory", On: churn,
		Definition: Definition{Kind: Linux, Ops: 2000, FixedOps: true, VCPUs: 1, Memory: 256, SmallPages: true},
		Measures:   "touching fresh memory, and freeing most of it",
		Catches:    "extra page faults, as when nested paging is lost",
	}, {
		Name: "linux-block", On: disk,
		Definition: Definition{Kind: Linux, Ops: 1000, VCPUs: 1, Memory: 512},
		Measures:   "a direct 4 KiB read from a virtio disk",
		Catches:    "a slower doorbell or completion interrupt",
	}, {
		Name: "linux-block-stream", Since: 2, On: disk,
		Definition: Definition{Kind: Linux, Guest: "linux-block", Ops: 10 * queue, Batch: queue, VCPUs: 1, Memory: 512},
		Measures:   "one of 32 reads that are queued at once",
		Catches:    "work added to each request, and lost batching",
	}, {
		Name: "linux-net", Since: 1, On: everywhere(),
		Definition: Definition{Kind: LinuxNet, Ops: 500, VCPUs: 1, Memory: 512},
		Measures:   "a frame to the host and its answer, through QEMU",
		Catches:    "slower virtio-net in QEMU",
	}, {
		Name: "linux-net-stream", Since: 2, On: everywhere(),
		Definition: Definition{Kind: LinuxNet, Guest: "linux-net", Ops: 10 * queue, Batch: queue, VCPUs: 1, Memory: 512},
		Measures:   "one of 32 frames that are queued at once, and its answer, through QEMU",
		Catches:    "work added to each packet in QEMU, and lost batching",
	}, {
		Name: "linux-vhost", Since: 1, On: everywhere(),
		Definition: Definition{Kind: LinuxNet, Ops: 500, VCPUs: 1, Memory: 512, Vhost: true},
		Measures:   "a frame to the host and its answer, through vhost",
		Catches:    "slower vhost-net, or slower wake-ups of its thread",
	}, {
		Name: "linux-vhost-stream", Since: 2, On: everywhere(),
		Definition: Definition{Kind: LinuxNet, Guest: "linux-vhost", Ops: 10 * queue, Batch: queue, VCPUs: 1, Memory: 512, Vhost: true},
		Measures:   "the same, through vhost",
		Catches:    "work added to each packet in vhost, and lost batching",
	}}
}
