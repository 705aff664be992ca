package output

import (
	"encoding/csv"
	"io"
	"strconv"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
)

// CSV writes a line for each figure, for each workload with a problem, and for each check that was not made.
func CSV(w io.Writer, r Report) error {
	number := func(v float64, digits int) string { return plain.Field(plain.Round(v, digits), 'f', -1) }
	percent := func(fraction float64) string { return plain.Field(100*fraction, 'f', 3) }
	rows := [][]string{{
		"workload", "event", "reason", "metric", "base", "new", "change_pct", "verdict",
		"unit", "low_pct", "high_pct", "threshold_pct", "p", "primary", "boots_needed", "why",
	}}
	for _, check := range r.Unchecked {
		rows = append(rows, []string{"", figure.WorkloadEvent, "unchecked", "evidence", "", "", "", string(compare.Info), "", "", "", "", "", "false", "", plain.Cell(check)})
	}
	for _, workload := range r.Workloads {
		name := plain.Cell(workload.Name)
		if workload.Problem != "" {
			verdict := workload.Verdict
			if verdict == compare.Regression { // The figures regressed, and this line is about what is missing.
				verdict = compare.Inconclusive
			}
			rows = append(rows, []string{
				name, figure.WorkloadEvent, "evidence", "evidence", "", "", "", string(verdict),
				"", "", "", "", "", "true", "", plain.Cell(workload.Problem),
			})
		}
		for _, f := range workload.Findings {
			threshold, boots := "", ""
			if f.Threshold > 0 {
				threshold = number(100*f.Threshold, 6)
			}
			if f.BootsNeeded > 0 {
				boots = strconv.Itoa(f.BootsNeeded)
			}
			rows = append(rows, []string{
				name, plain.Cell(f.Event), plain.Cell(f.Reason), f.Metric, number(f.Base, 9), number(f.New, 9), percent(f.Change), string(f.Verdict),
				plain.Cell(f.Unit), percent(f.Low), percent(f.High), threshold, plain.Field(f.P, 'g', 3), strconv.FormatBool(f.Primary), boots, plain.Cell(f.Why),
			})
		}
	}
	return csv.NewWriter(w).WriteAll(append(rows, r.causeRecords()...))
}
