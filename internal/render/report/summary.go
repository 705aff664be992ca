package report

import (
	"cmp"
	"io"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/result"
)

// Summarise writes a line for each workload of a run to out, and its warnings to errOut.
// next is the command that shows the rest.
func Summarise(out, errOut io.Writer, r *result.Result, next string) error {
	report, err := New(r, Options{})
	if err != nil {
		return err
	}
	t := doc.NewTable("lrrrl", "workload", "boots", "round trip", "exits/op", "mostly")
	var skipped []string
	for i := range r.Workloads {
		w := &r.Workloads[i]
		if w.Unsupported != "" {
			skipped = append(skipped, w.Name+" is unsupported: "+w.Unsupported)
			continue
		}
		if why := failure(w); why != "" {
			skipped = append(skipped, w.Name+" failed: "+why)
		}
		t.Add(summaryOf(w, r.Origin.Clock)...)
	}
	if r.Origin.Clock == result.ClockInstructions {
		skipped = append(skipped, "Times are instructions.")
	}
	return report.Write(out, errOut, func(_ *Report, w io.Writer) error {
		return doc.Doc{t, doc.Notes(skipped), doc.Command{Purpose: "To see every distribution and figure", Line: next}}.WriteText(w)
	})
}

// failure says why a test first failed, if it did.
func failure(w *result.Workload) (why string) {
	for i := range w.Boots {
		why = cmp.Or(why, w.Boots[i].Failure)
	}
	return firstLine(why)
}

// summaryOf gives a workload's first figure of its own, or else its dearest exit.
func summaryOf(w *result.Workload, clock string) []string {
	var ops, exits float64
	var trips []float64
	for _, b := range w.Boots {
		ops += float64(b.Ops)
		if b.RoundTrip > 0 {
			trips = append(trips, b.RoundTrip)
		}
	}
	rows := slices.DeleteFunc(w.Rows(), func(row result.Row) bool { return !row.IsExit() || row.Time.Count == 0 })
	for _, row := range rows {
		exits += float64(row.Time.Count)
	}
	busy := func(row result.Row) uint64 { return map[bool]uint64{false: row.Time.Sum}[row.Idle] }
	var mostly []string
	if len(rows) > 0 {
		most := slices.MaxFunc(rows, func(a, b result.Row) int { return cmp.Compare(busy(a), busy(b)) })
		mostly = append(mostly, most.Reason+", median "+plain.Value(most.Time.Quantile(0.5), clock))
	}
	if len(w.Boots) > 0 && len(w.Boots[0].Figures) > 0 && len(trips) == 0 {
		f := w.Boots[0].Figures[0]
		mostly = []string{f.Name + " " + plain.Value(f.Value, f.UnitOn(clock))}
	}
	if failure(w) != "" {
		mostly = []string{"FAILED"}
	}
	if w.Error != "" {
		mostly = append(mostly, "stopped short")
	}
	trip := math.NaN()
	if len(trips) > 0 {
		trip = stat.Mean(trips, nil)
	}
	return []string{w.Name, plain.Count(uint64(len(w.Boots))), plain.Value(trip, clock), plain.Value(exits/ops, ""), strings.Join(mostly, "; ")}
}
