// Package report turns a result into tables of distributions, and writes them in
// each output format.
package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/result"
)

// Report is a result after selecting, grouping and sorting.
type Report struct {
	Origin   result.Origin
	Options  Options
	Sections []Section
	// stuck has the notes on exits that never ended, which are in no section.
	stuck []string
}

// Section is one workload, or one VM or vCPU of it.
type Section struct {
	// Name is the workload's name, followed by the VM and vCPU when grouped.
	Name string
	// Workload holds only the selected rows, sites and exits.
	Workload result.Workload
	Place    Place
	// Instructions is true when times are instruction counts.
	Instructions bool
	// Split is true when the kernel's time can be told from the VMM's.
	Split bool
	// Scheduled is true when the time off the CPU is known, and timesGuest when that in the guest is.
	Scheduled, timesGuest bool
	// Window and Ops are summed over boots.
	Window, Ops uint64
	Lines       []Line
}

// Place is a VM's process id and a vCPU's number. VM 0 and VCPU -1 stand for
// any or unknown.
type Place struct{ VM, VCPU int }

// New selects, groups and sorts the rows of r.
func New(r *result.Result, options Options) (*Report, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	for _, name := range options.Workloads {
		if r.Workload(name) == nil {
			return nil, fmt.Errorf("no workload %q; the input holds %s", name, list(r.Workloads, func(w result.Workload) string { return w.Name }))
		}
	}
	report := &Report{Origin: r.Origin, Options: options}
	for _, w := range r.Workloads {
		if len(options.Workloads) > 0 && !slices.Contains(options.Workloads, w.Name) {
			continue
		}
		report.stuck = append(report.stuck, report.stuckNotes(&w)...)
		// A run always traces the hand-over to the VMM. A recording may not have.
		split := !w.IsRecording() || slices.ContainsFunc(w.Boots, func(b result.Boot) bool {
			return slices.ContainsFunc(b.Rows, func(row result.Row) bool { return row.VMMExits > 0 })
		})
		scheduled := len(w.Boots) > 0 && !slices.ContainsFunc(w.Boots, func(b result.Boot) bool { return !b.Scheduled })
		timesGuest := !slices.ContainsFunc(w.Boots, func(b result.Boot) bool {
			return !slices.ContainsFunc(b.Rows, func(row result.Row) bool { return row.GuestTime > 0 })
		})
		for _, section := range options.sections(w) {
			section.Instructions = r.Origin.Clock == result.ClockInstructions
			section.Split, section.Scheduled, section.timesGuest = split, scheduled, timesGuest
			for _, boot := range w.Boots {
				section.Window += boot.Window
				section.Ops += boot.Ops
			}
			rows := section.Workload.Rows()
			for i := range rows {
				if rows[i].Event == result.Counter && arch.IsLevel(rows[i].Reason) { // A level is that of a mean boot.
					rows[i].Time.Count /= uint64(len(w.Boots))
				}
			}
			section.Lines = section.lines(rows, options.Key)
			report.Sections = append(report.Sections, section.Only(options.Event))
		}
	}
	return report, nil
}

// sections deals the selected parts of w out to one section for each group.
func (o Options) sections(w result.Workload) []Section {
	groups := map[Place][]result.Boot{}
	boots := func(place Place) []result.Boot {
		if groups[place] == nil {
			groups[place] = slices.Clone(w.Boots)
			for i := range w.Boots {
				boot := &groups[place][i]
				boot.Rows, boot.Sites, boot.Pages, boot.Slowest = nil, nil, nil, nil
			}
		}
		return groups[place]
	}
	for i, from := range w.Boots {
		for _, row := range from.Rows {
			if place, ok := o.group(Place{row.VM, row.VCPU}); ok && (row.Time.Count > 0 || row.Event == result.Counter) {
				boot := &boots(place)[i]
				boot.Rows = append(boot.Rows, row)
			}
		}
		for _, exit := range from.Slowest {
			if place, ok := o.group(Place{exit.VM, exit.VCPU}); ok && groups[place] != nil {
				boot := &boots(place)[i]
				boot.Slowest = append(boot.Slowest, exit)
			}
		}
		for _, of := range []func(*result.Boot) *[]result.Site{sitesOf, pagesOf} {
			for _, site := range *of(&from) {
				if place, ok := o.group(Place{site.VM, -1}); ok && o.GroupBy != byVCPU {
					sites := of(&boots(place)[i])
					*sites = append(*sites, site)
				}
			}
		}
	}
	if len(groups) == 0 {
		boots(Place{VCPU: -1})
	}
	var sections []Section
	for _, place := range slices.SortedFunc(maps.Keys(groups), comparePlaces) {
		w.Boots = groups[place]
		sections = append(sections, Section{Name: w.Name, Workload: w, Place: place})
		if place != (Place{VCPU: -1}) {
			sections[len(sections)-1].Name += " " + sections[len(sections)-1].spellPlace()
		}
	}
	return sections
}

