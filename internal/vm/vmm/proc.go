package vmm

import (
	"slices"

	"github.com/prometheus/procfs"
)

// states returns the letter that gives the state of each of the process's threads.
func (p *Process) states() (states []string) {
	threads, _ := procfs.AllThreads(p.PID()) // One that has ended has none.
	for _, thread := range threads {
		stat, _ := thread.Stat()
		states = append(states, stat.State)
	}
	return states
}

// Stopped reports whether a signal has stopped the process.
func (p *Process) Stopped() bool { return slices.Contains(p.states(), "T") }

// Asleep reports whether none of the process's threads wants a CPU or a disk.
func (p *Process) Asleep() bool {
	return !slices.ContainsFunc(p.states(), func(state string) bool { return state != "S" })
}

// Threads returns the ids of the threads of the process and its descendants.
func (p *Process) Threads() (ids []int) {
	for _, pid := range p.family() {
		threads, _ := procfs.AllThreads(pid) // One that has ended has none.
		for _, thread := range threads {
			ids = append(ids, thread.PID)
		}
	}
	return ids
}

// family searches /proc only for a user's command, since nothing else has children that count.
func (p *Process) family() []int {
	if !p.held {
		return []int{p.PID()}
	}
	return Family(p.PID())
}

// Family returns a process and its descendants.
func Family(pid int) []int {
	children := map[int][]int{}
	all, _ := procfs.AllProcs() // Without /proc, no child can be found.
	for _, process := range all {
		if stat, err := process.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], process.PID)
		}
	}
	family := []int{pid}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
	}
	return family
}
