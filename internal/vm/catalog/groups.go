package catalog

import (
	"slices"
	"strings"
)

// groups sorts the shipped workloads by the part of KVM that they are for.
var groups = [][2]string{
	{"CPU", "cpuid msr-read msr-write cr0-wp cr4-pge cr-toggle"},
	{"CPU state", "xsave guest-state fp-switch cpu-state debug-regs debug-switch pmu"},
	{"hypercalls", "hypercall hypercall-user console-hcall paravirt kvmclock hyperv dma-hcalls memory-hcalls"},
	{"devices", "pio-user pio-kernel mmio-user mmio-kernel mmio-wide rewire vhost-stream"},
	{"interrupts", "timer ipi-self ipi-cross irqfd irq-line xapic nmi smi xics xics-devices"},
	{"halts", "halt halt-polled halt-slept halt-mixed"},
	{"memory", "page-fault huge-anon huge-shared memslot reclaim copy-on-write demand-page async-fault"},
	{"migration", "dirty-bitmap dirty-ring dirty-toggle migration"},
	{"nested guests", "nested-exit nested-fault"},
	{"a VM's life", "vm-life vm-life-64"},
	{"contention", "ipi-running fault-crowd fault-invalidate overcommit vcpu-move vcpu-move-unsynced"},
	{"Linux", "linux-boot linux-idle linux-clock linux-hyperv linux-nested linux-nested-fault linux-wakeup linux-memory"},
	{"Linux I/O", "linux-block linux-block-stream linux-net linux-net-stream linux-vhost linux-vhost-stream"},
}

// Group names the part of KVM that a shipped workload is for.
func (w *Workload) Group() string {
	if len(w.Extras) > 0 {
		return "growth"
	}
	for _, group := range groups {
		if slices.Contains(strings.Fields(group[1]), w.Name) {
			return group[0]
		}
	}
	return ""
}
