package history

import (
	"fmt"
	"io"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/policy"
)

// scopes say which figures share an entry, from one each to one for a metric.
var scopes = []struct {
	remark string
	match  func(CalibratedFigure) string
}{
	{"", func(f CalibratedFigure) string {
		return fmt.Sprintf("workload: %q, event: %s, reason: %q, metric: %s", f.Workload, f.Event, f.Reason, f.Metric)
	}},
	{"the rows of a workload", func(f CalibratedFigure) string {
		return fmt.Sprintf("workload: %q, event: %s, metric: %s", f.Workload, f.Event, f.Metric)
	}},
	{"all workloads and rows", func(f CalibratedFigure) string { return fmt.Sprintf("event: %s, metric: %s", f.Event, f.Metric) }},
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

func (c *Calibration) policy(shared string, match func(CalibratedFigure) string) []byte {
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
