package output

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/result"
)

// Headline says in one sentence, without the verdict's own word, what the
// comparison found.
func Headline(c *compare.Comparison) string {
	var parts []string
	for _, kind := range []struct {
		verdict compare.Verdict
		text    string
	}{
		{compare.Regression, "regressed"}, {compare.Error, "could not be compared"},
		{compare.Inconclusive, "unsettled"}, {compare.Pass, "passed"}, {compare.Info, "not judged"},
	} {
		var names []string
		for _, w := range c.Workloads {
			if w.Verdict == kind.verdict {
				names = append(names, w.Name)
			}
		}
		switch {
		case len(names) == 0:
		case len(names) <= 3 && kind.verdict == c.Verdict && kind.verdict != compare.Pass:
			parts = append(parts, strings.Join(names, ", ")+" "+kind.text)
		default:
			parts = append(parts, plain.Plural(len(names), "workload")+" "+kind.text)
		}
	}
	return strings.Join(parts, "; ")
}

// Notable returns the findings that a reader should see first: regressions,
// inconclusive ones, changes that were let through, and improvements. Within each
// kind primary figures come first, and then the largest changes.
func Notable(workloads ...compare.Workload) []compare.Finding {
	var found []compare.Finding
	for _, w := range workloads {
		for _, f := range w.Findings {
			if rank(f) > 0 {
				found = append(found, f)
			}
		}
	}
	weight := func(f compare.Finding) int {
		if f.Primary {
			return 2*rank(f) + 1
		}
		return 2 * rank(f)
	}
	slices.SortStableFunc(found, func(a, b compare.Finding) int {
		return cmp.Or(cmp.Compare(weight(b), weight(a)), cmp.Compare(math.Abs(b.Change), math.Abs(a.Change)))
	})
	return found
}

func rank(f compare.Finding) int {
	switch {
	case f.Verdict == compare.Regression:
		return 4
	case f.Verdict == compare.Inconclusive:
		return 3
	case f.Verdict == compare.Improvement:
		return 1
	case f.Threshold > 0 && f.Change >= f.Threshold && (f.Primary || f.Verdict == compare.Info && f.Low >= f.Threshold):
		return 2
	case f.Metric == figure.Time && f.Threshold > 0 && f.Change >= 2*f.Threshold && math.IsNaN(f.Low): // Too few boots to judge it.
		return 2
	}
	return 0
}

var worstFirst = []compare.Verdict{compare.Regression, compare.Error, compare.Inconclusive, compare.Pass, compare.Info}

// byVerdict returns the workloads, the worst verdicts first, and among regressions the dearest.
func (r Report) byVerdict() []compare.Workload {
	costs := map[string]float64{}
	for _, w := range r.Workloads {
		if f, _ := deciding(w); w.Verdict == compare.Regression && isTime(f) {
			costs[w.Name] = f.New - f.Base
		}
	}
	return slices.SortedStableFunc(slices.Values(r.Workloads), func(a, b compare.Workload) int {
		return cmp.Or(cmp.Compare(slices.Index(worstFirst, a.Verdict), slices.Index(worstFirst, b.Verdict)), cmp.Compare(costs[b.Name], costs[a.Name]))
	})
}

// overview has a line for each workload, in the order of byVerdict. If there is not
// room, those that passed or that a finding explains give way first.
func (r Report) overview(causes Causes, room int) *doc.Table {
	t, shown := doc.NewTable("vll", "verdict", "workload", "what was found"), r.byVerdict()
	if len(shown) > room {
		shown = slices.DeleteFunc(shown, func(w compare.Workload) bool {
			return w.Verdict == compare.Info || r.Verdict != compare.Pass && (w.Verdict == compare.Pass || causes.explains(w))
		})
	}
	shown = shown[:min(len(shown), room)]
	for _, w := range shown {
		t.Add(string(w.Verdict), w.Name, gist(w))
	}
	if len(shown) < len(r.Workloads) {
		t.After = []string{fmt.Sprintf("--all lists all %d workloads, with every figure and function.", len(r.Workloads))}
	}
	return t
}

// gist says in one line why a workload has its verdict.
func gist(w compare.Workload) string {
	problem, _, _ := strings.Cut(w.Problem, "\n")
	f, decided := deciding(w)
	switch {
	case problem != "" && w.Verdict != compare.Regression:
		return problem
	case !decided, w.Cycles != nil && w.Verdict == compare.Pass && f.Verdict == compare.Info && cyclesOf(w).Verdict != compare.Info:
		return uneventful(w)
	}
	line := moved(f)
	if f.Metric == figure.Cycles && w.Cycles != nil {
		line = f.Why
	} else if f.Metric == figure.Lost || f.Metric == figure.Failed || f.Metric == figure.Faults {
		line = Name(f) + ": " + f.Why
	} else if f.Verdict != compare.Improvement && (f.Verdict != compare.Regression || f.Threshold == 0 || f.Base == 0 || figure.Lookup(f.Metric).Heavy) {
		line = fmt.Sprintf("%s %s: %s", Name(f), change(f), f.Why)
	}
	if problem != "" {
		line += "; also, " + problem
	}
	return line
}

