// Package lab runs a command in an emulated Linux host that has real KVM.
//
// The host boots from an initramfs holding kvmbench, QEMU, BusyBox and the
// caller's files. It talks to the outside only through its console, so any
// kernel with a serial port can serve.
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/vm/initramfs"
	"github.com/kvmbench/kvmbench/internal/vm/parts/debian"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/internal/vm/profiler"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

// Config describes a lab host and what to run in it.
type Config struct {
	machine.Lab
	// Kernel is the host's kernel, as [kernel.Find] takes it.
	Kernel string
	// Append is added to the kernel's command line.
	Append string
	// ModuleParams are MODULE.NAME=VALUE.
	ModuleParams []string
	// GuestModules are those that the guests need the host to load.
	GuestModules []string
	// Wall uses the wall clock, and not one nanosecond for each instruction.
	Wall bool
	// CPUs is how many the host has. Zero means 1.
	CPUs int
	// Setup is the path of a shell script to run before Command.
	Setup string
	// QEMU is a binary to carry in at its own path, in place of Debian's.
	QEMU string
	// Program is the kvmbench to carry in. Empty means the running program.
	Program string
	// Tools maps a Debian package to the programs to take from it.
	Tools map[string][]string
	// Files are carried in at their own absolute paths, programs with their
	// libraries.
	Files []string
	// GuestMemory is the most MiB that the guests use at once.
	GuestMemory int
	// Release and Pack say where the parts come from, as in [debian.Archive].
	Release string
	Pack    debian.Pack
	// Digests, if set, is given the digest of each part before the host boots.
	Digests func(map[string]string)
	// Profiler, if set, is attached to an emulator that can have one.
	Profiler *profiler.Profiler
	// Refresh fetches Debian's packages again.
	Refresh bool
	// Scratch is a folder for the host's initramfs.
	Scratch string

	// Command runs as root in /tmp. Command[0] need not be on the PATH if it is
	// a role of the program.
	Command        []string
	Stdout, Stderr io.Writer
	// Console, if set, gets the host kernel's console.
	Console io.Writer
	// Note is told of slow steps, such as fetching packages.
	Note func(string)
	// Started, if set, is given each emulator as it starts.
	Started func(*vmm.Process)
	// Silence is how long the host may run and report nothing. Zero means 20 minutes.
	Silence time.Duration
}

// ErrUnfit means that a kernel was built without an option that the lab needs.
var ErrUnfit = errors.New("cannot be a lab host")

// ErrOldEmulator is the kind of error of a lab that needs a later emulator than can be had.
const ErrOldEmulator fault.Kind = "the emulator is too old"

// StatusError is a command's exit status other than 0.
type StatusError int

func (s StatusError) Error() string {
	return fmt.Sprintf("the command in the lab ended with exit status %d", int(s))
}

// maxPayload leaves the initramfs below where firmware can load it.
const maxPayload = 1 << 30

// memory returns the host's MiB. Its kernel unpacks the initramfs into at most half of them.
func (c *Config) memory(payload int64) int {
	return 1024 + max(1024, c.GuestMemory) + 3*int(payload>>28)<<8
}

// Footprint returns the most bytes of this machine's memory that the lab takes. Besides
// the host's own, those are the emulator's translated code and the files on their way in.
func (c *Config) Footprint() int64 {
	var payload int64
	for _, path := range slices.Compact(slices.Sorted(slices.Values(c.Files))) {
		if info, err := os.Stat(path); err == nil {
			payload += info.Size()
		}
	}
	return int64(c.memory(payload)+512)<<20 + payload
}

// commonOptions are the kernel options that any lab host needs.
var commonOptions = []string{"KVM", "BLK_DEV_INITRD", "DEVTMPFS", "PROC_FS", "SYSFS", "BINFMT_ELF", "BINFMT_SCRIPT",
	"EVENT_TRACING", "FUTEX", "EPOLL", "EVENTFD", "SIGNALFD", "UNIX", "SHMEM", "MEMFD_CREATE", "FILE_LOCKING", "POSIX_TIMERS", "HIGH_RES_TIMERS"}

// emulator is a program that plays a lab's host.
type emulator struct {
	version string
	// program is the start of each command that runs it.
	program []string
	// command returns what boots the host with its console on standard output,
	// on the instruction clock unless Config.Wall is set. Memory is in MiB.
	command func(host *kernel.Kernel, files *initramfs.Archive, cmdline string, memory int) (vmm.Command, error)
}

