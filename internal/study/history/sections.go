package history

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/render/doc"
)

const maxMoves = 15

// Headline says in one sentence what was found.
func (h *History) Headline() string {
	var worse []string
	for _, t := range h.Trends {
		if t.Verdict == judge.Regression && !slices.Contains(worse, t.Workload) {
			worse = append(worse, t.Workload)
		}
	}
	var found []string
	events := h.Events()
	if steps := len(slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return e.Creep })); steps > 0 {
		found = append(found, plain.Plural(steps, "step"))
	}
	if len(events) > 0 && events[len(events)-1].Creep {
		found = append(found, "creep")
	}
	none := map[bool]string{true: "no clear step", false: "no change"}[len(worse) > 0]
	summary := cmp.Or(strings.Join(found, " and "), none) + " in " + plain.Plural(len(h.Nights), "night")
	if h.gaps > 0 {
		summary += "; evidence is missing for " + plain.Plural(h.gaps, "night")
	}
	if len(worse) > 0 {
		return some(worse, 3) + " ended worse than at first; " + summary
	} else if h.Verdict == judge.Inconclusive {
		return "the evidence is not enough for a pass; " + summary
	}
	return summary
}

// night names a night by its file and date.
func (h *History) night(i int) string {
	n := h.Nights[i]
	if n.Outline.Created.IsZero() {
		return n.File
	}
	return n.File + n.Outline.Created.UTC().Format(" (2006-01-02)")
}

const moreFigures = "And %d more; --format csv lists every figure."

func (h *History) banner() doc.Banner {
	verdict := string(h.Verdict)
	b := doc.Banner{Title: cmp.Or(h.Cell, "History") + ": " + verdict, Tone: verdict, Lead: strings.ToUpper(verdict), Headline: h.Headline()}
	if h.Cell != "" {
		b.Lead += ": " + h.Cell
	}
	return b
}

// sections has one for each step, one for creep, and one for the levels.
func (h *History) sections() (all doc.Doc) {
	for _, e := range h.Events() {
		all = append(all, h.eventSection(e))
	}
	levels := doc.NewTable("vllrrRra", "verdict", "workload", "figure", "first", "latest", "change", "threshold", "why")
	for _, verdict := range []judge.Verdict{judge.Regression, judge.Inconclusive, judge.Info, judge.Pass, judge.Improvement} {
		for _, t := range h.Trends {
			if t.Verdict == verdict && (verdict != judge.Pass && verdict != judge.Info || t.excused()) {
				levels.Add(string(verdict), t.Workload, t.Name(), plain.Value(t.First, t.Unit), plain.Value(t.Latest, t.Unit),
					plain.Change(t.Overall()), plain.Known("%.3g%%", 100*t.Threshold), t.Why)
			}
		}
	}
	return append(all, doc.Titled("Latest level against the first", levels.Cut(2*maxMoves, moreFigures)))
}

func (h *History) eventSection(e Event) doc.Section {
	// The workloads that moved most come first, each with its figures together.
	reach := map[string]float64{}
	for _, m := range e.Moves {
		reach[m.Workload] = max(reach[m.Workload], math.Abs(m.Size())/cmp.Or(m.Threshold, 1))
	}
	slices.SortStableFunc(e.Moves, func(a, b Move) int { return cmp.Compare(reach[b.Workload], reach[a.Workload]) })
	moves := doc.NewTable("llrrRrll", "workload", "figure", "before", "after", "change", "per night", "from", "to")
	for _, m := range e.Moves {
		moves.Add(m.Workload, m.Name(), plain.Value(m.Before, m.Unit), plain.Value(m.After, m.Unit), plain.Change(m.Size()),
			plain.Known("%+.2g%%", 100*m.PerNight()), h.Nights[m.From].File, h.Nights[m.To].File)
	}
	moves.Cut(maxMoves, moreFigures)
	host := doc.NewTable("lcc", "changed in the host", "before", "after")
	for _, d := range e.Host {
		host.Add(d.What, cmp.Or(d.Base, "-"), cmp.Or(d.New, "-"))
	}
	if len(e.Host) == 0 {
		moves.After = append(moves.After, "Nothing that was recorded changed in the host.")
	}
	if e.Creep {
		return doc.Titled("Creep", moves, host)
	}
	return doc.Titled("Step at "+h.night(e.To), moves.Drop("per night", "from", "to"), host)
}
