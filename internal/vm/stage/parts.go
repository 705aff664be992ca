package stage

import (
	"cmp"
	"context"
	"fmt"
	"runtime"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
	"github.com/kvmbench/kvmbench/internal/vm/parts/debian"
	"github.com/kvmbench/kvmbench/internal/vm/parts/pack"
)

// source is where a stage's parts come from.
type source struct {
	archive debian.Archive
	// kernel and guestKernel are as kernel.Find takes them.
	kernel, guestKernel string
	// digests are those of the parts that the lab last booted with.
	digests map[string]string
	// argFiles is the digest of the files that QEMU's further arguments name.
	argFiles string
}

// chooseSource takes the parts from apt, or else from a pack, which it checks.
func (s *Stage) chooseSource(ctx context.Context) error {
	o := &s.Options
	s.parts = source{
		archive: debian.Archive{Arch: s.Arch.Debian, Release: o.LabRelease, Refresh: o.Refresh, Note: s.Progress.Note},
		kernel:  o.Kernel, guestKernel: o.GuestKernel,
	}
	if o.LabPack == "" {
		return nil
	}
	p, err := pack.Read(o.LabPack)
	if err == nil {
		err = p.Unpack(ctx, o.Refresh, s.Progress.Note)
	}
	if err != nil {
		return fault.BadOptions.Of(err)
	}
	s.parts.archive.Pack = p
	s.parts.kernel, s.parts.guestKernel = p.Kernel(cmp.Or(o.Kernel, p.HostKernel)), p.Kernel(cmp.Or(o.GuestKernel, p.GuestKernel))
	if p.Program == "" {
		return nil
	}
	// The two sides of a lab's console speak a language that changes between builds.
	if p.Maker == self.Digest() {
		return self.Provide(s.Arch.Name, s.scratch.Dir, p.File(p.Program))
	}
	if _, err := self.For(ctx, s.Arch.Name, s.scratch.Dir); err != nil {
		return fmt.Errorf("%w\nthe build in %s serves only the kvmbench that made the pack (%s)", err, o.LabPack, p.Tool)
	}
	return nil
}

// Pack writes the lab that o asks for to a pack, with the given host kernels.
func Pack(ctx context.Context, o config.Options, kernels []string, output string) (pack.Manifest, error) {
	var err error
	hosts := make([]string, len(kernels))
	for i, spec := range kernels {
		one, unfit := config.Options{Kernel: spec}.Spelled()
		hosts[i], err = one.Kernel, cmp.Or(err, unfit)
	}
	o, unfit := o.Spelled()
	row, unknown := machine.FindLab(cmp.Or(o.Lab, runtime.GOARCH))
	if err := cmp.Or(err, unfit, unknown, atomicfile.Check(output, append(o.Files(), hosts...)...)); err != nil {
		return pack.Manifest{}, err
	}
	return lab.WritePack(ctx, lab.Config{Lab: row, Release: o.LabRelease, Refresh: o.Refresh, Note: progress.New(o.Progress).Note}, hosts, o.GuestKernel, output)
}
