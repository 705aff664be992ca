package lab

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/kvmbench/kvmbench/internal/vm/initramfs"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/internal/vm/profiler"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

// qemu is QEMU as the emulator, and not as the VMM inside the lab.
func qemu(ctx context.Context, c *Config) (emulator, error) {
	program, err := c.findQEMU(ctx)
	if err != nil {
		return emulator{}, err
	}
	version, err := vmm.Version(ctx, program...)
	return emulator{version, program, func(host *kernel.Kernel, files *initramfs.Archive, cmdline string, memory int) (vmm.Command, error) {
		argv := slices.Concat(program, []string{"-accel", "tcg"}, c.Args, vmm.Common, []string{"-m", fmt.Sprint(memory), "-kernel", host.Image, "-append", cmdline})
		if c.CPUs > 1 {
			argv = append(argv, "-smp", fmt.Sprint(c.CPUs))
		}
		plugin := c.profileArgs(ctx, program, host, files)
		if !c.Wall {
			argv = append(argv, "-icount", "shift=0,sleep=off", "-rtc", "base=2025-01-01,clock=vm")
		}
		initrd := filepath.Join(c.Scratch, "lab.cpio")
		// A socket takes only a few hundred of a serial port's bytes. If a note were held back, the profiler and the emulator would wait for each other.
		return vmm.Command{Argv: slices.Concat(argv, plugin, []string{"-initrd", initrd}), Pipe: c.HoldsBack}, files.WriteFileWithin(initrd, c.MaxInitrd)
	}}, err
}

// findQEMU returns the command that starts QEMU on this machine: the installed
// one, or else Debian's from the cache.
func (c *Config) findQEMU(ctx context.Context) ([]string, error) {
	if installed, found := vmm.Installed(c.Arch); found && !c.pinned() {
		c.Args = vmm.WithoutMissingBIOS(ctx, []string{installed}, c.Args)
		path, err := exec.LookPath(installed)
		return []string{path}, err
	}
	root, program, err := c.fetchEmulator(ctx, c.Arch.QEMUPackage, "busybox")
	if err != nil {
		return nil, err
	}
	modules, _ := filepath.Glob(filepath.Join(root, "usr/lib/*-linux-*/qemu"))
	argv := append([]string{"env", "QEMU_MODULE_DIR=" + cmp.Or(modules...)}, program...)
	for _, dir := range firmwareDirs(root) {
		argv = append(argv, "-L", dir)
	}
	return argv, nil
}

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