func comparePlaces(a, b Place) int {
	return cmp.Or(cmp.Compare(a.VM, b.VM), cmp.Compare(a.VCPU, b.VCPU))
}

func (p Place) String() string {
	switch {
	case p.VM != 0 && p.VCPU >= 0:
		return fmt.Sprintf("VM %d vCPU %d", p.VM, p.VCPU)
	case p.VM != 0:
		return fmt.Sprintf("VM %d", p.VM)
	case p.VCPU >= 0:
		return fmt.Sprintf("vCPU %d", p.VCPU)
	}
	return "unknown VMs and vCPUs"
}

// CheckPlaces returns an error if the options select none of r's VMs and vCPUs.
func (o Options) CheckPlaces(r *result.Result) error {
	places := Places(r)
	if len(places) == 0 || slices.ContainsFunc(places, func(p Place) bool { _, ok := o.group(p); return ok }) {
		return nil
	}
	return fmt.Errorf("no exit is of the chosen process and vCPU; the input holds %s", list(places, Place.String))
}

// Places lists the VMs and vCPUs that r has rows for, in order.
func Places(r *result.Result) []Place {
	seen := map[Place]bool{}
	for _, w := range r.Workloads {
		for _, boot := range w.Boots {
			for _, row := range boot.Rows {
				seen[Place{row.VM, row.VCPU}] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(seen), comparePlaces)
}

// Totals adds up a section's exits. What is not known is 0 for a count, and NaN for a time.
type Totals struct {
	Exits, IdleExits uint64
	// Overhead is the time of the exits that were not idle, and the next four are its parts.
	Overhead, Kernel, VMM, Preempted, Blocked float64
	// Guest is the time in the guest, and Idle that in idle exits.
	Guest, Idle float64
}

// Totals adds up the rows of exits, since the other kinds repeat them.
func (s *Section) Totals() Totals {
	var totals Totals
	for _, line := range append(s.Kind(result.VMExit), s.Kind(result.Nested)...) {
		totals.Exits += line.Time.Count
		totals.Guest += line.Guest
		if line.Idle {
			totals.IdleExits += line.Time.Count
			totals.Idle += line.Total
		} else {
			totals.Overhead += line.Total
			totals.Kernel += line.Kernel
			totals.VMM += line.VMM
			totals.Preempted += line.Preempted
			totals.Blocked += line.Blocked
		}
	}
	exits, cut, exact := s.leftOut(result.VMExit)
	if cut && exact {
		totals.Exits, totals.IdleExits = totals.Exits+uint64(exits), 0
	} else if cut {
		totals.Exits, totals.IdleExits = 0, 0
	}
	if totals.Exits == 0 || cut {
		nan := math.NaN()
		return Totals{totals.Exits, totals.IdleExits, nan, nan, nan, nan, nan, nan, nan}
	}
	totals.Preempted, totals.Blocked = known(totals.Preempted, s.Scheduled), known(totals.Blocked, s.Scheduled)
	return totals
}

// Kind returns the lines of one kind of event.
func (s *Section) Kind(event string) []Line {
	return slices.DeleteFunc(slices.Clone(s.Lines), func(line Line) bool { return line.Event != event })
}

// Losses adds up the losses of the section's boots.
func (s *Section) Losses() result.Losses {
	var losses result.Losses
	for _, boot := range s.Workload.Boots {
		losses.Add(boot.Losses)
	}
	return losses
}

// quantile returns the nearest-rank quantile of sorted values, or NaN.
func quantile(p float64, values, weights []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	return stat.Quantile(p, stat.Empirical, values, weights)
}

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
