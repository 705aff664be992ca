package history

import (
	"encoding/csv"
	"io"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/render/output"
)

// Formats are the ways to write histories, by name.
var Formats = doc.Formats[func(io.Writer, []*History) error]{
	{Name: "csv", Write: writeCSV}, {Name: "html", Write: writeHTML}, {Name: "prometheus", Write: writeMetrics}, {Name: "text", Write: writeText},
}

// Verdict returns the worst verdict of the histories.
func Verdict(histories []*History) compare.Verdict {
	worst := judge.Pass
	for _, h := range histories {
		worst = judge.Worse(worst, h.Verdict)
	}
	return compare.Verdict(worst)
}

// Title is the verdict, the cell and the headline.
func (h *History) Title() string { return h.banner().Lead + ": " + h.Headline() }

func writeText(w io.Writer, histories []*History) error {
	var all doc.Doc
	for _, h := range histories {
		all = slices.Concat(all, doc.Doc{h.banner()}, h.sections(), doc.Doc{doc.Notes(h.Notes)})
	}
	return all.WriteWrapped(w, output.ScreenWidth)
}

// writeCSV writes a line for each step and creep, and one for each figure's level.
func writeCSV(w io.Writer, histories []*History) error {
	rows := [][]string{{
		"cell", "workload", "event", "reason", "metric", "kind", "from", "to", "before", "after", "change_pct", "unit", "verdict", "why", "host_changes",
	}}
	for _, h := range histories {
		for _, t := range h.Trends {
			add := func(kind string, c Change, verdict judge.Verdict, why string) {
				rows = append(rows, []string{
					plain.Cell(h.Cell), plain.Cell(t.Workload), plain.Cell(t.Event), plain.Cell(t.Reason), t.Metric, kind,
					plain.Cell(h.Nights[c.From].File), plain.Cell(h.Nights[c.To].File), number(c.Before), number(c.After), number(100 * c.Size()),
					plain.Cell(t.Unit), string(verdict), plain.Cell(why), plain.Cell(whats(h.between(c.From, c.To))),
				})
			}
			for _, c := range t.Changes {
				add(map[bool]string{false: "step", true: "creep"}[c.Creep], c, "", "")
			}
			add("level", Change{From: t.from, To: t.to, Before: t.First, After: t.Latest}, t.Verdict, t.Why)
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func number(v float64) string { return plain.Field(v, 'g', 7) }

func whats(differences []likeness.Difference) string {
	names := make([]string, len(differences))
	for i, d := range differences {
		names[i] = d.What
	}
	return strings.Join(names, "; ")
}

// writeMetrics writes each history's verdict, and the two ends of each figure.
func writeMetrics(w io.Writer, histories []*History) error {
	sheet := doc.NewSheet("history")
	var (
		verdict   = sheet.Gauge("verdict", "1 for the history's verdict, and 0 for the others.", "cell", "verdict")
		nights    = sheet.Gauge("nights", "The number of results in the history.", "cell")
		measured  = sheet.Gauge("latest_timestamp_seconds", "When the latest result was measured.", "cell")
		first     = sheet.Gauge("first_level", "A figure's level at the start, in its unit.", doc.FigureLabels...)
		latest    = sheet.Gauge("latest_level", "A figure's level at the end, in its unit.", doc.FigureLabels...)
		regressed = sheet.Gauge("regressed", "1 if the figure ended worse than its threshold allows, and else 0.", doc.FigureLabels...)
	)
	for _, h := range histories {
		for _, v := range []judge.Verdict{judge.Pass, judge.Inconclusive, judge.Regression} {
			verdict.SetTrue(h.Verdict == v, h.Cell, string(v))
		}
		nights.Set(float64(len(h.Nights)), h.Cell)
		if n := len(h.Nights); n > 0 && !h.Nights[n-1].Outline.Created.IsZero() {
			measured.Set(float64(h.Nights[n-1].Outline.Created.Unix()), h.Cell)
		}
		for _, t := range h.Trends {
			labels := []string{h.Cell, t.Workload, t.Event, t.Reason, t.Metric, t.Unit}
			first.Set(t.First, labels...)
			latest.Set(t.Latest, labels...)
			regressed.SetTrue(t.Verdict == judge.Regression, labels...)
		}
	}
	return sheet.Write(w)
}