// emulators finds or fetches the emulator that a lab's row names.
var emulators = map[string]func(context.Context, *Config) (emulator, error){"qemu": qemu, "bochs": bochsEmulator}

// need is a version of the emulator that something asks for, and the first release of Debian that has it.
type need struct {
	by, version, release string
}

func (c *Config) need() need {
	switch {
	case c.Recent:
		return need{"the " + c.Name + " lab", "10.0", "trixie"}
	case c.CPUs > 1 && !c.Wall: // Older ones let a CPU that spins for another keep its turn.
		return need{"a lab with several CPUs", "10.0", "trixie"}
	case c.Emulator == "bochs" && slices.ContainsFunc(c.ModuleParams, asksForAPICv.MatchString):
		return need{"APICv", "3.1", "forky"}
	}
	return need{}
}

var (
	asksForAPICv  = regexp.MustCompile(`^kvm[-_]intel\.enable[-_]apicv=[1Yy]`)
	versionNumber = regexp.MustCompile(`(\d+)\.(\d+)`)
)

// numberOf returns the first version in a text, as in 702 for 7.2, or 0.
func numberOf(text string) int {
	var major, minor int
	_, _ = fmt.Sscanf(versionNumber.FindString(text), "%d.%d", &major, &minor) // Both stay 0.
	return 100*major + minor
}

// findEmulator takes the emulator from a later release than the other parts if it has
// to, unless the user has chosen where all of them come from.
func (c *Config) findEmulator(ctx context.Context) (emulator, error) {
	e, err := emulators[c.Emulator](ctx, c)
	need := c.need()
	if err != nil || numberOf(e.version) >= numberOf(need.version) {
		return e, err
	}
	if c.pinned() {
		return e, ErrOldEmulator.Of(fault.BadOptions.Of(fmt.Errorf("%s needs version %s of the lab's emulator, and this is %s; use --lab-release %s, or a pack of that", need.by, need.version, e.version, need.release)))
	}
	later := *c
	later.Release = need.release
	e, err = emulators[c.Emulator](ctx, &later)
	return e, ErrOldEmulator.Of(err)
}

// Run boots the host, runs the command, and returns when it has ended.
func Run(ctx context.Context, c Config) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	host, err := kernel.Find(ctx, c.Kernel, c.Arch, c.archive(c.Arch))
	if err != nil {
		return err
	}
	if err := c.fit(host, cmp.Or(c.Kernel, c.Arch.KernelPackage)); err != nil {
		return err
	}
	emulator, err := c.findEmulator(ctx)
	if err != nil {
		return err
	}
	files, err := c.gather(ctx, host, emulator)
	if err != nil {
		return err
	}
	if files.Size() > maxPayload {
		return fmt.Errorf("the lab would have to carry %d MiB of files, and its limit is %d; use smaller images, or run natively", files.Size()>>20, maxPayload>>20)
	}
	// With random addresses, a page fault would search a different depth for QEMU's mapping in each boot.
	cmdline := []string{"console=" + c.Arch.Console, "quiet", "panic=-1", "oops=panic", "nokaslr", "norandmaps", "cryptomgr.notests", "rdinit=" + string(initRole)}
	if !c.Wall {
		cmdline = append(cmdline, strings.Fields(c.CountedCmdline)...)
	} else if c.CPUs > 1 {
		cmdline = append(cmdline, strings.Fields(c.SeveralCmdline)...)
	}
	cmdline = slices.Concat(cmdline, c.ModuleParams, strings.Fields(c.Append))
	command, err := emulator.command(host, files, strings.Join(cmdline, " "), c.memory(files.Size()))
	if err != nil {
		return err
	}
	return fault.LabFailed.Of(c.supervise(ctx, command))
}

// fit refuses a kernel that cannot be the host.
func (c *Config) fit(host *kernel.Kernel, name string) error {
	options := slices.Concat(commonOptions, c.KernelOptions)
	if c.CPUs > 1 {
		options = append(options, "SMP")
	}
	if lacking := host.Lacks(options); len(lacking) > 0 {
		return fmt.Errorf("the kernel %s %w: it lacks %s; enable that and build it again (\"kvmbench bisect --print-config\" gives a configuration that works)",
			name, ErrUnfit, strings.Join(lacking, ", "))
	}
	return nil
}

func (c *Config) archive(arch machine.Arch) debian.Archive {
	return debian.Archive{Arch: arch.Debian, Release: c.Release, Pack: c.Pack, Refresh: c.Refresh, Note: c.Note}
}
