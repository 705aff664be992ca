package boot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/guest"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/internal/vm/profiler"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
	"github.com/kvmbench/kvmbench/result"
)

// ownProgram drives a user's program in the guest that Linux workloads have.
type ownProgram struct{ ownGuest }

func (d *ownProgram) script() script {
	s := d.ownGuest.script()
	s.Start, s.End, s.Last, s.Functions, s.Prompts = catalog.Ready, catalog.Finished, guest.Ended, guest.Functions, false
	return s
}

func (d *ownProgram) plan(ctx context.Context, p *Planner, w *catalog.Workload, s *Spec) error {
	u := d.prepare(p, s, w)
	find := p.Kernel
	if u.Kernel+u.KernelPackage != "" {
		find = func() (*kernel.Kernel, error) { return p.ownKernel(u) }
	}
	k, err := find()
	if err != nil {
		return err
	}
	init, err := self.For(ctx, p.Arch.Name, p.Dir)
	if err != nil {
		return err
	}
	carried := slices.DeleteFunc(slices.Clone(u.Files), func(path string) bool { return path == u.Kernel || path == u.Disk })
	program := guest.Program{Path: u.ProgramFile, Args: u.Program, Dir: u.Dir, Files: carried}
	files, err := program.Initramfs(p.Arch, k, init)
	if err != nil {
		return fmt.Errorf("workload %s: %w", s.Name, err)
	}
	// The guest holds its files twice while it unpacks them, and may fill only half of its memory with them.
	needed := 3*int(files.Size()>>20) + 128
	if u.MemoryMiB > 0 && u.MemoryMiB < needed {
		return fmt.Errorf("workload %s: its guest needs %dM for the program and its files; raise memory", s.Name, needed)
	}
	for s.Memory < needed {
		s.Memory *= 2
	}
	initrd := filepath.Join(p.Dir, "program-"+s.Name+".cpio")
	s.Files = append(s.Files, k.Image, initrd)
	s.Argv = slices.Concat(s.Argv, p.Arch.Linux, []string{"-m", fmt.Sprint(s.Memory), "-kernel", k.Image, "-initrd", initrd,
		"-append", p.cmdline(u.Append + " " + guest.Cmdline(p.Arch, guest.ProgramWorkload))})
	s.addDevices(u)
	return files.WriteFile(initrd)
}

func (*ownProgram) measure(ctx context.Context, r *run) error {
	if err := r.resume(ctx); err != nil {
		return err
	}
	if _, err := r.await(ctx, r.Start); err != nil {
		return err
	}
	took, err := r.runProgram(ctx)
	if err != nil {
		return err
	}
	r.boot.Figures = []result.Figure{{Name: catalog.RunTime, Value: took, Unit: "ns"}}
	failure, err := r.await(ctx, r.Last)
	if failure != "" {
		return errors.New("the program failed" + failure)
	}
	return err
}

// runProgram measures the program's run in a guest that is ready, and returns its nanoseconds.
func (r *run) runProgram(ctx context.Context) (float64, error) {
	if err := errors.Join(r.startRecording(), r.startObserving()); err != nil {
		return 0, err
	}
	if r.Emulated { // The guest may be busy too long to be favoured. kvmbench only must not preempt its marks.
		defer vmm.StandBack()()
	}
	if err := r.open(true); err != nil {
		return 0, err
	}
	profiler.BeginLap()
	_, _ = io.WriteString(r.vm.Input, "\n") // The wait tells of a VMM that has gone.
	report, err := r.await(ctx, r.End)
	if err != nil {
		r.stage = "the program ran"
		return 0, err
	}
	profiler.EndLap()
	took, err := parseNumbers(report, 1)
	if err := errors.Join(err, r.close(), r.endRecording()); err != nil {
		return 0, err
	}
	_, _ = io.WriteString(r.vm.Input, "\n")
	return took[0], nil
}
