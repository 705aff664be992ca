package qualify

import (
	"io"
	"math"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/render/doc"
)

// level is what a record keeps of a finding.
type level struct {
	Workload  string  `json:"workload"`
	Event     string  `json:"event"`
	Reason    string  `json:"reason"`
	Metric    string  `json:"metric"`
	Unit      string  `json:"unit"`
	Base      float64 `json:"base"`
	New       float64 `json:"new"`
	Regressed bool    `json:"regressed,omitempty"`
}

// levelsOf returns the figures that a pass needs, and any other that regressed.
func levelsOf(c *compare.Comparison) (levels []level) {
	for _, w := range c.Workloads {
		for _, f := range w.Findings {
			regressed, sum := f.Verdict == compare.Regression, f.Base+f.New
			if (f.Primary || regressed) && !math.IsNaN(sum) && !math.IsInf(sum, 0) {
				levels = append(levels, level{w.Name, f.Event, f.Reason, f.Metric, f.Unit, f.Base, f.New, regressed})
			}
		}
	}
	return levels
}

// metrics writes the verdicts and the figures in Prometheus's text format.
func (r *Summary) metrics(w io.Writer) error {
	sheet := doc.NewSheet("qualify")
	ofFigure := append([]string{"plan"}, doc.FigureLabels...)
	var (
		started   = sheet.Gauge("start_timestamp_seconds", "When the run began.", "plan")
		verdict   = sheet.Gauge("verdict", "1 for the cell's verdict, and 0 for the others.", "plan", "cell", "verdict")
		base      = sheet.Gauge("baseline_level", "A figure in the cell's baseline, in its unit.", ofFigure...)
		next      = sheet.Gauge("level", "A figure in this run, in its unit.", ofFigure...)
		regressed = sheet.Gauge("regressed", "1 if the figure regressed, and else 0.", ofFigure...)
	)
	started.Set(float64(r.Started.Unix()), r.Plan)
	for _, c := range r.rows {
		for _, o := range outcomes {
			verdict.SetTrue(c.Verdict == o.verdict, r.Plan, c.Name, o.Word)
		}
		if c.Verdict == "" {
			continue // Its record may have the figures of an earlier attempt.
		}
		for _, l := range c.Levels {
			labels := []string{r.Plan, c.Name, l.Workload, l.Event, l.Reason, l.Metric, l.Unit}
			base.Set(l.Base, labels...)
			next.Set(l.New, labels...)
			regressed.SetTrue(l.Regressed, labels...)
		}
	}
	return sheet.Write(w)
}
