package report

import (
	"encoding/csv"
	"io"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/result"
)

const csvColumns = "workload,event,reason,samples,total_ns,min_ns,max_ns,mean_ns,p50_ns,p90_ns,p99_ns," +
	"share_pct,rate_per_s,vmm_samples,vmm_ns,idle_samples,idle_ns,label,vm,vcpu,clock,vm_name," +
	"kernel_ns,preempted_ns,blocked_ns,slept_ns,guest_ns,preempted_by"

// writeCSV writes one record for each workload, event and reason.
func (r *Report) writeCSV(w io.Writer) error {
	out := csv.NewWriter(w)
	_ = out.Write(strings.Split(csvColumns, ",")) // Error reports any failed write.
	for _, s := range r.Sections {
		idle := map[result.Key]Line{}
		for _, line := range s.Lines {
			if line.Idle {
				idle[line.Key] = line
			}
		}
		for _, l := range slices.Concat(s.bootLines(), s.whole(r.Options.Key), s.costlyLines()) {
			if !r.Options.shows(l.Event) {
				continue
			}
			record := []string{plain.Cell(s.Workload.Name), l.Event, plain.Cell(l.Reason)}
			for _, figure := range []float64{
				float64(l.Time.Count), l.Total, l.Min, l.Max, l.Mean, l.P50, l.P90, l.P99, l.Share, l.Rate,
				known(float64(l.VMMExits), !math.IsNaN(l.VMM)), l.VMM, float64(idle[l.Key].Time.Count), idle[l.Key].Total,
			} {
				record = append(record, decimal(figure))
			}
			record = append(record, plain.Cell(l.Label),
				decimal(known(float64(s.Place.VM), s.Place.VM != 0)), decimal(known(float64(s.Place.VCPU), s.Place.VCPU >= 0)), s.clock(), plain.Cell(s.VMName(s.Place.VM)))
			for _, figure := range []float64{l.Kernel, l.Preempted, l.Blocked, l.Slept, l.Guest} {
				record = append(record, decimal(figure))
			}
			var taker string
			if len(l.PreemptedBy) > 0 {
				taker = l.PreemptedBy[0].Name
			}
			_ = out.Write(append(record, plain.Cell(taker)))
		}
	}
	out.Flush()
	return out.Error()
}

// bootLines gives each figure that is measured once a boot the form of a line,
// whose samples are the boots.
func (s *Section) bootLines() []Line {
	var lines []Line
	for _, figure := range bootFigures {
		if values := figure.values(s); len(values) > 0 {
			lines = append(lines, bootLine(figure.Key, values))
		}
	}
	return append(lines, s.ownLines()...)
}

// bootLine takes values in rising order.
func bootLine(key result.Key, values []float64) Line {
	l := blankLine(result.Row{Key: key, Time: result.Distribution{Count: uint64(len(values))}})
	l.Total, l.Min, l.Max, l.Mean = floats.Sum(values), values[0], values[len(values)-1], stat.Mean(values, nil)
	l.P50, l.P90, l.P99 = quantile(0.5, values, nil), quantile(0.9, values, nil), quantile(0.99, values, nil)
	return l
}

func (s *Section) clock() string {
	if s.Instructions {
		return result.ClockInstructions
	}
	return result.ClockWall
}

// known returns the figure if it is known, and otherwise NaN.
func known(figure float64, ok bool) float64 {
	if !ok {
		return math.NaN()
	}
	return figure
}

// decimal spells a figure for a program, to at most three places. An unknown
// figure is empty.
func decimal(figure float64) string {
	return strings.TrimSuffix(strings.TrimRight(plain.Field(figure, 'f', 3), "0"), ".")
}
