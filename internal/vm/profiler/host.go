package profiler

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/vm/initramfs"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/internal/vm/profiler/symbols"
)

// Lab is what the profiler needs to know of a lab.
type Lab struct {
	// Arch is Go's name for its architecture.
	Arch   string
	Kernel *kernel.Kernel
	// Files are its root file system. They are first read when it is running.
	Files *initramfs.Archive
	// Scratch is a folder for the plug-in.
	Scratch string
}

// host is the code of a lab's host.
type host struct {
	Lab
	set *instruction.Set
	// kallsyms is empty until the lab sends it, unless the cache has it.
	kallsyms string
	remember func(kallsyms string)
	kernel   *symbols.Kernel
	programs map[string]*symbols.Object
	// Code that belongs to no file of the host.
	guest, stray *symbols.Function
}

// newHost looks for the kernel's symbols in the cache, since the lab takes seconds
// to send them. They depend only on the image, as the lab does not move its kernel.
func newHost(ctx context.Context, lab Lab, set *instruction.Set) *host {
	h := &host{Lab: lab, set: set, programs: map[string]*symbols.Object{}, remember: func(string) {}}
	h.guest, h.stray = symbols.NewObject("guest").Function(instruction.Guest), symbols.NewObject("other").Function("[other programs]")
	digest, err := kernel.Digest(lab.Kernel.Image)
	if err != nil {
		return h
	}
	const file = "kallsyms"
	entry := filepath.Join("symbols", digest)
	if dir, err := workdir.Cached(ctx, entry, false, func(string) error { return os.ErrNotExist }); err == nil {
		known, _ := os.ReadFile(filepath.Join(dir, file)) // If that fails, the lab sends them.
		h.kallsyms = string(known)
	}
	h.remember = func(kallsyms string) {
		// With a cache that cannot be written, the next lab sends them again.
		_, _ = workdir.Cached(ctx, entry, false, func(dir string) error { return os.WriteFile(filepath.Join(dir, file), []byte(kallsyms), 0o644) })
	}
	return h
}

func (h *host) learn(n *hostNote) error {
	if n.Kallsyms != "" {
		h.kallsyms = n.Kallsyms
		h.remember(n.Kallsyms)
	}
	k, err := symbols.NewKernel(h.kallsyms, symbols.BuildID(n.Notes), symbols.DebugFiles(h.Kernel.Image, h.Kernel.Release)...)
	if err != nil {
		return err
	}
	for name, addresses := range n.Modules {
		// A module that the set-up script brought stays unnamed.
		if data := kernel.ModuleIn(h.Files, name); data != nil {
			if err := k.AddModule(name, data, addresses); err != nil {
				return fmt.Errorf("cannot read the symbols of the module %s: %w", name, err)
			}
		}
	}
	h.kernel = k
	return nil
}

// space is the host's code during one recording.
type space struct {
	*host
	programs []mapping
}

// find returns the code at an address. Processes may map different files at one
// address, so the code's bytes decide among them.
func (s *space) find(address uint64, code []byte) symbols.Spot {
	if address >= 1<<63 {
		return s.kernel.Find(address)
	}
	spot := symbols.Spot{Function: s.stray}
	for _, m := range s.programs {
		if address < m.Start || address >= m.End {
			continue
		}
		candidate, same := s.program(m.Path).AtOffset(address-m.Start+m.Offset, code)
		if same {
			return candidate
		}
		// A pseudo-file such as [vdso] has no bytes to compare.
		if strings.HasPrefix(m.Path, "[") {
			spot = candidate
		}
	}
	return spot
}

// sees reports whether the functions of a class could be found, in the kernel and in a QEMU that ran.
func (h *host) sees(class instruction.Class, ran map[string]bool) bool {
	for _, program := range h.programs {
		if class.InQEMU != nil && instruction.IsQEMU(program.Name) && ran[program.Name] && !program.Has(class.InQEMU) {
			return false
		}
	}
	return h.set.Sees(class, h.kernel.Has)
}

func (h *host) program(path string) *symbols.Object {
	if h.programs[path] == nil {
		h.programs[path] = symbols.NewProgram(strings.Trim(filepath.Base(path), "[]"), h.Files.Source(path))
	}
	return h.programs[path]
}
