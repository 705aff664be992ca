package host

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
)

// AllowedCPUs returns the online CPUs that this process may run on, in rising order.
func (h Host) AllowedCPUs() (cpus []int) {
	self, err := h.proc().Self()
	if err != nil {
		return nil
	}
	status, _ := self.NewStatus() // Without it there are none.
	online, _ := h.proc().Stat()
	for _, cpu := range status.CpusAllowedList {
		if _, on := online.CPU[int64(cpu)]; on {
			cpus = append(cpus, int(cpu))
		}
	}
	return cpus
}

// Placement is where a VM should run.
type Placement struct {
	// CPUs are all that may be used, the best for a vCPU first.
	CPUs []int
	// Node is the NUMA node of the first, or -1 if the host has only one.
	Node int
}

// Placement prefers the highest CPUs, since interrupts and daemons favour the lowest.
// It keeps to their node, and takes one thread of each core before any second one.
func (h Host) Placement() Placement {
	p := Placement{CPUs: h.AllowedCPUs(), Node: -1}
	if len(p.CPUs) == 0 {
		return p
	}
	slices.Reverse(p.CPUs)
	nodes := h.glob("sys/devices/system/node/node[0-9]*")
	nodeOf := map[int]int{}
	for _, path := range h.glob("sys/devices/system/node/node[0-9]*/cpu[0-9]*") {
		var node, cpu int
		_, _ = fmt.Sscanf(filepath.Base(filepath.Dir(path))+" "+filepath.Base(path), "node%d cpu%d", &node, &cpu) // The pattern has matched.
		nodeOf[cpu] = node
	}
	if len(nodes) > 1 {
		p.Node = nodeOf[p.CPUs[0]]
	}
	rank, threads := map[int]int{}, map[string]int{}
	for _, cpu := range p.CPUs {
		core := cmp.Or(h.Read(fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu)), fmt.Sprint(cpu))
		rank[cpu] = threads[core]
		threads[core]++
		if nodeOf[cpu] != nodeOf[p.CPUs[0]] {
			rank[cpu] += len(p.CPUs)
		}
	}
	slices.SortStableFunc(p.CPUs, func(a, b int) int { return rank[a] - rank[b] })
	return p
}
