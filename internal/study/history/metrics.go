package history

import (
	"io"

	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/render/doc"
)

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
