// Package boot runs one guest once, and measures the window between its marks.
package boot

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/internal/vm/profiler"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
	"github.com/kvmbench/kvmbench/result"
)

// Spec is all that a boot needs. It travels into a lab as JSON, along with its Files.
type Spec struct {
	Name string
	Kind catalog.Kind
	// Driver holds what only this kind of workload has.
	Driver driver
	Argv   []string
	Dir    string
	Files  []string
	// Memory is the guest's, in MiB. SmallPages keeps transparent huge pages from it.
	Memory     int
	SmallPages bool
	// Modules are those that a lab must load for the VMM.
	Modules []string
	// Ops is the operations to ask for, or that a user's guest declares.
	Ops   uint64
	Exits []catalog.Exits
	// Uniform is true when every operation takes the same path through the host.
	Uniform bool
	// Repeats is [catalog.Workload.Repeats].
	Repeats bool
	// Contended, HostCPUs and Disturbances are the workload's.
	Contended    bool
	HostCPUs     int
	Disturbances []string
	// Follows names the workload in whose guest it can run. It does so if Takes holds that
	// guest. If Leaves is set, its own guest is left there.
	Follows       string
	Takes, Leaves *Handover `json:"-"`
	// Recorder, if set, profiles the round trip, or the window where there is none.
	Recorder *profiler.Recorder `json:"-"`
	// Twice boots the guest once more, untraced, for its figures and its profile.
	Twice bool
	// Unprofiled is true for a test that has no operation to profile.
	Unprofiled bool
	// ProfileStart makes the Recorder profile QEMU's start instead.
	ProfileStart bool
	// Timeout is on the host's clock. A counted second is a billion instructions,
	// which takes the emulator ten seconds or more.
	Timeout time.Duration
	// Emulated is true in a lab, where other work can delay only the emulator.
	Emulated bool
	// Favour keeps the host's other threads from running during the window. In a lab,
	// each turn that they took would count as an exit's time.
	Favour bool
	retries
	// Buffer is the size of the trace buffer where a vCPU runs, or 0 for the usual one.
	Buffer int
}

// UnmarshalJSON gives the Spec the driver of its kind.
func (s *Spec) UnmarshalJSON(data []byte) error {
	type plain Spec
	var head struct{ Kind catalog.Kind }
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	s.Driver = drivers[head.Kind]()
	return json.Unmarshal(data, (*plain)(s))
}

// OurQEMU reports whether the VMM is a QEMU whose arguments kvmbench chose.
func (s *Spec) OurQEMU() bool { return s.Kind != catalog.Command && s.Kind != catalog.Small }

// Planner turns workloads into Specs for one host.
type Planner struct {
	Arch     machine.Arch
	QEMU     string
	QEMUArgs []string
	// Lab shortens windows, since emulation is slow and steady.
	Lab bool
	// Host is what a real host's KVM offers.
	Host host.KVM
	// KVMModules are those that give the host KVM, and so a guest hypervisor too.
	KVMModules []string
	// Fragile is that of the lab, if there is one.
	Fragile machine.Fragile
	// Counted is true on the instruction clock.
	Counted bool
	// Timeout replaces each workload's own.
	Timeout time.Duration
	// Kernel returns the kernel of Linux guests.
	Kernel func() (*kernel.Kernel, error)
	// FindKernel returns one that a user's workload names.
	FindKernel func(spec string) (*kernel.Kernel, error)
	// Dir receives the guests' images.
	Dir string
}

// driver is all that differs between the kinds of workload.
type driver interface {
	// plan writes the workload's images, fills the driver, and completes the Spec that all kinds share.
	plan(ctx context.Context, p *Planner, w *catalog.Workload, s *Spec) error
	script() script
	// measure takes a VM that is started and paused through its window. It may add
	// figures of its own to the run's boot.
	measure(ctx context.Context, r *run) error
}

// script is what to expect of a VM. Each part may be empty.
type script struct {
	// The console prints these in order. Made says that a VMM without a monitor is ready,
	// and Soon that the guest is about to time its round trip. Start and End bound the
	// window. Last ends the guest's work, and Functions comes before the names of addresses.
	Made, Soon, Start, End, Last, Functions string
	// Batch is the operations in each of a Linux guest's laps, if they are several.
	Batch uint64
	// Kept keeps the console's text, for a test.
	Kept bool
	// Prompts makes them count before their line has ended.
	Prompts bool
	exitMarks
	limits
	// Figures are the numbers to read from the console.
	Figures []catalog.Figure
	// inherited opens what the VMM inherits after its monitor.
	inherited func() (*os.File, error)
}

// exitMarks are the exits that bound a bare-metal guest's window.
type exitMarks struct{ From, Until result.Key }

var drivers = map[catalog.Kind]func() driver{
	catalog.Bare:      func() driver { return &bare{} },
	catalog.Small:     func() driver { return &small{} },
	catalog.Migration: func() driver { return &migration{} },
	catalog.Linux:     func() driver { return &linux{} },
	catalog.LinuxNet:  func() driver { return &linuxNet{} },
	catalog.LinuxBoot: func() driver { return &linuxBoot{} },
	catalog.Own:       func() driver { return &ownGuest{} },
	catalog.Command:   func() driver { return &ownCommand{} },
	catalog.Program:   func() driver { return &ownProgram{} },
}

// Plan writes the workload's images and returns how to boot it.
func (p *Planner) Plan(ctx context.Context, w *catalog.Workload) (Spec, error) {
	variant := w.On[p.Arch.Name]
	s := Spec{Name: w.Name, Kind: w.Kind, Memory: cmp.Or(variant.Memory, w.Memory), Ops: uint64(w.Ops), Exits: variant.Exits, SmallPages: w.SmallPages}
	s.Driver, s.Repeats, s.Emulated = drivers[w.Kind](), w.Repeats(p.Arch.Name), p.Lab
	s.Contended, s.HostCPUs, s.Disturbances = w.Contended(), w.HostCPUs, w.Disturbances()
	if !p.Lab && !w.FixedOps {
		s.Ops *= 10
	}
	s.Argv = slices.Concat([]string{p.QEMU, "-accel", "kvm"}, p.Arch.Guest, p.hostArgs(), vmm.Common,
		[]string{"-smp", fmt.Sprint(w.VCPUs), "-m", fmt.Sprint(s.Memory)})
	if w.SmallPages {
		s.Argv = append(s.Argv, "-object", fmt.Sprintf("memory-backend-memfd,id=ram,prealloc=on,size=%dM", s.Memory), "-M", "memory-backend=ram")
	}
	if slices.Contains(s.Disturbances, catalog.Invalidated) {
		s.Argv = append(s.Argv, "-object", fmt.Sprintf("memory-backend-memfd,id=spare,size=%d", catalog.SpareSize))
	}
	p.protect(&s, w)
	err := s.Driver.plan(ctx, p, w, &s)
	s.Timeout = cmp.Or(p.Timeout, s.Timeout)
	if !p.Lab && s.Kind != catalog.Command {
		s.Buffer = bufferSize(&s)
	}
	if s.OurQEMU() {
		s.Argv = slices.Concat(s.Argv, variant.QEMUArgs, p.QEMUArgs)
	}
	return s, err
}
