package history

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/policy"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/result"
)

// widest is the largest threshold worth having.
const widest = 1.0

// noisyFigure is the noise of one gated figure.
type noisyFigure struct {
	*judge.Figure
	judge.Noise
	// Advised is the threshold that the noise calls for, and is at least the default.
	Advised float64
}

// Calibration is the noise of a host.
type Calibration struct {
	Figures []noisyFigure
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
			found := noisyFigure{Figure: f, Noise: f.Noise(), Advised: f.Threshold}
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
	return len(slices.DeleteFunc(slices.Clone(c.Figures), func(f noisyFigure) bool { return f.Advised == f.Threshold }))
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

// scopes say which figures share an entry, from one each to one for a metric.
var scopes = []struct {
	remark string
	match  func(noisyFigure) string
}{
	{"", func(f noisyFigure) string {
		return fmt.Sprintf("workload: %q, event: %s, reason: %q, metric: %s", f.Workload, f.Event, f.Reason, f.Metric)
	}},
	{"the rows of a workload", func(f noisyFigure) string {
		return fmt.Sprintf("workload: %q, event: %s, metric: %s", f.Workload, f.Event, f.Metric)
	}},
	{"all workloads and rows", func(f noisyFigure) string { return fmt.Sprintf("event: %s, metric: %s", f.Event, f.Metric) }},
}

// WritePolicy writes a policy that widens the thresholds of the noisy figures.
// Where an entry for each would be more than a policy may hold, figures share one.
func (c *Calibration) WritePolicy(w io.Writer) (err error) {
	for _, scope := range scopes {
		text := c.policy(scope.remark, scope.match)
		err = policy.Fits(text)
		if err == nil {
			_, err = w.Write(text)
			break
		}
	}
	return err
}

func (c *Calibration) policy(shared string, match func(noisyFigure) string) []byte {
	var matches []string
	advised := map[string]float64{}
	for _, f := range c.Figures {
		if m := match(f); f.Advised > f.Threshold {
			if advised[m] == 0 {
				matches = append(matches, m)
			}
			advised[m] = max(advised[m], f.Advised)
		}
	}
	var out strings.Builder
	fmt.Fprintf(&out, "# Written by \"kvmbench calibrate\". Runs: %d. CPU: %s\n", figure.Runs(c.joined), plain.Line(c.joined.Origin.CPU))
	if shared != "" {
		fmt.Fprintf(&out, "# Too many figures are noisy for an entry each, so %s share the widest threshold that any needs.\n", shared)
	}
	out.WriteString("version: 1\nrules:")
	if len(matches) == 0 {
		out.WriteString(" [] # The default thresholds suit this host.")
	}
	for _, m := range matches {
		setting := "threshold: " + plain.Percent(advised[m])
		if advised[m] > widest && shared == "" {
			setting = "report-only: true"
		} else if advised[m] > widest {
			setting = "threshold: 100%" // One wild figure must not switch off the others.
		}
		fmt.Fprintf(&out, "\n  - {%s, %s}", m, setting)
	}
	return []byte(out.String() + "\n")
}
