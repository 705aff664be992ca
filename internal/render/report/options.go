package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/result"
)

// Events lists the kinds of row in the order that they are shown.
var Events = []string{result.VMExit, result.HCall, result.MMIO, result.IOPort, result.MSR, result.Nested, result.Counter}

// Kinds are the Events, and then those of the figures that a boot has once.
var Kinds = append(slices.Clip(Events), "guest", "host", result.Costly)

const (
	byVM   = "vm"
	byVCPU = "vcpu"
)

// Options chooses what a report shows. The zero value shows every kind of row
// of every workload, VM and vCPU, by falling count.
type Options struct {
	// Event is one of Kinds.
	Event     string
	Workloads []string
	// VMs are process ids, and VCPUs are numbers within any VM.
	VMs, VCPUs []int
	// Narrowed says that the result was read with VMs and VCPUs applied already.
	Narrowed bool
	// GroupBy is "vm" or "vcpu".
	GroupBy string
	// Key is a sort key, by our name or perf's.
	Key string
	// Top limits the rows of each kind in text and HTML. With 0, only the kinds
	// that Event did not ask for are cut short.
	Top int
	// Histograms names the reasons to draw, or "all".
	Histograms []string
	// Sites and Slowest say how many guest addresses and single exits to list.
	Sites, Slowest int
	// MustList says that the user asked for them.
	MustList bool
	// Causes adds the tables that say where the time went, and the rate over time.
	Causes bool
}

// Check reports the first option that has an unknown value.
func (o Options) Check() error {
	_, knownKey := findKey(o.Key)
	negative := func(n int) bool { return n < 0 }
	switch {
	case o.Event != "" && !slices.Contains(Kinds, o.Event):
		return fmt.Errorf("unknown --event %q; use one of %s", o.Event, strings.Join(Kinds, ", "))
	case !knownKey:
		return fmt.Errorf("unknown sort key %q; use one of %s", o.Key, strings.Join(Keys(), ", "))
	case o.GroupBy != "" && o.GroupBy != byVM && o.GroupBy != byVCPU:
		return fmt.Errorf("unknown --group-by %q; use %s or %s", o.GroupBy, byVM, byVCPU)
	case slices.ContainsFunc(slices.Concat(o.VMs, o.VCPUs, []int{o.Top, o.Sites, o.Slowest}), negative):
		return fmt.Errorf("--pid, --vcpu, --top, --sites and --slowest take no negative numbers")
	}
	return nil
}

// group returns the group that a place belongs to, and whether it is selected.
func (o Options) group(place Place) (Place, bool) {
	selected := o.Narrowed || (len(o.VMs) == 0 || slices.Contains(o.VMs, place.VM)) &&
		(len(o.VCPUs) == 0 || slices.Contains(o.VCPUs, place.VCPU))
	switch o.GroupBy {
	case byVCPU:
		return place, selected
	case byVM:
		return Place{place.VM, -1}, selected
	}
	return Place{VCPU: -1}, selected
}

// shows reports whether rows of the given kind are asked for.
func (o Options) shows(event string) bool { return o.Event == "" || o.Event == event }

// kinds returns a section's lines of each kind that it has and that is asked for.
func (r *Report) kinds(s *Section) (kinds [][]Line) {
	for _, event := range Events {
		lines := slices.DeleteFunc(s.Kind(event), func(l Line) bool { return l.Time.Count == 0 })
		// A suite's tables are long enough without its counters.
		if len(lines) > 0 && r.Options.shows(event) && (event != result.Counter || r.Options.Event != "" || len(r.workloads()) == 1) {
			kinds = append(kinds, lines)
		}
	}
	if lines := s.costlyLines(); len(lines) > 0 && r.Options.Event == result.Costly {
		kinds = append(kinds, lines)
	}
	return kinds
}

// limit returns how many of the n rows of one kind to show to a person.
func (r *Report) limit(event string, n int) int {
	glance := 10
	if len(r.Sections) > 1 {
		glance = 3
	}
	switch o := &r.Options; {
	case o.Top > 0:
		return min(n, o.Top)
	case o.Event == "" && event != result.VMExit && n > glance+1 && (event != result.Counter || r.Origin.Capture != "table"):
		return glance
	}
	return n
}

// list joins the distinct names of some items for a message.
func list[T any](items []T, name func(T) string) string {
	const most = 12
	var names []string
	for _, item := range items {
		if text := name(item); !slices.Contains(names, text) {
			if len(names) == most {
				return strings.Join(names, ", ") + " and more"
			}
			names = append(names, text)
		}
	}
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}
