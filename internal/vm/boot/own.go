package boot

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/result"
	"github.com/kvmbench/kvmbench/tracer"
)

// runTwice takes a user's figures and profile from a boot that is not traced, since
// tracing can double what an exit costs, and the exits from a second one.
func runTwice(ctx context.Context, s Spec, observe Observe, log io.Writer) (result.Boot, error) {
	untraced, err := runRetrying(ctx, s, blind{s.Emulated}.start, log)
	if err != nil {
		return result.Boot{}, err
	}
	s.Recorder = nil
	b, err := runRetrying(ctx, s, observe, log)
	if err != nil {
		return result.Boot{}, err
	}
	for i, f := range b.Figures {
		if i < len(untraced.Figures) && untraced.Figures[i].Name == f.Name { // A test prints what it likes.
			untraced.Figures[i].Traced = &b.Figures[i].Value
		}
	}
	b.Failure = cmp.Or(untraced.Failure, b.Failure)
	b.Figures, b.Warnings = untraced.Figures, slices.Compact(append(untraced.Warnings, b.Warnings...))
	b.Waited, b.Disturbed = max(b.Waited, untraced.Waited), b.Disturbed || untraced.Disturbed
	return b, nil
}

// blind is an Observer that traces nothing. In a lab it keeps kvmbench's threads, and what
// the last boot left to do, from taking turns with the workload.
type blind struct{ lab bool }

func (b blind) start(tracer.Options) (Observer, error) {
	if b.lab {
		time.Sleep(settle)
		_ = self.DelayTimers(10 * time.Millisecond) // It fails only for a thread that has just ended.
	}
	return b, nil
}

func (blind) Take() (result.Boot, error) { return result.Boot{}, nil }

func (b blind) Stop() (result.Boot, error) {
	if b.lab {
		_ = self.DelayTimers(0)
	}
	return result.Boot{}, nil
}

// ownGuest drives a user's kernel or disk.
type ownGuest struct {
	// Start and End are the console texts that bound the window.
	Start, End string
	Figures    []catalog.Figure
	limits
}

// limits keep a workload whose length is not known from taking the emulator hours.
type limits struct {
	// MaxProfiled, if set, is the VMM's CPU time after which the profile is given up.
	MaxProfiled time.Duration
	// Spin, if set, is the CPU time for which a guest may run without printing a line.
	Spin time.Duration
}

func (d *ownGuest) script() script {
	return script{Start: d.Start, End: d.End, Prompts: true, Figures: d.Figures, limits: d.limits}
}

func (d *ownGuest) plan(ctx context.Context, p *Planner, w *catalog.Workload, s *Spec) error {
	u := d.prepare(p, s, w)
	if u.KernelPackage != "" {
		if _, err := p.ownKernel(u); err != nil {
			return err
		}
	}
	if u.Kernel != "" {
		image, err := kernel.Bootable(ctx, u.Kernel)
		if err != nil {
			return err
		}
		if !slices.Contains(s.Files, image) {
			s.Files = append(s.Files, image)
		}
		s.Argv = slices.Concat(s.Argv, p.Arch.Linux, []string{"-kernel", image, "-append", p.cmdline(u.Append)})
	}
	if u.Initrd != "" {
		s.Argv = append(s.Argv, "-initrd", u.Initrd)
	}
	s.addDevices(u)
	return nil
}

// ownKernel finds the kernel that a user's workload names.
func (p *Planner) ownKernel(u *catalog.User) (*kernel.Kernel, error) {
	k, err := p.FindKernel(cmp.Or(u.KernelPackage, u.Kernel))
	if err == nil && u.KernelPackage != "" {
		err = u.Fetched(k.Image)
	}
	if err != nil {
		return nil, fmt.Errorf("workload %s: kernel: %w", u.Name, err)
	}
	return k, nil
}

func (s *Spec) addDevices(u *catalog.User) {
	if u.Disk != "" {
		// With snapshot, every boot starts from the same unchanged image.
		s.Argv = append(s.Argv, "-drive", "if=virtio,snapshot=on,file="+strings.ReplaceAll(u.Disk, ",", ",,"))
	}
	s.Argv = append(s.Argv, u.QEMUArgs...)
}

func (*ownGuest) measure(ctx context.Context, r *run) error { return r.betweenMarks(ctx) }

// ownCommand drives a user's command, and measures it as it would their guest.
type ownCommand struct {
	ownGuest
	Test *catalog.Test
}

// plan finds the program, so that a lab can carry it in. A lab has its own shell and QEMU.
func (d *ownCommand) plan(_ context.Context, p *Planner, w *catalog.Workload, s *Spec) error {
	u := d.prepare(p, s, w)
	if u.Test != nil {
		return d.planTest(p, u, s)
	}
	s.Argv = slices.Clone(u.Command)
	program := s.Argv[0]
	if p.Lab && (program == "sh" || program == "/bin/sh" || program == p.Arch.QEMU) {
		return nil
	}
	program, err := u.Executable(program)
	if err != nil {
		return fmt.Errorf("workload %s: cannot run its command: %w", s.Name, err)
	}
	s.Argv[0], s.Files = program, append(s.Files, program)
	return nil
}

// prepare plans what all of a user's workloads share.
func (d *ownGuest) prepare(p *Planner, s *Spec, w *catalog.Workload) *catalog.User {
	u := w.User
	s.Dir, s.Files, s.Timeout = u.Dir, slices.Clone(u.Files), cmp.Or(u.Timeout, 5*time.Minute)
	d.Start, d.End, d.Figures, d.MaxProfiled = u.Start, u.End, u.Figures, profileLimit
	if u.Path != "" {
		s.Files = append(s.Files, u.Path)
	}
	if p.Counted && cmp.Or(p.Timeout, u.Timeout) == 0 {
		d.Spin = spinLimit
	}
	s.Twice = true
	return u
}
