package capture

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/tracefs"
	"github.com/kvmbench/kvmbench/result"
)

// Statistics reads KVM's own counters from its folder in debugfs. The nil value reads none.
type Statistics struct {
	folder    fs.FS
	processes []int
	// last has each count as it was last read, by its path.
	last map[string]uint64
}

var kvmFolder = sync.OnceValues(tracefs.OpenKVM)

// OpenStatistics starts counting from now, for the options' processes or else for all VMs.
func OpenStatistics(o *Options) (*Statistics, error) {
	if len(o.VCPUs) > 0 || o.Perf {
		return nil, errors.New("KVM's statistics are of whole VMs, and perf has none, so --vcpu and --perf leave them out")
	}
	folder, err := kvmFolder()
	if err != nil {
		return nil, err
	}
	s := &Statistics{folder: folder.FS(), processes: o.Processes}
	s.Take()
	return s, nil
}

// Take returns a row for each VM and counter: its growth since the last call, or its present level.
func (s *Statistics) Take() (rows []result.Row) {
	if s == nil {
		return nil
	}
	entries, _ := fs.ReadDir(s.folder, ".") // The module may have been unloaded.
	// A VM's folder also has dumps whose reading stalls it. The top has only the statistics' names.
	names := slices.DeleteFunc(slices.Clone(entries), func(e fs.DirEntry) bool { return e.IsDir() || strings.HasSuffix(e.Name(), "_hist") })
	now := map[string]uint64{}
	for _, vm := range entries {
		id, _, _ := strings.Cut(vm.Name(), "-")
		process, err := strconv.Atoi(id)
		if err != nil || !vm.IsDir() || len(s.processes) > 0 && !slices.Contains(s.processes, process) {
			continue
		}
		for _, file := range names {
			name, path := file.Name(), vm.Name()+"/"+file.Name()
			text, _ := fs.ReadFile(s.folder, path) // A VM can end at any time.
			value, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 63)
			if err != nil {
				continue
			}
			now[path] = value
			if !arch.IsLevel(name) && value >= s.last[path] { // Anyone may have cleared it.
				value -= s.last[path]
			}
			rows = append(rows, result.Row{
				Key: result.Key{Event: result.Counter, Reason: name}, Label: arch.CounterLabel(name), VM: process, VCPU: -1,
				Time: result.Distribution{Count: value}, Lacks: "time",
			})
		}
	}
	s.last = now
	return rows
}

// Kept returns what is stored of the counters of the given VMs, or none unless all
// are still there. A zero is kept only where a rise from it would be judged.
func (s *Statistics) Kept(processes []int) []result.Row {
	if s == nil || len(processes) == 0 {
		return nil
	}
	s.processes = processes
	rows := s.Take()
	for _, process := range processes {
		if !slices.ContainsFunc(rows, func(row result.Row) bool { return row.VM == process }) {
			return nil
		}
	}
	return slices.DeleteFunc(rows, func(row result.Row) bool { return row.Time.Count == 0 && !arch.IsCost(row.Reason) })
}

// VMsOf lists the processes that have exits.
func VMsOf(rows []result.Row) (processes []int) {
	for i := range rows {
		if rows[i].IsExit() && !slices.Contains(processes, rows[i].VM) {
			processes = append(processes, rows[i].VM)
		}
	}
	return processes
}
