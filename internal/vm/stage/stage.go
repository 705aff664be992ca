// Package stage decides whether a run is native or in the lab, prepares its
// guests, and runs a task in whichever place it chose.
package stage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/host/settings"
	"github.com/kvmbench/kvmbench/internal/vm/boot"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/internal/vm/profiler"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
	"github.com/kvmbench/kvmbench/result"
)

// Stage is a KVM host with guests ready to boot. A native one keeps other
// native runs waiting until it is closed.
type Stage struct {
	Arch machine.Arch
	// Machine is the lab, if Lab is set.
	Machine machine.Lab
	// Lab is false for a native run, and Counted is true on the instruction clock.
	Lab, Counted bool
	// Workloads are those asked for, and Specs those of them that can run here.
	Workloads []*catalog.Workload
	Specs     []boot.Spec
	Options   config.Options
	Progress  *progress.Line
	// Allotted, if set, is how many labs it may run, since another stage runs beside it.
	Allotted int
	// Failed is set once work on the stage has failed.
	Failed bool
	// Coverage, if set, collects what its labs run, and they make no profiles.
	Coverage *profiler.Coverage
	// Ran, if set, is told the source lines that ran in each boot's timed operations.
	Ran func(workload, file string, lines []int)
	// Profiler, if set, is attached to its lab.
	Profiler *profiler.Profiler

	parts       source
	scratch     *workdir.Scratch
	kvm         *os.File
	guestKernel *kernel.Kernel
	// host is what a native stage's KVM offers, and conditions go into the origin.
	host       host.KVM
	conditions map[string]string
	// emulator is that of the lab that runs now.
	emulator *vmm.Process
	// labDir and program are a copy's own scratch folder, and the kvmbench that it carries in.
	labDir, program string
}

// Open checks the options and prepares the guests.
func Open(ctx context.Context, o config.Options) (*Stage, error) { return open(ctx, o, false) }

// Beside opens another stage in the same place. A native one shares the probe and
// the lock of s, so s must be closed last.
func (s *Stage) Beside(ctx context.Context, o config.Options) (*Stage, error) {
	o.Native = !s.Lab
	if s.Lab {
		o.Lab = cmp.Or(o.Lab, s.Machine.Name)
	}
	return open(ctx, o, o.Native)
}

