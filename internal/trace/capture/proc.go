package capture

import (
	"errors"
	"fmt"
	"os/user"
	"slices"
	"strconv"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/kvmbench/kvmbench/internal/host"
)

// ErrNoProcess is the cause where there is nothing to trace.
var ErrNoProcess = errors.New("there is no process or thread")

// task is what /proc says of a thread.
type task struct {
	process, user int
	name          string
	alive         bool
	// foreign marks a thread of another pid namespace, of which /proc would mislead.
	foreign bool
}

// readTask returns nothing of a thread that has ended.
func readTask(thread int) task {
	proc, err := host.This.Proc().Proc(thread)
	if err != nil {
		return task{}
	}
	stat, statErr := proc.Stat()
	status, statusErr := proc.NewStatus()
	if statErr != nil || statusErr != nil {
		return task{}
	}
	return task{process: status.TGID, user: int(status.UIDs[0]), name: stat.Comm, alive: stat.State != "Z" && stat.State != "X"}
}

// idsOf takes a listing of /proc, which is empty if it failed.
func idsOf(procs procfs.Procs, _ error) (ids []int) {
	for _, proc := range procs {
		ids = append(ids, proc.PID)
	}
	slices.Sort(ids)
	return ids
}

// ThreadsOf lists the threads of a process.
func ThreadsOf(process int) []int { return idsOf(host.This.Proc().AllThreads(process)) }

// Exists reports whether an id is in use, even where /proc hides it.
func Exists(id int) bool { return !errors.Is(syscall.Kill(id, 0), syscall.ESRCH) }

// threadAlive reports whether a thread is running.
func threadAlive(thread int) bool { return readTask(thread).alive }

// processAlive reports whether any thread of a process is running.
func processAlive(process int) bool {
	return threadAlive(process) || slices.ContainsFunc(ThreadsOf(process), threadAlive)
}

// ProcessesOf lists the processes of a user, who is given by name or number.
func ProcessesOf(name string) ([]int, error) {
	id := name
	if found, err := user.Lookup(name); err == nil {
		id = found.Uid
	}
	uid, err := strconv.Atoi(id)
	if err != nil || uid < 0 {
		return nil, fmt.Errorf("there is no user %q; give a user's name or number", name)
	}
	processes := slices.DeleteFunc(idsOf(host.This.Proc().AllProcs()), func(process int) bool {
		t := readTask(process)
		return !t.alive || t.user != uid
	})
	if len(processes) == 0 {
		return nil, fmt.Errorf("user %s has no processes; check that the VM is running", name)
	}
	return processes, nil
}

// CheckAlive refuses an id that names no running process or thread.
func CheckAlive(ids ...int) error {
	for _, id := range ids {
		if !processAlive(id) {
			return noProcess(id)
		}
	}
	return nil
}

func noProcess(id int) error {
	return fmt.Errorf("%w %d; check that the VM is running", ErrNoProcess, id)
}

// threads lists the threads that exist now and are to be traced.
func (o *Options) threads() []int {
	threads := slices.Clone(o.Threads)
	for _, process := range o.Processes {
		threads = append(threads, ThreadsOf(process)...)
	}
	slices.Sort(threads)
	return slices.Compact(threads)
}

func (o *Options) wholeHost() bool { return len(o.Processes)+len(o.Threads) == 0 }
