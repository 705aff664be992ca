package vmm

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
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

// LimitCPU has the kernel kill the process once it has used so many whole seconds. That
// works even while a favoured vCPU keeps kvmbench from running.
func (p *Process) LimitCPU(most time.Duration) {
	seconds := uint64(most.Seconds())
	_ = unix.Prlimit(p.PID(), unix.RLIMIT_CPU, &unix.Rlimit{Cur: seconds, Max: seconds}, nil) // It may have ended.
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

// Pin gives each vCPU one of the CPUs, in their order, and returns those that they run on.
//
// Where there are too few, it stops vCPUs preempting each other on wake-up.
// Their turns then follow the guest's own order, and so repeat between boots.
func Pin(vcpus []VCPU, cpus []int) (_ []int, err error) {
	for i, vcpu := range vcpus {
		if len(cpus) < len(vcpus) || len(cpus) == 1 {
			err = errors.Join(Confine(vcpu.Thread, cpus...), unix.SchedSetAttr(vcpu.Thread, &unix.SchedAttr{Policy: unix.SCHED_BATCH}, 0))
		} else {
			err = Confine(vcpu.Thread, cpus[i])
		}
		if err != nil {
			return nil, err
		}
	}
	return cpus[:min(len(cpus), len(vcpus))], nil
}

// Confine keeps a thread, or with 0 the calling one, on some CPUs. With none it does nothing.
func Confine(thread int, cpus ...int) error {
	if len(cpus) == 0 {
		return nil
	}
	return unix.SchedSetaffinityDynamic(thread, only(cpus...))
}

func only(members ...int) unix.CPUSetDynamic {
	set := unix.NewCPUSet(slices.Max(members) + 2) // set_mempolicy leaves out the last bit.
	for _, member := range members {
		set.Set(member)
	}
	return set
}

// Repeat calls step, with a count from 1, after each rest, until stop is called. It has a
// thread of its own, which preempts even a favoured vCPU where the privileges allow that.
func Repeat(rest time.Duration, step func(turn int) error) (stop func() error) {
	var stopped atomic.Bool
	ended, procs := make(chan error), runtime.GOMAXPROCS(runtime.GOMAXPROCS(0)+1) // It keeps one, since the runtime's other threads may not get to run.
	go func() {
		runtime.LockOSThread() // The thread ends with the goroutine.
		_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 2}, 0)
		var err error
		ended <- nil
		for turn, length := 1, unix.NsecToTimespec(int64(rest)); err == nil && !stopped.Load(); turn++ {
			_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&length)), 0, 0)
			err = step(turn)
		}
		ended <- err
	}()
	<-ended
	return func() error {
		stopped.Store(true)
		defer runtime.GOMAXPROCS(procs)
		return <-ended
	}
}

// Invalidate takes all of a memory file's pages from those who map it.
func Invalidate(f *os.File, size int) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_FALLOCATE, f.Fd(), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, uintptr(size), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// Visit runs on each of the CPUs, all at once, and keeps them busy for the given time.
// Even a visit of no length makes the kernel bring up to date the CPU time of the
// thread that was running there.
func Visit(cpus []int, length time.Duration) {
	var visits sync.WaitGroup
	end := time.Now().Add(length)
	for _, cpu := range cpus {
		visits.Go(func() {
			runtime.LockOSThread()
			before := unix.NewCPUSet(1 << 16)
			if unix.SchedGetaffinityDynamic(0, before) != nil || unix.SchedSetaffinityDynamic(0, only(cpu)) != nil {
				return
			}
			for time.Now().Before(end) {
			}
			if unix.SchedSetaffinityDynamic(0, before) == nil { // Otherwise the thread ends with the goroutine.
				runtime.UnlockOSThread()
			}
		})
	}
	visits.Wait()
}

// inherit gives the calling thread what the command's process must start with, until undo is called.
func inherit(c *Command) (undo func(), err error) {
	const noPolicy, preferred = 0, 1
	starting.Lock()
	undos := []func(){starting.Unlock}
	undo = func() {
		for _, undo := range slices.Backward(undos) {
			undo()
		}
	}
	// A policy that kvmbench was started with stays. A sandbox that refuses both calls leaves the kernel's own.
	var policy int32
	_, _, _ = unix.Syscall6(unix.SYS_GET_MEMPOLICY, uintptr(unsafe.Pointer(&policy)), 0, 0, 0, 0, 0)
	if c.Node != nil && policy == noPolicy && unix.SetMemPolicyDynamic(preferred, only(*c.Node)) == nil {
		undos = append(undos, func() { _ = unix.SetMemPolicy(noPolicy, &unix.CPUSet{}) }) // It worked a moment ago.
	}
	if before, _ := unix.PrctlRetInt(unix.PR_GET_THP_DISABLE, 0, 0, 0, 0); c.SmallPages && before == 0 {
		if err := unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0); err != nil {
			return undo, fmt.Errorf("cannot keep huge pages from the guest: %w", err)
		}
		undos = append(undos, func() { _ = unix.Prctl(unix.PR_SET_THP_DISABLE, 0, 0, 0, 0) }) // So did this.
	}
	return undo, nil
}

// starting keeps other starts out while a setting of the whole process is changed.
var starting sync.Mutex
