// Package boot runs one guest once, and measures the window between its marks.
package boot

import (
	"cmp"
	"context"
	"fmt"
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

// Spec is all that a boot needs. It is plain data, so that it can be sent into
// a lab along with its Files.
type Spec struct {
	Name string
	Kind catalog.Kind
	Argv []string
	// Command is true when Argv is a user's command and not our QEMU.
	Command bool
	Dir     string
	Files   []string
	// Memory is the guest's, in MiB.
	Memory int
	// Ops is the operations to ask for, or that a user's guest declares.
	Ops   uint64
	Exits []catalog.Exits
	// Uniform is true when every operation takes the same path through the host.
	Uniform bool
	// Repeats is [catalog.Workload.Repeats].
	Repeats bool
	// From and Until are the exits that bound a bare-metal guest's window.
	From, Until result.Key
	// Start and End are the console texts that bound the window. With Prompts set,
	// they count before their line has ended.
	Start, End string
	Prompts    bool
	// Figures are the numbers to read from the console.
	Figures []catalog.Figure
	// Twice boots the guest once more, untraced, for its figures and its profile.
	Twice bool
	// Soon, if set, is what a guest prints shortly before it times its round trip.
	Soon string
	// Functions, if set, is what a guest prints before the names of addresses that it was asked for.
	Functions string
	// Recorder, if set, profiles the round trip, or the window where there is none.
	Recorder *profiler.Recorder `json:"-"`
	// MaxProfiled, if set, is the VMM's CPU time after which the profile is given up.
	MaxProfiled time.Duration
	// ProfileStart makes the Recorder profile QEMU's start instead.
	ProfileStart bool
	// Timeout is on the host's clock. A counted second is a billion instructions,
	// which takes the emulator ten seconds or more.
	Timeout time.Duration
	// Spin, if set, is the CPU time for which a guest may run without printing a line.
	Spin time.Duration
	// Emulated is true in a lab, where other work can delay only the emulator.
	Emulated bool
	// Favour keeps the host's other threads off the CPU during the window. A lab
	// has only one, and each turn that they took would count as an exit's time.
	Favour bool
	// StandBack is for a guest that may be busy too long for Favour. It only keeps
	// kvmbench from preempting the exits that print the window's marks.
	StandBack bool
	// Retries is how often to repeat a boot that the emulator may have broken.
	Retries int
	// Made and Last are the small VMM's first and last marks, and empty for other VMMs.
	Made, Last string
	// Paced is [catalog.Definition.Paced].
	Paced bool
	// Tap gives the VMM a tap device as descriptor 4. Modules are those that a lab must load for it.
	Tap     bool
	Modules []string
	// Buffer is the size of the trace buffer where a vCPU runs, or 0 for the usual one.
	Buffer int
	// SmallPages keeps transparent huge pages from the VMM.
	SmallPages bool
}

// OurQEMU reports whether the VMM is a QEMU whose arguments kvmbench chose.
func (s *Spec) OurQEMU() bool { return !s.Command && s.Made == "" }

// Planner turns workloads into Specs for one host.
type Planner struct {
	Arch     machine.Arch
	QEMU     string
	QEMUArgs []string
	// Lab shortens windows, since emulation is slow and steady.
	Lab bool
	// Host is what a real host's KVM offers.
	Host host.KVM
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
	// plan writes the workload's images, and completes the Spec that all kinds share.
	plan(ctx context.Context, p *Planner, w *catalog.Workload, s *Spec) error
	// measure takes a VM that is started and paused through its window. It may add
	// figures of its own to the run's boot.
	measure(ctx context.Context, r *run) error
}

var drivers = map[catalog.Kind]driver{
	catalog.Bare: bare{}, catalog.Small: small{}, catalog.Migration: migration{}, catalog.LinuxNet: linuxNet{},
	catalog.Linux: linux{}, catalog.LinuxBoot: linuxBoot{}, catalog.Own: ownGuest{}, catalog.Command: ownCommand{},
	catalog.Program: ownProgram{},
}

// Plan writes the workload's images and returns how to boot it.
func (p *Planner) Plan(ctx context.Context, w *catalog.Workload) (Spec, error) {
	variant := w.On[p.Arch.Name]
	s := Spec{Name: w.Name, Kind: w.Kind, Memory: cmp.Or(variant.Memory, w.Memory), Ops: uint64(w.Ops), Exits: variant.Exits, SmallPages: w.SmallPages}
	s.Repeats, s.Emulated = w.Repeats(p.Arch.Name), p.Lab
	if !p.Lab && !w.FixedOps {
		s.Ops *= 10
	}
	s.Argv = slices.Concat([]string{p.QEMU, "-accel", "kvm"}, p.Arch.Guest, p.hostArgs(), vmm.Common,
		[]string{"-smp", fmt.Sprint(w.VCPUs), "-m", fmt.Sprint(s.Memory)})
	if w.SmallPages {
		s.Argv = append(s.Argv, "-object", fmt.Sprintf("memory-backend-memfd,id=ram,prealloc=on,size=%dM", s.Memory), "-M", "memory-backend=ram")
	}
	err := drivers[w.Kind].plan(ctx, p, w, &s)
	s.Timeout = cmp.Or(p.Timeout, s.Timeout)
	if !p.Lab && !s.Command {
		s.Buffer = bufferSize(&s)
	}
	if s.OurQEMU() {
		s.Argv = slices.Concat(s.Argv, variant.QEMUArgs, p.QEMUArgs)
	}
	return s, err
}
