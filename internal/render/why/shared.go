package why

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/render/doc"
)

const (
	// maxShared functions get a row of their own. Up to maxSmaller more are listed
	// briefly, in lines of about lineWidth characters.
	maxShared  = 10
	maxSmaller = 120
	lineWidth  = 130
	// maxCostly rows are enough to see where a class or a wait comes from.
	maxCostly = 20
)

// Functions lists the functions that account for the change in each workload. A
// function that changed by the same amount in several is listed once. Without all,
// the smaller changes are given only for as many workloads as fit on a screen.
func Functions(explained []*profile.Explanation, all bool) doc.Section {
	t := doc.NewTable("Rcmmml", "change", "function", "in", "called from", "", "workloads")
	var listed []*profile.Function
	var smaller []profile.Shared[*profile.Function]
	led := map[string]bool{}
	for i, s := range profile.SharedFunctions(explained) {
		// Each workload's largest change gets a row, however small beside the others'.
		if i >= maxShared && !slices.ContainsFunc(s.Workloads, func(name string) bool { return !led[name] }) {
			smaller = append(smaller, s)
			continue
		}
		for _, name := range s.Workloads {
			led[name] = true
		}
		f := s.What
		listed = append(listed, f)
		t.Add(view{explained[0]}.signed(f.Change()), f.Name, f.Object, cmp.Or(from(f), "-"), marks(f), among(s.Workloads, explained))
	}
	var cut map[string]bool
	if !all {
		cut = overflowing(smaller, explained)
	}
	var groups []string
	brief := map[string][]string{}
	for _, s := range smaller {
		f, where := s.What, among(slices.DeleteFunc(slices.Clone(s.Workloads), func(name string) bool { return cut[name] }), explained)
		if where == "" {
			continue
		}
		if brief[where] == nil {
			groups = append(groups, where)
		}
		listed = append(listed, f)
		brief[where] = append(brief[where], strings.TrimSuffix(fmt.Sprintf("%s %s (%s)", f.Name, fine(f.Change()), labMark(f)), " ()"))
	}
	blocks := doc.Doc{byWorkload(t, explained)}
	for _, where := range groups {
		blocks = append(blocks, doc.Section{Title: "Smaller changes in " + where, Foldable: true, Blocks: doc.Doc{doc.Lines(fill(brief[where]))}})
	}
	if len(explained) > 0 {
		blocks = append(blocks, append(accounting(explained, cut), caveats(explained[0], listed)...))
	}
	return doc.Titled("Functions behind the change, in instructions per operation", blocks...)
}

// overflowing returns the workloads whose smaller changes do not fit beside those of earlier ones.
func overflowing(smaller []profile.Shared[*profile.Function], explained []*profile.Explanation) map[string]bool {
	functions := map[string][]*profile.Function{}
	for _, s := range smaller {
		for _, name := range s.Workloads {
			functions[name] = append(functions[name], s.What)
		}
	}
	cut, kept := map[string]bool{}, map[*profile.Function]bool{}
	for _, e := range explained {
		added := slices.DeleteFunc(functions[e.Workload], func(f *profile.Function) bool { return kept[f] })
		if len(kept)+len(added) > maxSmaller {
			cut[e.Workload] = true
			continue
		}
		for _, f := range added {
			kept[f] = true
		}
	}
	return cut
}

// from names a function's caller, or for a new or vanished one the function that both sides run.
func from(f *profile.Function) string {
	if f.Under != "" && f.Under != f.Caller {
		return f.Under + ", indirectly"
	}
	return f.Caller
}

// fine spells a change that may be under one instruction.
func fine(change float64) string {
	if math.Abs(change) < 0.95 {
		return fmt.Sprintf("%+.1g", change)
	}
	return strings.TrimSuffix(fmt.Sprintf("%+.1f", change), ".0")
}

func among(workloads []string, explained []*profile.Explanation) string {
	if len(workloads) == len(explained) && len(workloads) > 2 {
		return fmt.Sprintf("all %d", len(workloads))
	}
	return strings.Join(workloads, ", ")
}

// byWorkload keeps a table's column of workloads only if there are several.
func byWorkload(t *doc.Table, explained []*profile.Explanation) *doc.Table {
	if len(explained) == 1 {
		t.Drop("workloads")
	}
	return t
}

// fill lists items in as few lines as fit.
func fill(items []string) (lines []string) {
	for _, item := range items {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(item) < lineWidth {
			lines[last] += ", " + item
		} else {
			lines = append(lines, item)
		}
	}
	return lines
}

