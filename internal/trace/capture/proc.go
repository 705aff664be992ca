package capture

import (
	"errors"
	"fmt"
	"maps"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/result"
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

// maxName is the most bytes of a VM's name that are kept. libvirt's are shorter.
const maxName = 256

// guestName returns the name that a QEMU command line gives its VM, or "". It is
// "-name NAME" or "-name guest=NAME", among other options. The last one counts.
func guestName(argv []string) (name string) {
	for i, arg := range argv[:max(0, len(argv)-1)] {
		if arg != "-name" && arg != "--name" {
			continue
		}
		// A comma within a value is doubled. No argument holds a NUL.
		for n, option := range strings.Split(strings.ReplaceAll(argv[i+1], ",,", "\x00"), ",") {
			if value, keyed := strings.CutPrefix(option, "guest="); keyed || n == 0 && !strings.Contains(option, "=") {
				name = strings.ReplaceAll(value, "\x00", ",")
			}
		}
	}
	return strings.ToValidUTF8(name[:min(len(name), maxName)], "\uFFFD")
}

// ProcessesNamed lists the processes of the running VMs that have the given names.
func ProcessesNamed(names []string) (processes []int, err error) {
	running := map[string][]int{}
	all, _ := host.This.Proc().AllProcs() // Without /proc no VM has a name.
	for _, proc := range all {
		argv, _ := proc.CmdLine() // It may have ended.
		// Other programs have a -name too, and sudo repeats QEMU's.
		if name := guestName(argv); name != "" && (strings.Contains(filepath.Base(argv[0]), "qemu") || filepath.Base(argv[0]) == "kvm" || hasVCPUs(proc)) {
			running[name] = append(running[name], proc.PID)
		}
	}
	for _, name := range names {
		switch {
		case len(running) == 0:
			return nil, fmt.Errorf("no running VM is named %q, or has any name; start QEMU with -name, or select by process id with -p", name)
		case running[name] == nil:
			return nil, fmt.Errorf("no running VM is named %q; there are %q", name, slices.Sorted(maps.Keys(running)))
		}
		processes = append(processes, running[name]...)
	}
	return processes, nil
}

func hasVCPUs(proc procfs.Proc) bool {
	mappings, _ := proc.ProcMaps() // Another user's cannot be read.
	return slices.ContainsFunc(mappings, func(m *procfs.ProcMap) bool { return strings.HasPrefix(m.Pathname, "anon_inode:kvm-vcpu") })
}

// learnName looks up the name of a process that has a new thread.
func (s *Session) learnName(process int) {
	if len(s.names) >= maxTasks {
		clear(s.names)
	}
	if proc, err := host.This.Proc().Proc(process); err == nil {
		if argv, _ := proc.CmdLine(); len(argv) > 0 { // A process that has ended keeps the name that it had.
			s.names[process] = guestName(argv)
		}
	}
}

// takeNames returns the names of the VMs that have rows, and forgets those of VMs
// that have neither rows nor a process.
func (s *Session) takeNames(rows []result.Row) (names map[int]string) {
	names = map[int]string{}
	for _, row := range rows {
		if name := s.names[row.VM]; name != "" {
			names[row.VM] = name
		}
	}
	maps.DeleteFunc(s.names, func(process int, _ string) bool { return names[process] == "" && !processAlive(process) })
	return names
}
