package lab

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"runtime"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/vm/initramfs"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/internal/vm/parts/pack"
)

// WritePack writes every part of c's lab to one file. It finds them as [Run] does,
// and keeps what it is given. The first of the kernels is the host's.
func WritePack(ctx context.Context, c Config, kernels []string, guestKernel, output string) (pack.Manifest, error) {
	scratch, err := workdir.NewScratch()
	if err != nil {
		return pack.Manifest{}, err
	}
	defer scratch.Remove()
	b := pack.NewBuilder(c.Name)
	c.Pack, c.Scratch = b, scratch.Dir
	if len(kernels) == 0 {
		kernels = []string{""}
	}
	packed := map[string]string{}
	for i, spec := range append(kernels[:len(kernels):len(kernels)], guestKernel) {
		name, err := c.packKernel(ctx, b, packed, spec, i < len(kernels))
		if err != nil {
			return pack.Manifest{}, err
		}
		if i == 0 {
			b.HostKernel = name
		}
		b.GuestKernel = name
	}
	if _, err := c.findEmulator(ctx); err != nil {
		return pack.Manifest{}, err
	}
	if err := c.packQEMU(ctx, initramfs.New()); err != nil {
		return pack.Manifest{}, err
	}
	if c.Arch.Name != runtime.GOARCH {
		program, err := self.For(ctx, c.Arch.Name, c.Scratch)
		if err != nil {
			return pack.Manifest{}, err
		}
		b.Program, b.Maker = "kvmbench-"+c.Arch.Name, self.Digest()
		b.AddFile(b.Program, program)
	}
	return b.Manifest, atomicfile.Write(output, func(w io.Writer) error { return b.Write(ctx, w) })
}

// packKernel adds a kernel and returns its name in the pack: that of its package, or
// else its release. Packed maps the specs that were added to their names.
func (c *Config) packKernel(ctx context.Context, b *pack.Builder, packed map[string]string, spec string, host bool) (string, error) {
	if spec == "" {
		spec = c.Arch.KernelPackage // Naming it keeps the running kernel from standing in.
	}
	archive := c.archive(c.Arch)
	archive.Pack, archive.Refresh = nil, c.Refresh && packed[spec] == ""
	k, err := kernel.Find(ctx, spec, c.Arch, archive)
	if err == nil && host {
		err = c.fit(k, spec)
	}
	if err != nil || packed[spec] != "" {
		return packed[spec], err
	}
	name := spec
	if path.IsAbs(spec) {
		name = cmp.Or(k.Release, "unnamed")
	}
	if b.Kernels[name] != "" {
		return "", fmt.Errorf("two kernels would both be named %s in the pack; build them with different LOCALVERSIONs, or pack them apart", name)
	}
	dir := fmt.Sprint("kernels/", len(packed))
	files, image := k.Layout()
	for member, source := range files {
		b.AddFile(path.Join(dir, member), source)
	}
	b.Kernels[name], packed[spec] = path.Join(dir, image), name
	return name, nil
}