// accounting says how much of each round trip's change its functions add up to.
func accounting(explained []*profile.Explanation, cut map[string]bool) (notes doc.Notes) {
	var shares, unchanged, left []string
	for _, e := range explained {
		v, sum := view{e}, 0.0
		for _, f := range e.Main() {
			sum += f.Change()
		}
		switch trips := v.roundTrips(); {
		case cut[e.Workload]:
			left = append(left, e.Workload)
		case sum == 0:
			unchanged = append(unchanged, e.Workload)
		case trips[0] == 0 || e.Sum((*profile.Function).Idle) != [2]float64{}:
			shares = append(shares, v.signed(sum)+" in "+e.Workload)
		default:
			shares = append(shares, fmt.Sprintf("%s of %s's %s", v.signed(sum), e.Workload, v.signed(change(trips))))
		}
	}
	if len(shares) > 0 {
		shares[0] = "These add up to " + shares[0]
		shares[len(shares)-1] += "."
	}
	notes = fill(shares)
	if len(left) > 0 {
		notes = append(notes, "--all also lists the smaller changes in "+strings.Join(left, ", ")+".")
	}
	if len(unchanged) > 0 {
		notes = append(notes, "A typical operation runs about as many instructions as before in "+strings.Join(unchanged, ", ")+".")
	}
	return notes
}

// Waits lists where threads sleep, in the workloads whose change is partly idle time.
func Waits(explained ...*profile.Explanation) doc.Section {
	t := doc.NewTable("rcmcl", "sleeps", "function", "in", "by calling", "workloads")
	for _, s := range profile.SharedWaits(explained) {
		t.Add(counts(s.What.Count), s.What.Name, s.What.Object, s.What.In, among(s.Workloads, explained))
	}
	return doc.Titled("Where the idle time is waited, in each operation", byWorkload(t, explained).Cut(maxCostly, "and %d more"))
}

// Costly lists the functions in which the classes of costly instructions and calls
// that keep accepts have changed, or with all, in which they run.
func Costly(explained []*profile.Explanation, keep func(workload, class string) bool, all bool) doc.Section {
	t := doc.NewTable("crcmml", "class", "count", "function", "in", "called from", "workloads")
	var costs doc.Notes
	wanted := func(workload string, c profile.Costly) bool { return keep(workload, c.Class) && (all || c.Changed()) }
	for _, s := range profile.SharedCostly(explained, wanted) {
		c := s.What
		t.Add(c.Class, counts(c.Count), c.Name, c.Object, cmp.Or(c.From, "-"), among(s.Workloads, explained))
		if cost := costOf(c.Class); cost != "" && c.Rise() > 0 && !slices.Contains(costs, cost) {
			costs = append(costs, cost)
		}
	}
	if all {
		return doc.Titled("Costly instructions and calls in each operation", byWorkload(t, explained), costs)
	}
	return doc.Titled("Costly instructions and calls that changed, in each operation", byWorkload(t, explained).Cut(maxCostly, "and %d more; \"kvmbench explain --all\" lists them"), costs)
}

func costOf(name string) string {
	class, known := instruction.Lookup(name)
	switch {
	case !known:
		return ""
	case class.Priced():
		return fmt.Sprintf("%s (%s) costs %s to %s cycles on hardware.", name, class.Holds, plain.Value(math.Round(class.Cycles.Low), ""), plain.Value(math.Round(class.Cycles.High), ""))
	}
	return fmt.Sprintf("%s counts %s. The cost on hardware: %s.", name, class.Holds, class.Cost)
}

func anyClass(string, string) bool { return true }

// sharedCauses lists each cause of several workloads once, by its share of their changes.
func sharedCauses(explained []*profile.Explanation, all bool) doc.Section {
	type shared struct {
		profile.Cause
		workload string
		others   int
		// weight is its share of the changes in all, and most that in the workload where it is largest.
		weight, most float64
	}
	var found []*shared
	for _, e := range explained {
		causes, whole := e.Causes(), 0.0
		for _, c := range causes {
			whole += math.Abs(c.Cycles.Mid())
		}
		for _, c := range causes {
			i := slices.IndexFunc(found, func(s *shared) bool { return s.Name == c.Name })
			if i < 0 {
				i, found = len(found), append(found, &shared{Cause: c, workload: e.Workload, others: -1})
			}
			s, share := found[i], math.Abs(c.Cycles.Mid())/max(1, whole)
			s.others, s.weight = s.others+1, s.weight+share
			if share > s.most {
				s.Cause, s.most, s.workload = c, share, e.Workload
			}
		}
	}
	slices.SortStableFunc(found, func(a, b *shared) int { return cmp.Compare(b.weight, a.weight) })
	t := doc.NewTable("Rcml", "cycles", "cause", "through", "workloads")
	for _, s := range found {
		where := s.workload
		if s.others > 0 {
			where += fmt.Sprintf(" and %d more", s.others)
		}
		t.Add(signedSpan(s.Cycles), s.Name, cmp.Or(s.Through...), where)
	}
	if !all {
		t = t.Cut(maxShared, "and %d more")
	}
	return doc.Titled("Causes, with their cost on hardware in an operation of the workload that is named", t)
}
