// Package catalog defines the workloads: those that ship, with their guests'
// sources, and those that users describe in YAML or in code.
package catalog

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/host"
)

// Kind says what a workload boots, and so which driver of package boot runs it.
type Kind string

// The kinds of workload.
const (
	// Bare is an assembly guest, which marks its window with two exits.
	Bare Kind = "bare-metal"
	// Small is an assembly guest that kvmbench's own small VMM runs.
	Small Kind = "small-vmm"
	// Migration is an assembly guest that QEMU moves to a second QEMU.
	Migration Kind = "migration"
	// LinuxNet is a Linux guest with a network card.
	LinuxNet Kind = "linux-net"
	// Linux is a stock kernel with kvmbench as its init.
	Linux Kind = "linux"
	// LinuxBoot is a Linux guest measured from its first instruction to its init.
	LinuxBoot Kind = "linux-boot"
	// Own is a user's kernel or disk, whose console marks its window.
	Own Kind = "own"
	// Command is a user's command that starts a VM of its own.
	Command Kind = "command"
	// Program is a user's program, run in the guest that Linux workloads have.
	Program Kind = "program"
)

// What every shipped guest prints. Numbers are hexadecimal.
const (
	// Ready is followed by the clock's frequency (0 if the guest does not know
	// it), the operations in a batch, and each batch's ticks. The guest then
	// waits to be told how many operations to do.
	Ready = "kvmbench: ready"
	// Finished is followed by the number of operations done.
	Finished = "kvmbench: done"
	// Lacks follows a guest's or a VMM's first mark if the host cannot run the workload. The reason comes next.
	Lacks = " nothing, since "
)

// Edition numbers the sets of workloads that releases ship. The first had 0. Raise it
// with the first new workload after a release, so that older baselines still pass.
const Edition = 2

// Workload is a workload's definition.
type Workload struct {
	Name string
	// Measures describes one operation, and Catches the regression it is for.
	Measures, Catches string
	Quick             bool
	// Varies is true for a guest with no operating system whose boots differ even so.
	Varies bool
	// Spins is true for a Linux guest that does not know KVM's way to halt on a spinlock.
	Spins bool
	// Since is the [Edition] that added the workload, or that put it in the quick suite.
	Since int
	Definition
	// On holds the architectures that the workload runs on. A user's has none.
	On map[string]Variant
	// Elsewhere says why it does not run on the others.
	Elsewhere string
	// User is set for a user's workload.
	User *User
}

// Definition is what makes two runs of a workload comparable.
type Definition struct {
	Kind Kind
	// Guest names the image of a guest of the small VMM, since workloads share them. In a
	// Linux workload it names the one whose guest it shares, which comes before it.
	Guest string
	// Revision is raised when a guest's operation changes.
	Revision int
	// Loop is true when an operation is exactly one exit.
	Loop bool
	// Ops is the operations in a window, up to 255 hundreds for a bare-metal guest,
	// or tens in the small VMM.
	Ops int
	// FixedOps keeps hardware from doing ten times as many as the lab.
	FixedOps bool
	VCPUs    int
	// Memory is in MiB.
	Memory int
	// Paced is true where the small VMM sleeps in each operation. The guest's time is
	// then only waiting, and the VMM's own figures are what counts.
	Paced bool
	// Vhost has the host's kernel, and not QEMU, serve the network card.
	Vhost bool
	// SmallPages backs the guest with shared memory that has no huge pages,
	// so that each page faults by itself. The memory is allocated
	// beforehand, which keeps the state of the host's allocator out of a fault.
	SmallPages bool
	// HostCPUs, if set, is how many of the host's CPUs it runs on.
	HostCPUs int
	// Batch, if set, is how many operations a Linux guest does at once.
	Batch int
	// Extras are what is laid over it. They follow its name, each after a plus.
	Extras []string
}

// Variant is a workload on one architecture.
type Variant struct {
	Exits    []Exits
	QEMUArgs []string
	// Answers are what the small VMM tells the guest first.
	Answers []uint32
	// Memory replaces the Definition's.
	Memory int
	// NotWith is what keeps it from running on some hosts. It is not hashed.
	NotWith host.Lack
}

// Exits declares the exits that each operation causes.
type Exits struct {
	Event string
	// Reasons are the row's names on different CPUs. The exits all have one of them.
	Reasons []string
	PerOp   uint64
	// AtLeast allows for the host causing the same exit for its own reasons.
	AtLeast bool
	// Optional allows none at all, where some CPUs do the operation unaided.
	Optional bool
	// Instead is what some CPUs make in place of all these exits. It is not hashed.
	Instead *Exits `json:",omitempty"`
}

// Unsupported says why the workload cannot run on an architecture, with what
// the host lacks, or "".
func (w *Workload) Unsupported(arch string, lacks ...host.Lack) string {
	variant, has := w.On[arch]
	switch {
	case slices.Contains(lacks, variant.NotWith):
		return string(variant.NotWith)
	case w.User == nil && !has:
		return cmp.Or(w.Elsewhere, "it has no guest for "+arch)
	case w.User != nil && w.User.Arch != "" && w.User.Arch != arch:
		return "it is for " + w.User.Arch
	case w.User != nil && w.User.Test != nil:
		return w.User.Test.Unfit
	}
	return ""
}

