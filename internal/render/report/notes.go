package report

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/result"
)

// Warnings lists the caveats of every workload shown, each once.
func (r *Report) Warnings() []string {
	return append(r.gather(func(s *Section) []string {
		var texts []string
		if s.Workload.Error != "" {
			texts = append(texts, "stopped short: "+firstLine(s.Workload.Error))
		}
		if lost := s.Losses().Lost; lost > 0 {
			texts = append(texts, plain.Count(lost)+" events were lost, so the counts are too low; record with a larger buffer")
		}
		for _, boot := range s.Workload.Boots {
			texts = append(texts, boot.Warnings...)
		}
		return texts
	}), r.unmet()...)
}

// gather lists what is said of each workload. A text stands once, after the
// names of its workloads unless it is true of them all.
func (r *Report) gather(say func(*Section) []string) []string {
	var texts []string
	about := map[string][]string{}
	workloads := r.workloads()
	for _, s := range workloads {
		for _, text := range say(&s) {
			if about[text] == nil {
				texts = append(texts, text)
			}
			about[text] = slices.Compact(append(about[text], s.Workload.Name))
		}
	}
	for i, text := range texts {
		if len(about[text]) < len(workloads) {
			texts[i] = strings.Join(about[text], ", ") + ": " + text
		}
	}
	return texts
}

// unmet lists what the options ask for and the result does not hold.
func (r *Report) unmet() []string {
	var lines []Line
	for _, s := range r.Sections {
		lines = slices.Concat(lines, s.Lines, s.bootLines(), s.costlyLines())
	}
	var texts []string
	if event := r.Options.Event; event != "" && len(lines) > 0 && !slices.ContainsFunc(lines, func(l Line) bool { return l.Event == event }) {
		texts = append(texts, fmt.Sprintf("there are no %s rows, only %s", event, list(lines, func(l Line) string { return l.Event })))
	}
	for _, name := range r.Options.Histograms {
		if name != "all" && !slices.ContainsFunc(lines, func(l Line) bool { return r.Options.shows(l.Event) && strings.EqualFold(l.Reason, name) }) {
			texts = append(texts, fmt.Sprintf("there is no row %q to draw; name a reason from the table, or all", name))
		}
	}
	if r.Options.MustList && !slices.ContainsFunc(r.Sections, func(s Section) bool { return s.Listings(r.Options.Sites, r.Options.Slowest, "").Text() != "" }) {
		texts = append(texts, "the input keeps no single exits or guest addresses of this kind; traces, recordings and new runs have them")
	}
	return texts
}