func moved(f compare.Finding) string {
	if f.Base == 0 {
		return Name(f) + " " + change(f)
	}
	return fmt.Sprintf("%s %s, from %s to %s", Name(f), change(f), plain.Value(f.Base, f.Unit), plain.Value(f.New, f.Unit))
}

// change spells a finding's change, or its values where they have no ratio.
func change(f compare.Finding) string {
	if plain.Finite(f.Change) {
		return plain.Change(f.Change)
	}
	return "from " + plain.Value(f.Base, f.Unit) + " to " + plain.Value(f.New, f.Unit)
}

// deciding returns the finding that best accounts for a workload's verdict. For a
// pass, that is a rise that was let through or an improvement, if there is one.
func deciding(w compare.Workload) (compare.Finding, bool) {
	found := Notable(w)
	if len(found) == 0 {
		return compare.Finding{}, false
	}
	first := rank(found[0])
	found = slices.DeleteFunc(found, func(f compare.Finding) bool { return rank(f) != first })
	// What the guest itself saw comes first, and then a row, which names the exit.
	slices.SortStableFunc(found, func(a, b compare.Finding) int {
		if a.Event != figure.GuestEvent || b.Event != figure.GuestEvent || a.Unit != b.Unit {
			return 0
		}
		return cmp.Compare(math.Abs(b.New-b.Base), math.Abs(a.New-a.Base))
	})
	at := slices.IndexFunc(found, func(f compare.Finding) bool { return f.Metric == figure.Cycles || f.Metric == figure.Lost })
	if at < 0 {
		at = slices.IndexFunc(found, func(f compare.Finding) bool { return f.Event == figure.GuestEvent })
	}
	if at < 0 {
		at = max(0, slices.IndexFunc(found, isRow))
	}
	chosen := found[at]
	// A small rise of the usual exit must not stand for a large one of the tail or of one vCPU.
	whole := chosen.Change
	for _, metric := range []string{figure.Time, figure.WorstVCPU, figure.WorstIdle} {
		for _, f := range found {
			if f.Metric == metric && f.Change > 2*max(whole, 0) && f.Verdict == w.Verdict {
				chosen = f
			}
			if f.Metric == metric {
				whole = f.Change
			}
		}
	}
	return chosen, w.Verdict != compare.Pass || chosen.Verdict != compare.Improvement || chosen.Primary
}

// uneventful spells the figure that stands for a workload in which nothing happened.
func uneventful(w compare.Workload) string {
	if w.Cycles != nil {
		if f := cyclesOf(w); f.Verdict == compare.Pass && f.High > tuning.Unproven*f.Threshold { // It needs its excuse.
			return f.Why
		}
		return plain.Range(w.Cycles.Low, w.Cycles.High) + " cycles on hardware"
	}
	for _, metric := range []string{figure.RoundTrip, figure.Own, figure.OwnHigher, figure.Time, figure.Sum, figure.IdleRate, figure.Rate} {
		i := slices.IndexFunc(w.Findings, func(f compare.Finding) bool { return f.Metric == metric && f.Base+f.New > 0 })
		if i < 0 {
			continue
		}
		f := w.Findings[i]
		if f.Low < 0 && f.High > 0 && math.Abs(f.Change) >= f.Threshold {
			return moved(f) + ", which is within the noise between boots"
		}
		return moved(f)
	}
	return ""
}

func interval(f compare.Finding) string {
	if !plain.Finite(f.Low + f.High) {
		return "-"
	}
	return plain.Change(f.Low) + " to " + plain.Change(f.High)
}

// isTime reports whether a figure's unit is the clock's.
func isTime(f compare.Finding) bool {
	unit, _, _ := strings.Cut(f.Unit, "/")
	return unit == result.ClockWall || unit == result.ClockInstructions || f.Metric == figure.Cycles
}

func isRow(f compare.Finding) bool { return figure.ID{Event: f.Event}.IsRow() }

// Name says which of a workload's figures a finding is about.
func Name(f compare.Finding) string {
	switch title := figure.Lookup(f.Metric).Title; {
	case figure.ID{Metric: f.Metric}.IsOwn():
		return f.Reason
	case f.Metric == figure.Count:
		return rowName(f)
	case !isRow(f):
		return title
	default:
		return rowName(f) + " " + title
	}
}

// NameOf is [Name] for a figure and its row's label.
func NameOf(id figure.ID, label string) string {
	return Name(compare.Finding{Event: id.Event, Reason: id.Reason, Metric: id.Metric, Label: label})
}

func rowName(f compare.Finding) string {
	if f.Label != "" {
		return fmt.Sprintf("%s %s (%s)", f.Event, f.Reason, f.Label)
	}
	return f.Event + " " + f.Reason
}

// Sentence spells a whole finding but for its workload.
func Sentence(f compare.Finding) string {
	change := plain.Change(f.Change)
	if f.Metric == figure.Cycles {
		return change + " in each operation: " + f.Why
	}
	if plain.Finite(f.Low + f.High) {
		change += ", 95% interval " + interval(f)
	}
	return fmt.Sprintf("%s: %s to %s (%s): %s", Name(f), plain.Value(f.Base, f.Unit), plain.Value(f.New, f.Unit), change, f.Why)
}
