package host

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/kvmbench/kvmbench/internal/judge/tuning"
)

// Noise is something that makes boots differ, and what to do about it.
type Noise struct{ Source, Finding, Fix string }

// Noise returns the sources of noise that it sees.
func (h Host) Noise() []Noise {
	const cpus = "sys/devices/system/cpu/"
	var found []Noise
	var governors []string
	for _, path := range h.glob(cpus + "cpu[0-9]*/cpufreq/scaling_governor") {
		if name := h.Read(path); name != "performance" && !slices.Contains(governors, name) {
			governors = append(governors, name)
		}
	}
	if len(governors) > 0 {
		found = append(found, Noise{"governor", strings.Join(governors, " and ") + " changes the frequency with load", "cpupower frequency-set -g performance"})
	}
	if h.Read(cpus+"intel_pstate/no_turbo") == "0" {
		found = append(found, Noise{"turbo", "on, so the CPU's speed changes with its temperature", "echo 1 > /" + cpus + "intel_pstate/no_turbo"})
	} else if h.Read(cpus+"cpufreq/boost") == "1" {
		found = append(found, Noise{"turbo", "on, so the CPU's speed changes with its temperature", "echo 0 > /" + cpus + "cpufreq/boost"})
	}
	if h.Read(cpus+"smt/active") == "1" {
		found = append(found, Noise{"SMT", "a sibling thread shares each vCPU's core", "keep the host idle, or echo off > /" + cpus + "smt/control"})
	}
	if load, err := h.Proc().LoadAvg(); err == nil && load.Load1 >= 0.5 {
		found = append(found, Noise{"load", fmt.Sprintf("the load average is %.1f", load.Load1), "stop other work while measuring"})
	}
	if h.nested(h.cpuInfo()) {
		found = append(found, Noise{"nesting", "this host is a virtual machine, so every exit's time includes work of the hypervisor below it", "use bare metal, or the lab"})
	}
	if clock, slow := h.ClockSource(); slow {
		found = append(found, Noise{"clock", clock + " is too coarse or slow to time an exit", "find out from dmesg why the TSC is not used; tsc=reliable forces it"})
	}
	return found
}

// ClockSource names the kernel's clock source, and says if it is too coarse or slow to time an exit.
func (h Host) ClockSource() (name string, slow bool) {
	name = h.Read("sys/devices/system/clocksource/clocksource0/current_clocksource")
	return name, slices.Contains([]string{"jiffies", "refined-jiffies", "pit", "acpi_pm", "hpet"}, name)
}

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
	t, proc := turns{threads: map[int]procfs.ProcSchedstat{}}, h.Proc()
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