func open(ctx context.Context, o config.Options, probed bool) (_ *Stage, err error) {
	s := &Stage{Progress: progress.New(o.Progress)}
	s.Options, err = o.Checked()
	if err == nil {
		s.Workloads, err = o.Select()
	}
	if err == nil {
		s.Machine, err = o.Machine()
		s.Arch = s.Machine.Arch
	}
	if err != nil {
		return nil, fault.BadOptions.Of(err)
	}
	s.scratch, err = workdir.NewScratch()
	if err != nil {
		return nil, err
	}
	err = s.chooseSource(ctx)
	if err == nil && !probed {
		err = s.choosePlace(ctx)
	}
	if err == nil {
		err = s.plan(ctx)
	}
	if err != nil {
		s.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return s, nil
}

// Close releases the host. After a failure it leaves the guests' images until
// the next run, for the QEMU command that the error shows.
func (s *Stage) Close() {
	s.Progress.Clear()
	s.kvm.Close()
	if s.Failed {
		s.scratch.Leave()
	} else {
		s.scratch.Remove()
	}
}

func (s *Stage) choosePlace(ctx context.Context) error {
	if _, needed := s.Options.NeedsLab(); !needed {
		err := s.goNative(ctx)
		switch {
		case err == nil || ctx.Err() != nil:
			return ctx.Err()
		case s.Options.Native:
			return fault.NoKVM.Of(fmt.Errorf("cannot run natively: %w\nThe lab, an emulated host with real KVM, works anywhere: use --lab in place of --native", err))
		}
		s.Progress.Note("Cannot run natively: " + fault.Summary(err) + ".\nUsing the lab, an emulated host with real KVM.")
		s.kvm.Close()
	}
	s.Lab, s.Counted = true, s.Options.Clock != config.ClockWall
	return nil
}

func (s *Stage) goNative(ctx context.Context) (err error) {
	s.kvm, err = settings.Usual(ctx, s.Progress.Under("host"), func() (*os.File, error) { return lockKVM(ctx, s.Progress) })
	if err != nil {
		return err
	}
	if err := probe(ctx, s.Arch, s.qemu(), s.scratch.Dir); err != nil {
		return err
	}
	running := host.This.Origin().Kernel
	if s.Options.Kernel == "" || s.Options.Kernel == running {
		return nil
	}
	wanted, err := s.findKernel(ctx, s.Options.Kernel)
	if err == nil && wanted.Release != running {
		err = fmt.Errorf("--kernel asks for %s but the host runs %s; boot that kernel first", cmp.Or(wanted.Release, wanted.Image), running)
	}
	return err
}

func (s *Stage) qemu() string {
	if s.Lab {
		return cmp.Or(s.Options.QEMU, s.Arch.QEMU)
	}
	installed, _ := vmm.Installed(s.Arch) // The probe tells of a missing one.
	return cmp.Or(s.Options.QEMU, installed)
}

// Unsupported says why a workload cannot run on this stage, or "".
func (s *Stage) Unsupported(w *catalog.Workload) string {
	return w.Unsupported(s.Arch.Name, s.host.Lacks...)
}

// QEMUToAsk returns the QEMU that boots the guests, or "" if none does.
func (s *Stage) QEMUToAsk() string {
	for _, spec := range s.Specs {
		if spec.OurQEMU() {
			return s.qemu()
		}
	}
	return ""
}

func (s *Stage) findKernel(ctx context.Context, spec string) (*kernel.Kernel, error) {
	return kernel.Find(ctx, spec, s.Arch, s.parts.archive)
}

func (s *Stage) plan(ctx context.Context) error {
	planner := boot.Planner{
		Arch: s.Arch, QEMU: s.qemu(), QEMUArgs: s.Options.QEMUArgs, Lab: s.Lab, Counted: s.Counted, Timeout: s.Options.Timeout, Dir: s.scratch.Dir,
		FindKernel: func(spec string) (*kernel.Kernel, error) { return s.findKernel(ctx, spec) },
		Kernel: func() (_ *kernel.Kernel, err error) {
			if s.guestKernel == nil {
				s.guestKernel, err = s.findKernel(ctx, s.parts.guestKernel)
				if err != nil {
					err = fmt.Errorf("--guest-kernel: %w", err)
				}
			}
			return s.guestKernel, err
		},
	}
	if s.Lab {
		s.host.Lacks = catalog.LacksOf(s.Machine)
		planner.Fragile, planner.KVMModules = s.Machine.Fragile, s.Machine.Modules
	} else {
		s.host = host.This.KVM()
		for _, lab := range machine.Labs {
			if len(lab.Modules) > 0 && host.This.Read("sys/module/"+lab.Modules[0]+"/parameters/nested") != "" {
				planner.KVMModules = lab.Modules
			}
		}
		planner.Arch.Linux = vmm.WithoutMissingBIOS(ctx, append([]string{s.qemu()}, s.Options.QEMUArgs...), s.Arch.Linux)
	}
	planner.Host = s.host
	if s.Lab && s.Options.QEMU != "" {
		planner.QEMUArgs = append([]string{"-L", lab.FirmwareDir}, planner.QEMUArgs...)
	}
	s.parts.argFiles = s.Options.QEMUFilesDigest()
	var unsupported []string
	for _, w := range s.Workloads {
		if why := s.Unsupported(w); why != "" {
			unsupported = append(unsupported, w.Name+": "+why)
			continue
		}
		spec, err := planner.Plan(ctx, w)
		if err != nil {
			return err
		}
		s.Specs = append(s.Specs, spec)
	}
	if len(s.Specs) == 0 {
		return fault.BadOptions.Of(fmt.Errorf("unsupported on %s, so there is nothing to run (%s); \"kvmbench list\" shows what runs where", s.Arch.Name, strings.Join(unsupported, "; ")))
	}
	return s.noteConditions(ctx, &planner)
}

// Describe adds what only the outside knows to what the KVM host says of itself.
func (s *Stage) Describe(o result.Origin) result.Origin {
	o.QEMUArgs, o.Flags, o.Tool = plain.MaskWords(s.Options.QEMUArgs), plain.MaskWords(s.flags()), host.This.Origin().Tool
	o.Conditions = s.conditions
	if k := s.guestKernel; k != nil {
		digest, _ := kernel.Digest(k.Image) // It was read a moment ago.
		o.GuestKernel = strings.TrimSpace(k.Release + " " + digest)
	}
	if s.Options.Setup != "" {
		digest, _ := kernel.Digest(s.Options.Setup)
		o.Setup = filepath.Base(s.Options.Setup) + " " + digest
	}
	if s.Lab {
		o.Host, o.Chip, o.Nested = "lab", "", false
		cached := s.parts.archive
		cached.Refresh = false
		if k, err := kernel.Find(context.Background(), s.parts.kernel, s.Arch, cached); err == nil && k.Config() != "" {
			o.Commit, o.Config = k.Commit(), host.ConfigDigest(k.Config())
		}
	}
	o.Parts = s.parts.digests
	if s.parts.argFiles != "" {
		o.Parts = map[string]string{"files of qemu arguments": s.parts.argFiles}
		maps.Copy(o.Parts, s.parts.digests)
	}
	if s.Counted {
		o.Clock = result.ClockInstructions
	}
	return o
}

// flags returns the flags that choose the stage's configuration, without those
// that say what to run in it.
func (s *Stage) flags() []string {
	o := s.Options.Configuration()
	o.Native = !s.Lab
	if s.Lab {
		o.Lab = s.Machine.Name
	}
	if !s.Lab || s.Counted {
		o.Clock = ""
	}
	for _, w := range s.Workloads {
		if w.User != nil && w.User.Path != "" {
			o.WorkloadFiles = append(o.WorkloadFiles, w.User.Path)
		}
	}
	return o.Args()
}
