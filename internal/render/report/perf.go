package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/result"
)

var perfHeadings = map[string]string{
	result.VMExit: "VM-EXIT",
	result.Nested: "NESTED-EXIT",
	result.HCall:  "HCALL-EVENT",
	result.MMIO:   "MMIO Access",
	result.IOPort: "IO Port Access",
	result.MSR:    "MSR Access",
}

// PerfTable writes one kind of row in the layout of perf 6.12, for the scripts
// that read it. Like perf, it counts idle exits in its shares and totals.
func PerfTable(r *Report, w io.Writer) error {
	event, several := cmp.Or(r.Options.Event, result.VMExit), len(r.workloads()) > 1
	for _, s := range r.Sections {
		var lines []Line
		var samples uint64
		var total float64
		for _, l := range s.whole(r.Options.Key) {
			if l.Event == event {
				lines, samples, total = append(lines, l), samples+l.Time.Count, total+l.Total
			}
		}
		all := strconv.FormatUint(samples, 10)
		if exits, cut, exact := s.leftOut(event); cut {
			all, total = plain.Known("%.0f", known(float64(samples)+exits, exact)), math.NaN()
		}
		if several {
			fmt.Fprintf(w, "\nWorkload %s", plain.Line(s.Workload.Name))
		}
		fmt.Fprintf(w, "\n\nAnalyze events for %s:\n\n", r.Options.perfScope(s.Place))
		fmt.Fprintf(w, "%40s %10s %9s %9s %11s %11s %16s \n\n",
			perfHeadings[event], "Samples", "Samples%", "Time%", "Min Time", "Max Time", "Avg time")
		for _, l := range lines[:min(len(lines), cmp.Or(r.Options.Top, len(lines)))] {
			fmt.Fprintf(w, "%40s %10d %9s %9s %11s %11s %11s ( +-%8s )\n", plain.Line(l.Reason), l.Time.Count,
				plain.Known("%.2f%%", l.Share), plain.Known("%.2f%%", 100*l.Total/total),
				micros(l.Min), micros(l.Max), micros(l.Mean), plain.Known("%.2f%%", relativeError(&l)))
		}
		fmt.Fprintf(w, "\nTotal Samples:%s, Total events handled time:%s.\n\n", all, micros(total))
		if lost := s.Losses().Lost; lost > 0 {
			fmt.Fprintf(w, "\nLost events: %d\n\n", lost)
		}
	}
	return r.extras().WriteText(w)
}

func micros(ns float64) string { return plain.Known("%.2fus", ns/1e3) }

// relativeError is the standard error of the mean, as a percentage of the mean.
func relativeError(l *Line) float64 {
	values, counts := l.Time.Buckets()
	switch {
	case len(values) == 0:
		return math.NaN()
	case l.Time.Count < 2 || l.Mean == 0:
		return 0
	}
	return 100 * stat.StdErr(stat.StdDev(values, counts), float64(l.Time.Count)) / l.Mean
}

func (o Options) perfScope(place Place) string {
	if place.VM != 0 {
		o.VMs = []int{place.VM}
	}
	if place.VCPU >= 0 {
		o.VCPUs = []int{place.VCPU}
	}
	scope := func(all, some string, ids []int) string {
		if len(ids) == 0 {
			return all
		}
		return some + strings.ReplaceAll(list(ids, strconv.Itoa), " ", "")
	}
	return scope("all VMs", "pid(s) ", o.VMs) + ", " + scope("all VCPUs", "VCPU ", o.VCPUs)
}
