package lab

import (
	"context"
	"os"

	"github.com/kvmbench/kvmbench/internal/vm/initramfs"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/internal/vm/profiler"
)

// frameProfile carries the notes of a [profiler.Recorder].
const frameProfile = "profile"

// profileArgs returns the arguments that attach the profiler to QEMU. On the wall
// clock there are none, since counting would slow what is measured.
func (c *Config) profileArgs(ctx context.Context, qemu []string, host *kernel.Kernel, files *initramfs.Archive) []string {
	if c.Profiler == nil || c.Wall {
		return nil
	}
	return c.Profiler.Attach(ctx, qemu, c.profiled(host, files))
}

func (c *Config) profiled(host *kernel.Kernel, files *initramfs.Archive) profiler.Lab {
	return profiler.Lab{Arch: c.Arch.Name, Kernel: host, Files: files, Scratch: c.Scratch}
}

// NewRecorder returns the inside's part of a [profiler.Profiler]. It returns nil, which
// records nothing, on a host that is not being profiled.
func NewRecorder() (*profiler.Recorder, error) {
	if os.Getenv(EmulatorVariable) == "" {
		return nil, nil
	}
	return profiler.NewRecorder(stream(frameProfile))
}
