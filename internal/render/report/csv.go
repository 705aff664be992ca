package report

import (
	"encoding/csv"
	"io"
	"math"
	"slices"
	"strings"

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
				decimal(known(float64(s.Place.VM), s.Place.VM != 0)), decimal(known(float64(s.Place.VCPU), s.Place.VCPU >= 0)), s.clock(), plain.Cell(s.vmName(s.Place.VM)))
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

// decimal spells a figure for a program, to at most three places. An unknown
// figure is empty.
func decimal(figure float64) string {
	return strings.TrimSuffix(strings.TrimRight(plain.Field(figure, 'f', 3), "0"), ".")
}
