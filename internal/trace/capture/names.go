package capture

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/result"
)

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
