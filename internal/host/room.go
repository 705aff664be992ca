package host

import (
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// Room is what this process may still use of the machine.
type Room struct {
	// CPUs is its control groups' quota, and Memory is in bytes. No limit is +Inf.
	CPUs, Memory float64
}

// Room reads the free memory, and the limits of this process's control groups.
func (h Host) Room() Room {
	room := Room{CPUs: math.Inf(1), Memory: math.Inf(1)}
	if info, err := h.proc().Meminfo(); err == nil && info.MemAvailableBytes != nil {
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

// proc returns the machine's /proc. Where there is none, each read of it fails.
func (h Host) proc() procfs.FS {
	fs, _ := procfs.NewFS(h.Path("proc"))
	return fs
}

// controlGroups returns the folders of this process's groups for a controller, in
// either version of the hierarchy, and of those above them. A container sees only
// the last, under which its own group is mounted.
func (h Host) controlGroups(controller string) (dirs []string) {
	self, err := h.proc().Self()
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

// number returns the one that a file holds, or 0.
func (h Host) number(path string) float64 { return parse(h.Read(path)) }

// statistic returns the number in a file's line of "NAME NUMBER", or 0.
func (h Host) statistic(path, name string) float64 {
	_, rest, _ := strings.Cut("\n"+h.Read(path), "\n"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	return parse(text)
}

func parse(text string) float64 {
	n, _ := strconv.ParseFloat(text, 64) // "max" and a missing file both mean no limit.
	return n
}
