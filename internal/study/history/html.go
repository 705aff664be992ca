package history

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/render/chart"
	"github.com/kvmbench/kvmbench/internal/render/doc"
)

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
			Title:   fmt.Sprintf("%s: %s, %s from the first level to the latest", t.Workload, t.Name(), plain.Change(t.Overall())),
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
