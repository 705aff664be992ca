// Package harness boots workloads under QEMU and KVM, traces them, and returns
// a result. Where the host has no KVM that emits exits it uses the lab, an
// emulated Linux host with real KVM.
//
// A program that imports this package also serves as the init of the lab and
// of Linux guests, where it takes over before main runs. So a test binary needs
// no installed kvmbench.
package harness

import (
	"context"
	"io"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/measure"
	"github.com/kvmbench/kvmbench/result"
	"github.com/kvmbench/kvmbench/workloads"
)

// The kinds of error that [Run] returns, for [errors.Is]. When several workloads
// fail, one error can be of several kinds. An error of none of them is a fault of
// this machine, such as a full disk or a package that cannot be fetched.
var (
	// ErrBadOptions means that the options were refused before anything booted.
	ErrBadOptions error = fault.BadOptions
	// ErrNoKVM means that Native is set, and this host cannot measure.
	ErrNoKVM error = fault.NoKVM
	// ErrGuestFailed means that a workload's boot gave no sound measurement.
	ErrGuestFailed error = fault.GuestFailed
	// ErrGuestHung comes with ErrGuestFailed when the boot ran out of time.
	ErrGuestHung error = fault.GuestHung
	// ErrLabFailed means that the lab's host crashed, hung or could not be set up.
	ErrLabFailed error = fault.LabFailed
)

// Options say what to run and where. They are the flags of "kvmbench run", and
// the zero value runs the quick suite wherever it can.
type Options struct {
	// Workloads are names, or paths of YAML workload files.
	Workloads []string
	// WorkloadFiles define workloads that Workloads can name. When that is
	// empty, they all run.
	WorkloadFiles []string
	// Tests are built trees of kvm-unit-tests or of KVM's selftests, whose tests are workloads in the same way.
	Tests []string
	// Suite is "quick" or "full".
	Suite string
	// Boots defaults to 10 on the wall clock. On the instruction clock it defaults
	// to 1 for a workload that is known to repeat, and to 3 for the others.
	Boots int
	// Timeout limits each boot, on the host's clock.
	Timeout time.Duration

	// Native refuses to use the lab.
	Native bool
	// Lab asks for a lab by its name, such as amd64. "kvmbench doctor" lists them.
	Lab string
	// Kernel is the host's kernel: a Debian package, a .deb, a build tree or an
	// installed kernel. The lab boots it; a native run checks that it is running.
	Kernel string
	// GuestKernel is the kernel of Linux guests, named in the same ways.
	GuestKernel string
	// QEMU is the binary that runs the guests, and QEMUArgs go after our own.
	QEMU     string
	QEMUArgs []string
	// Refresh fetches Debian packages again although the cache has them.
	Refresh bool

	// LabPack is a file from "kvmbench lab pack", which gives every part of the lab.
	// Unless Native or LabRelease is set, it defaults to $KVMBENCH_LAB_PACK.
	LabPack string
	// LabRelease is the Debian release that the lab's parts come from, such as
	// trixie. Empty means this machine's own apt sources.
	LabRelease string
	// LabCPUs is how many CPUs the lab's host has. Zero means 1.
	LabCPUs int
	// Append is added to the lab host's kernel command line.
	Append string
	// ModuleParams are the lab host's, as MODULE.NAME=VALUE.
	ModuleParams []string
	// Clock is [result.ClockInstructions], the lab's default, or
	// [result.ClockWall], which can also be written "wall".
	Clock string
	// Setup is a shell script to run in the lab host before measuring.
	Setup string

	// Custom are workloads built in code, which Workloads can name. When that is
	// empty, they all run.
	Custom []workloads.Custom
	// Progress, if set, is told what is happening.
	Progress io.Writer
	// Console, if set, gets the consoles of the guests and of the lab host.
	Console io.Writer
	// Checkpoint, if set, is given the result so far after each boot. Workloads
	// that are not finished have their Error set.
	Checkpoint func(*result.Result)
}

// Run measures the workloads. One that fails does not stop the others. With an
// error it also returns a result if any boot finished, in which each workload
// that stopped short has its Error set.
func Run(ctx context.Context, o Options) (*result.Result, error) {
	return measure.Run(ctx, config.Options(o))
}