// workloads returns the first section of each workload, for what its sections
// have in common.
func (r *Report) workloads() []Section {
	return slices.CompactFunc(slices.Clone(r.Sections), func(a, b Section) bool { return a.Workload.Name == b.Workload.Name })
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// DescribeLosses says what is in no row, or returns "" when nothing is missing.
func DescribeLosses(l result.Losses) string {
	var parts []string
	for _, part := range []struct {
		count uint64
		what  string
	}{{l.Lost, "lost"}, {l.Gaps, "gap(s) of unknown size"}, {l.Unpaired, "unpaired"}, {l.OutOfOrder, "out of order"}, {l.Unfinished, "never re-entered"}} {
		if part.count > 0 {
			parts = append(parts, plain.Count(part.count)+" "+part.what)
		}
	}
	return strings.Join(parts, ", ")
}

// notes lists what a reader must know besides the tables.
func (r *Report) notes() []string {
	notes := r.gather(func(s *Section) []string {
		if why := failure(&s.Workload); why != "" {
			return []string{"the test failed: " + why}
		} else if s.Workload.Unsupported == "" {
			return nil
		}
		return []string{"not run: " + firstLine(s.Workload.Unsupported)}
	})
	for _, s := range r.Sections {
		if spin := s.spin(); spin != "" && len(r.Sections) > 1 {
			notes = append(notes, s.Name+": "+spin)
		} else if spin != "" {
			notes = append(notes, spin)
		}
	}
	for _, s := range r.workloads() {
		if losses := DescribeLosses(s.Losses()); losses != "" {
			notes = append(notes, "Events left out"+r.of(s.Workload.Name)+": "+losses)
		}
	}
	return slices.Concat(notes, r.stuck, r.nameNotes())
}

// stuckNotes names the selected vCPUs that spent the end of the window, for longer
// than a stall, in an exit that was not idle.
func (r *Report) stuckNotes(w *result.Workload) (notes []string) {
	const stall, most = 1e6, 5
	for _, boot := range w.Boots {
		for _, row := range boot.Rows {
			place := Place{row.VM, row.VCPU}
			if _, selected := r.Options.group(place); selected && row.IsExit() && !row.Idle && row.OpenTime > stall && len(notes) < most {
				notes = append(notes, fmt.Sprintf("%s: %s had not come back from its last exit, %s, after %s. That time is in no row above.",
					w.Name, place, row.Reason, plain.Time(float64(row.OpenTime), r.Origin.Clock == result.ClockInstructions)))
			}
		}
	}
	return notes
}

// spin says where the guest spins, if nearly all of its exits are at one address.
func (s *Section) spin() string {
	const leastExits, leastShare = 3, 0.9
	sites, exits := s.sites(1), s.Totals().Exits
	// A run's guest repeats its operation on purpose.
	if !s.Workload.IsRecording() || len(sites) == 0 || sites[0].Count < leastExits || float64(sites[0].Count) < leastShare*float64(exits) ||
		slices.ContainsFunc(s.Lines, func(l Line) bool { return l.Idle && l.Reason == sites[0].Reason }) {
		return ""
	}
	site := sites[0]
	text := fmt.Sprintf("The guest spins at %#x: %s of its %s exits are there, with the reason %s", site.Address, plain.Count(site.Count), plain.Count(exits), site.Reason)
	if pages := s.pages(1); len(pages) > 0 && float64(pages[0].Count) >= leastShare*float64(site.Count) {
		text += fmt.Sprintf(", and fault on the page at %#x", pages[0].Address)
	}
	return text + "."
}

// named is a VM that has a name.
type named struct {
	process int
	name    string
}

func (n named) String() string { return fmt.Sprintf("%s (%d)", plain.Line(n.name), n.process) }

// namedVMs lists the VMs that have names in any boot, by process id.
func namedVMs(workloads ...result.Workload) (vms []named) {
	seen := map[named]bool{}
	for _, w := range workloads {
		for _, boot := range w.Boots {
			for _, process := range slices.Sorted(maps.Keys(boot.Names)) {
				if vm := (named{process, boot.Names[process]}); !seen[vm] {
					vms, seen[vm] = append(vms, vm), true
				}
			}
		}
	}
	return vms
}

// ProcessesNamed returns the process ids of the VMs of r that have the given names.
func ProcessesNamed(r *result.Result, names []string) (processes []int, err error) {
	vms := namedVMs(r.Workloads...)
	for _, name := range names {
		if len(vms) == 0 {
			return nil, errors.New(`--vm needs names, and this input has none; "kvmbench record" keeps those of QEMU's -name in its result, and -p selects by process id`)
		}
		if !slices.ContainsFunc(vms, func(vm named) bool { return vm.name == name }) {
			return nil, fmt.Errorf("no VM is named %q; the input holds %s", name, list(vms, named.String))
		}
	}
	for _, vm := range vms {
		if slices.Contains(names, vm.name) {
			processes = append(processes, vm.process)
		}
	}
	for _, vm := range vms {
		if slices.Contains(processes, vm.process) && !slices.Contains(names, vm.name) {
			return nil, fmt.Errorf("--vm cannot leave out %s, since a chosen VM has that process id in another boot; report each recording by itself", vm)
		}
	}
	return processes, nil
}

// vmName returns the name of the VM with the given process id. It is empty where
// the VM has none, or where the boots disagree.
func (s *Section) vmName(process int) (name string) {
	for _, boot := range s.Workload.Boots {
		if found := boot.Names[process]; name == "" {
			name = found
		} else if found != "" && found != name {
			return ""
		}
	}
	return name
}

// VM spells a VM for a person: its name and process id, as far as they are known.
func (s *Section) VM(process int) string {
	if name := s.vmName(process); name != "" {
		return named{process, name}.String()
	} else if process > 0 {
		return strconv.Itoa(process)
	}
	return plain.Unknown
}

// spellPlace is Place.String with the VM's name.
func (s *Section) spellPlace() string {
	switch p := s.Place; {
	case p.VM == 0:
		return p.String()
	case p.VCPU >= 0:
		return fmt.Sprintf("VM %s vCPU %d", s.VM(p.VM), p.VCPU)
	}
	return "VM " + s.VM(s.Place.VM)
}

// shownNames returns the names of the VMs that the section has rows of.
func (s *Section) shownNames() map[int]string {
	names := map[int]string{}
	for _, boot := range s.Workload.Boots {
		for _, row := range boot.Rows {
			if name := s.vmName(row.VM); name != "" {
				names[row.VM] = name
			}
		}
	}
	return names
}

// nameNotes says which VMs each section adds up, where its title does not.
func (r *Report) nameNotes() (notes []string) {
	for _, s := range r.Sections {
		if processes := slices.Sorted(maps.Keys(s.shownNames())); s.Place.VM == 0 && len(processes) > 0 {
			notes = append(notes, "Named VMs"+r.of(s.Name)+": "+list(processes, s.VM))
		}
	}
	return notes
}
