package arch

import (
	"maps"
	"slices"
	"strings"
)

// Arch is one architecture.
type Arch struct {
	// Name is Go's name for it.
	Name string
	// Machines are the names that uname gives it.
	Machines []string
	// Tracepoints are its own, without those that all architectures share.
	Tracepoints []Tracepoint
	// label describes a well-known MMIO address.
	label func(address uint64) string
}

// All lists the architectures.
var All = []*Arch{&x86, &power, &arm64, &s390, &riscv, &loong}

// ByName finds an architecture by Go's or uname's name, or returns nil.
func ByName(name string) *Arch {
	for _, a := range All {
		if a.Name == name || slices.Contains(a.Machines, name) {
			return a
		}
	}
	return nil
}

// Need says when a live capture enables a tracepoint.
type Need uint8

// The needs for a tracepoint.
const (
	// Wanted is enabled where the kernel has it.
	Wanted Need = iota
	// Required must be there.
	Required
	// ForPerf is enabled only for a recording that perf will read.
	ForPerf
)

// Tracepoint is the rule that turns one tracepoint's fields into an Event.
type Tracepoint struct {
	System, Name string
	Kind         Kind
	Set          Set
	Flags        Flags
	Need         Need
	// Code, Aux, Address and VCPU name fields, and may be empty.
	Code, Aux, Address, VCPU string
	// Comm names a field that holds a task's name.
	Comm string
	// Twin is the rule for the second event, where the first has the flag Twin.
	Twin *Tracepoint
	// Mark is a field that tells this layout from others of the same name.
	Mark string
	// Mask has the bits of a Refine's Code that matter, for one that a BPF program can follow.
	Mask int32
	// Adjust, when set, completes an event from the value of the Aux field.
	Adjust func(e *Event, aux uint64)
}

// ID returns the tracepoint's name as perf spells it.
func (t *Tracepoint) ID() string { return t.System + ":" + t.Name }

// common are the tracepoints that all architectures share.
var common = []Tracepoint{
	{System: "kvm", Name: "kvm_userspace_exit", Kind: Userspace, Flags: Reasoned, Code: "reason", Aux: "errno", Adjust: explainReturn},
	{System: "kvm", Name: "kvm_userspace_exit", Kind: Userspace},
	{System: "kvm", Name: "kvm_mmio", Kind: Detail, Set: MMIORead, Code: "gpa", Aux: "type", Adjust: func(e *Event, kind uint64) {
		switch kind {
		case 0:
			e.Flags |= Early
		case 2:
			e.Set = MMIOWrite
		}
	}},
}

// shared are the rules that tell nothing of a trace's architecture.
var shared = slices.Concat(common, Scheduler, slices.Collect(maps.Values(Faults)), []Tracepoint{waking, Sleep})

// Traced returns every tracepoint that matters on a, each name once.
func (a *Arch) Traced() []Tracepoint {
	return slices.CompactFunc(slices.Concat(a.Tracepoints, common), func(a, b Tracepoint) bool { return a.Name == b.Name })
}

// Find returns the rule for the named tracepoint, given a test for its fields,
// or nil. The architecture is nil for a tracepoint that all of them share.
func Find(name string, has func(field string) bool) (*Tracepoint, *Arch) {
	match := func(rules []Tracepoint) *Tracepoint {
		for i := range rules {
			t := &rules[i]
			if t.Name == name && (t.Mark == "" || has(t.Mark)) && (t.Code == "" || has(t.Code)) {
				return t
			}
		}
		return nil
	}
	for _, a := range All {
		if t := match(a.Tracepoints); t != nil {
			return t, a
		}
	}
	return match(shared), nil
}

// VCPUOf returns the number in a vCPU thread's name, as QEMU, Firecracker,
// cloud-hypervisor, crosvm or kvmtool gives it, or -1.
func VCPUOf(thread string) int {
	for _, prefix := range []string{"CPU ", "fc_vcpu ", "vcpu", "crosvm_vcpu", "kvm-vcpu-"} {
		digits, ok := strings.CutPrefix(strings.TrimSuffix(thread, "/KVM"), prefix)
		if !ok || digits == "" || len(digits) > 5 || strings.Trim(digits, "0123456789") != "" {
			continue
		}
		number := 0
		for _, digit := range digits {
			number = number*10 + int(digit-'0')
		}
		return number
	}
	return -1
}

// writeIf makes an adjustment that picks another set when Aux is not zero.
func writeIf(set Set) func(*Event, uint64) {
	return func(e *Event, write uint64) {
		if write != 0 {
			e.Set = set
		}
	}
}

// low32 drops the upper half of a code, which the kernel ignores.
func low32(e *Event, _ uint64) { e.Code &= 1<<32 - 1 }

// region is a labelled range of ports, MSRs or addresses.
type region struct {
	first, last uint64
	label       string
}

func labelIn(regions []region, code uint64) string {
	for _, r := range regions {
		if r.first <= code && code <= r.last {
			return r.label
		}
	}
	return ""
}
