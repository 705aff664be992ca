// This file measures a host's noise from unchanged runs, and writes the
// policy that suits it.

package history

import (
	"errors"
	"io"
	"math"
	"slices"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/result"
)

// widest is the largest threshold worth having.
const widest = 1.0

// CalibratedFigure is the noise of one gated figure.
type CalibratedFigure struct {
	*judge.Figure
	judge.Noise
	// Advised is the threshold that the noise calls for, and is at least the default.
	Advised float64
}

// Calibration is the noise of a host.
type Calibration struct {
	Figures []CalibratedFigure
	joined  *result.Result
}

// Calibrate calibrates on a result whose boots are numbered by run.
func Calibrate(joined *result.Result) (*Calibration, error) {
	self, err := judge.Results(joined, joined, judge.Options{})
	if err != nil {
		return nil, err
	}
	c := &Calibration{joined: joined}
	for _, w := range self.Workloads {
		for _, f := range w.Figures {
			if f.Threshold == 0 || f.Metric == figure.Count || len(f.BaseBoots) < 2 || !(slices.Min(f.BaseBoots) > 0) {
				continue
			}
			found := CalibratedFigure{Figure: f, Noise: f.Noise(), Advised: f.Threshold}
			if found.Reach*f.Base > f.Allowance {
				found.Advised = math.Ceil(200*found.Reach) / 200
			}
			found.Detectable = max(found.Detectable, found.Advised)
			c.Figures = append(c.Figures, found)
		}
	}
	if len(c.Figures) == 0 {
		return nil, errors.New("noise shows only between boots; give results with two or more boots of a workload, better five runs of ten")
	}
	return c, nil
}

// Changed counts the figures for which the policy has a rule.
func (c *Calibration) Changed() int {
	return len(slices.DeleteFunc(slices.Clone(c.Figures), func(f CalibratedFigure) bool { return f.Advised == f.Threshold }))
}

// WriteTable writes each figure's noise.
func (c *Calibration) WriteTable(w io.Writer) error {
	rows := [][]string{{"workload", "figure", "value", "between boots", "between runs", "detectable", "threshold"}}
	several := figure.Runs(c.joined) > 1
	for _, f := range c.Figures {
		level, runs, threshold := plain.Value(f.Base, f.Unit), "-", plain.Percent(f.Threshold)
		if f.Metric == figure.Cycles { // They are given only as a change.
			level = "-"
		}
		if several {
			runs = plain.Percent(f.Runs)
		}
		if f.Advised > widest {
			threshold += " -> report-only"
		} else if f.Advised > f.Threshold {
			threshold += " -> " + plain.Percent(f.Advised)
		}
		rows = append(rows, []string{
			f.Workload, output.NameOf(f.ID, f.Label), level, plain.Percent(f.Boots), runs, plain.Percent(f.Detectable), threshold,
		})
	}
	_, err := io.WriteString(w, doc.Columns("llrrrrl", rows))
	return err
}
