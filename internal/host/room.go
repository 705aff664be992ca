package host

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Room is what this process may still use of the machine.
type Room struct {
	// CPUs is its control groups' quota, and Memory is in bytes. No limit is +Inf.
	CPUs, Memory float64
}

// Room reads the free memory, and the limits of this process's control groups.
func (h Host) Room() Room {
	room := Room{CPUs: math.Inf(1), Memory: math.Inf(1)}
	if info, err := h.Proc().Meminfo(); err == nil && info.MemAvailableBytes != nil {
		room.Memory = float64(*info.MemAvailableBytes)
	}
	for _, dir := range h.controlGroups("memory") {
		// The kernel drops cached files before it refuses memory.
		cached := h.statistic(dir+"/memory.stat", "active_file") + h.statistic(dir+"/memory.stat", "inactive_file")
		for limit, used := range map[string]string{"max": "current", "high": "current", "limit_in_bytes": "usage_in_bytes"} {
			if most := h.number(dir + "/memory." + limit); most > 0 {
				room.Memory = min(room.Memory, max(0, most-max(0, h.number(dir+"/memory."+used)-cached)))
			}
		}
	}
	for _, dir := range h.controlGroups("cpu") {
		quota, period, _ := strings.Cut(h.Read(dir+"/cpu.max"), " ")
		for _, share := range []float64{parse(quota) / parse(period), h.number(dir+"/cpu.cfs_quota_us") / h.number(dir+"/cpu.cfs_period_us")} {
			if share > 0 {
				room.CPUs = min(room.CPUs, share)
			}
		}
	}
	return room
}

// controlGroups returns the folders of this process's groups for a controller, in
// either version of the hierarchy, and of those above them. A container sees only
// the last, under which its own group is mounted.
func (h Host) controlGroups(controller string) (dirs []string) {
	self, err := h.Proc().Self()
	if err != nil {
		return nil
	}
	groups, _ := self.Cgroups() // A kernel without them sets no limits.
	for _, group := range groups {
		root := "sys/fs/cgroup"
		if slices.Contains(group.Controllers, controller) {
			root += "/" + controller
		} else if group.HierarchyID != 0 {
			continue
		}
		for dir := path.Join("/", group.Path); dir != "/"; dir = path.Dir(dir) {
			dirs = append(dirs, root+dir)
		}
		dirs = append(dirs, root)
	}
	return dirs
}

// AllowedCPUs returns the online CPUs that this process may run on, in rising order.
func (h Host) AllowedCPUs() (cpus []int) {
	self, err := h.Proc().Self()
	if err != nil {
		return nil
	}
	status, _ := self.NewStatus() // Without it there are none.
	online, _ := h.Proc().Stat()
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