// LacksOf returns what a lab's host lacks.
func LacksOf(lab machine.Lab) []host.Lack {
	if lab.GICv2 {
		return []host.Lack{host.NoGICv3}
	}
	return nil
}

// Repeats reports whether one boot on the instruction clock stands for all. That holds
// for a guest with no operating system whose exits can be checked.
func (w *Workload) Repeats(arch string) bool {
	checked := w.Loop || slices.ContainsFunc(w.On[arch].Exits, func(e Exits) bool { return !e.Optional })
	return (w.Kind == Bare || w.Kind == Small) && checked && !w.Varies
}

// All returns the workloads that ship.
func All() []*Workload {
	all := slices.Concat(bareMetal(), small(), contended())
	return slices.Concat(all, grown(all), linux())
}

func named(among []*Workload, name string) *Workload {
	if i := slices.IndexFunc(among, func(w *Workload) bool { return strings.EqualFold(w.Name, name) }); i >= 0 {
		return among[i]
	}
	return nil
}

// IsFile reports whether a word that names no workload is a path. A workload's
// own name may hold dots.
func IsFile(word string) bool {
	return strings.Contains(word, "/") || slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(word)))
}

// Select returns the workloads that a run asks for. A name is that of a shipped
// workload or of one in files, trees of tests or custom, or is itself a YAML file. With no
// names it is the suite's workloads and all of those.
func Select(names []string, suite string, files, trees []string, custom ...Custom) ([]*Workload, error) {
	known, chosen := All(), []*Workload(nil)
	suite = strings.ToLower(suite)
	switch {
	case suite == "quick", suite == "" && len(names)+len(files)+len(trees)+len(custom) == 0:
		chosen = slices.DeleteFunc(slices.Clone(known), func(w *Workload) bool { return !w.Quick })
	case suite == "full":
		chosen = slices.Clone(known)
	case suite != "":
		return nil, fmt.Errorf("there is no suite %q; choose quick or full", suite)
	}
	find := func(name string) *Workload { return named(known, name) }
	define := func(path string) (*Workload, error) {
		w, err := ReadFile(path)
		if err != nil {
			return nil, err
		}
		switch other := find(w.Name); {
		case other == nil:
			known = append(known, w)
			return w, nil
		case other.User != nil && other.User.Path == w.User.Path:
			return other, nil
		}
		return nil, fmt.Errorf("%s: another workload is named %q; give this one a name of its own", path, w.Name)
	}
	for _, path := range files {
		w, err := define(path)
		if err != nil {
			return nil, err
		}
		if len(names) == 0 && !slices.Contains(chosen, w) {
			chosen = append(chosen, w)
		}
	}
	for _, dir := range trees {
		tests, err := ReadTests(dir)
		if err != nil {
			return nil, err
		}
		for _, w := range tests {
			if find(w.Name) != nil {
				return nil, fmt.Errorf("--tests: there are two tests named %s; give one tree of each kind", w.Name)
			}
			known = append(known, w)
		}
		if len(names) == 0 {
			chosen = append(chosen, tests...)
		}
	}
	for _, c := range custom {
		w, _, err := c.workload()
		if err != nil {
			return nil, fmt.Errorf("workload %q: %w", c.Name, err)
		}
		if find(w.Name) != nil {
			return nil, fmt.Errorf("another workload is named %q; give this one a name of its own", w.Name)
		}
		known = append(known, w)
		if len(names) == 0 {
			chosen = append(chosen, w)
		}
	}
	for _, name := range names {
		var err error
		w := find(name)
		switch {
		case w == nil && IsFile(name):
			w, err = define(name)
		case w == nil:
			w, err = laidOver(known, name)
			known = append(known, w)
		}
		if err != nil {
			return nil, err
		}
		if !slices.Contains(chosen, w) {
			chosen = append(chosen, w)
		}
	}
	return chosen, nil
}

// groups sorts the shipped workloads by the part of KVM that they are for.
var groups = [][2]string{
	{"CPU", "cpuid msr-read msr-write cr0-wp cr4-pge cr-toggle sysreg-mixed exception"},
	{"CPU state", "xsave guest-state fp-switch cpu-state debug-regs debug-switch pmu"},
	{"hypercalls", "hypercall hypercall-user console-hcall paravirt kvmclock hyperv dma-hcalls memory-hcalls"},
	{"devices", "pio-user pio-kernel mmio-user mmio-kernel mmio-wide mmio-mixed mmio-coalesced rewire vhost-stream"},
	{"interrupts", "timer pit ipi-self ipi-cross irqfd irqfd-level irq-line xapic nmi smi its xics xics-devices"},
	{"halts", "halt halt-polled halt-slept halt-mixed"},
	{"memory", "page-fault huge-anon huge-shared memslot reclaim copy-on-write demand-page async-fault"},
	{"migration", "dirty-bitmap dirty-ring dirty-toggle dirty-split vm-state migration"},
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
