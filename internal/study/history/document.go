package history

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/render/chart"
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
		return plain.Some(worse, 3) + " ended worse than at first; " + summary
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
					plain.Change(t.Overall), plain.Known("%.3g%%", 100*t.Threshold), t.Why)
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

// maxDots bounds the nights drawn on one page, so that a browser opens it at once.
const maxDots = 40000

func writeHTML(w io.Writer, histories []*History) error {
	var page doc.Doc
	cells := doc.NewTable("vll", "verdict", "cell", "what was found")
	for i, h := range histories {
		id, banner := fmt.Sprint("h", i), h.banner()
		cells.Add(string(h.Verdict), cmp.Or(h.Cell, "other results"), h.Headline())[1].Link = "#" + id
		if len(h.Nights) > 0 {
			banner.Facts = doc.Facts{{Name: "first", Value: doc.Span{Text: h.night(0)}}, {Name: "latest", Value: doc.Span{Text: h.night(len(h.Nights) - 1)}}}
		}
		charts := h.charts(max(4, maxDots/len(histories)/max(1, len(h.Nights))), len(histories) == 1)
		page = append(page, doc.Section{ID: id, Blocks: slices.Concat(doc.Doc{banner, doc.Notes(h.Notes)}, h.sections(), charts)})
	}
	if len(histories) > 1 {
		page = slices.Insert(page, 0, doc.Block(doc.Titled("", doc.Banner{Title: fmt.Sprintf("History of %d cells", len(histories))}, cells)))
	}
	return page.WriteHTML(w, "kvmbench history: "+string(Verdict(histories)))
}

// charts draws the figures that moved, and then each workload's leading ones.
func (h *History) charts(most int, alone bool) doc.Doc {
	labels := make([]string, len(h.Nights))
	for i := range labels {
		labels[i] = h.night(i)
	}
	rank := func(t *Trend) int {
		return slices.Index([]bool{t.Verdict == judge.Regression, len(t.Changes) > 0, t.leads(), true}, true)
	}
	trends := slices.DeleteFunc(slices.Clone(h.Trends), func(t *Trend) bool { return len(t.Changes) == 0 && !t.leads() })
	slices.SortStableFunc(trends, func(a, b *Trend) int { return rank(a) - rank(b) })
	var moved, steady, more doc.Doc
	for _, t := range trends[:min(most, len(trends))] {
		series := chart.History{Labels: labels, Values: t.Values, Level: t.Fitted}
		for _, c := range t.Changes {
			if !c.Creep {
				series.Steps = append(series.Steps, c.To)
			}
		}
		drawn := doc.Section{
			Title:   fmt.Sprintf("%s: %s, %s from the first level to the latest", t.Workload, t.Name(), plain.Change(t.Overall)),
			Verdict: string(t.Verdict),
			Blocks:  doc.Doc{doc.Wide(chart.Trend(func(v float64) string { return plain.Value(v, t.Unit) }, series))},
		}
		if len(t.Changes) > 0 {
			moved = append(moved, drawn)
		} else {
			steady = append(steady, drawn)
		}
	}
	if moved != nil {
		moved = append(doc.Doc{doc.Notes{"A dot is a night, the line is the fitted level, and a dashed mark is a step. Point at a dot for its file."}}, moved...)
	}
	if len(trends) > most {
		more = doc.Doc{doc.Notes{fmt.Sprintf("%d more charts were left out; choose some with --workload.", len(trends)-most)}}
	}
	return append(doc.Doc{
		doc.Titled("Figures that moved", moved...),
		doc.Section{Title: "Round trips and totals that did not change", Foldable: true, Open: alone && moved == nil, Blocks: steady},
	}, more...)
}
