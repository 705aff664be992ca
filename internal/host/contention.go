package host

import (
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/kvmbench/kvmbench/internal/judge/tuning"
)

// idleTick is the step in which the kernel gives a CPU's idle time.
const idleTick = 10 * time.Millisecond

// Contention says how some threads fared against the machine's other work.
type Contention struct {
	Elapsed time.Duration
	// Ran is the threads' time on a CPU, and Waited the time for which they were
	// runnable and had none.
	Ran, Waited time.Duration
	// Taken is the time for which other programs had their CPUs, or a quota withheld them.
	Taken time.Duration
}

// Disturbed reports whether other work kept the threads waiting too long. Waits for
// a wake-up, or for each other, are part of what is measured and take nothing.
func (c Contention) Disturbed() bool {
	return c.Waited.Seconds() > tuning.Busy*(c.Ran+c.Waited).Seconds() && c.Taken.Seconds() > tuning.Busy*c.Elapsed.Seconds()
}

// Contenders are the threads that a measurement needs to run.
type Contenders struct {
	// Threads returns their ids, and CPUs are where they can run.
	Threads func() []int
	CPUs    []int
	// Used returns the CPU time of their processes.
	Used func() time.Duration
}

// Watch begins to measure the threads' contention. The function that it returns
// gives what there has been since.
func (h Host) Watch(c Contenders) func() Contention {
	before := h.readTurns(c)
	return func() Contention {
		now := h.readTurns(c)
		since := Contention{Elapsed: now.at.Sub(before.at)}
		for id, thread := range now.threads {
			since.Ran += time.Duration(thread.RunningNanoseconds - before.threads[id].RunningNanoseconds)
			since.Waited += time.Duration(thread.WaitingNanoseconds - before.threads[id].WaitingNanoseconds)
		}
		busy := time.Duration(len(c.CPUs))*(since.Elapsed-idleTick) - (now.idle - before.idle)
		since.Taken = max(0, busy-(now.ours-before.ours)) + now.throttled - before.throttled
		return since
	}
}

// turns is the scheduler's account at one moment.
type turns struct {
	at      time.Time
	threads map[int]procfs.ProcSchedstat
	// idle is that of the CPUs, and ours the CPU time of the contenders and kvmbench.
	idle, ours, throttled time.Duration
}

func (h Host) readTurns(c Contenders) turns {
	t, proc := turns{threads: map[int]procfs.ProcSchedstat{}}, h.proc()
	for _, id := range c.Threads() {
		if thread, err := proc.Proc(id); err == nil {
			if stat, err := thread.Schedstat(); err == nil {
				t.threads[id] = stat
			}
		}
	}
	for _, dir := range h.controlGroups("cpu") {
		t.throttled += time.Duration(1e3*h.statistic(dir+"/cpu.stat", "throttled_usec") + h.statistic(dir+"/cpu.stat", "throttled_time"))
	}
	var own syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &own) // It cannot fail.
	t.ours = c.Used() + time.Duration(own.Utime.Nano()+own.Stime.Nano())
	all, _ := proc.Stat() // Without it, the CPUs count as busy and the wait alone decides.
	t.at = time.Now()
	for _, cpu := range c.CPUs {
		t.idle += time.Duration((all.CPU[int64(cpu)].Idle + all.CPU[int64(cpu)].Iowait) * 1e9)
	}
	return t
}
