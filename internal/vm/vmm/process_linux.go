package vmm

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/internal/host"
)

func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// CPUTime returns the CPU time that the process and its descendants have used.
func (p *Process) CPUTime() time.Duration {
	select {
	case <-p.exited:
		return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
	default:
	}
	var total time.Duration
	for _, pid := range p.family() {
		const schedulerClock = 2 // with the id of a process, as clock_getcpuclockid makes it
		var used unix.Timespec
		if unix.ClockGettime(int32(^pid<<3|schedulerClock), &used) == nil {
			total += time.Duration(used.Nano())
		}
	}
	return total
}

// Favour makes the vCPUs real-time threads, which nothing else interrupts until
// they halt. Their guest must not be waiting for the host by spinning.
func Favour(vcpus []VCPU) error {
	for _, vcpu := range vcpus {
		if err := unix.SchedSetAttr(vcpu.Thread, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1}, 0); err != nil {
			return fmt.Errorf("cannot raise a vCPU's priority: %w", err)
		}
	}
	return nil
}

// StandBack stops this process's threads from preempting others when they wake,
// until the function that it returns is called.
func StandBack() (undo func()) {
	set := func(policy uint32) {
		threads, _ := os.ReadDir("/proc/self/task")
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name())
			_ = unix.SchedSetAttr(id, &unix.SchedAttr{Policy: policy}, 0) // The thread may have ended.
		}
	}
	set(unix.SCHED_BATCH)
	return func() { set(unix.SCHED_NORMAL) }
}

// Pin gives each vCPU a host CPU of its own, from the highest down, since
// interrupts and daemons favour the lowest. It returns the CPUs that they run on.
//
// Where there are too few, it stops vCPUs preempting each other on wake-up.
// Their turns then follow the guest's own order, and so repeat between boots.
func Pin(vcpus []VCPU) (cpus []int, err error) {
	cpus = host.This.AllowedCPUs()
	slices.Reverse(cpus)
	for i, vcpu := range vcpus {
		if len(cpus) < len(vcpus) || len(cpus) == 1 {
			err = unix.SchedSetAttr(vcpu.Thread, &unix.SchedAttr{Policy: unix.SCHED_BATCH}, 0)
		} else {
			var one unix.CPUSet
			one.Set(cpus[i])
			err = unix.SchedSetaffinity(vcpu.Thread, &one)
		}
		if err != nil {
			return nil, err
		}
	}
	return cpus[:min(len(cpus), len(vcpus))], nil
}
