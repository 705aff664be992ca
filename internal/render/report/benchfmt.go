package report

import (
	"fmt"
	"io"
	"math"
	"strings"

	"golang.org/x/perf/benchfmt"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/result"
)

// writeBenchfmt writes Go's benchmark format. Each workload and each row is a
// benchmark with one line for each boot, so benchstat takes boots as samples.
func (r *Report) writeBenchfmt(w io.Writer) error {
	// benchstat does not compare files whose configuration lines differ, so the
	// kernel and QEMU go in a line that it skips.
	if origin := Describe(r.Origin); origin != "" {
		fmt.Fprintln(w, "#", plain.Line(origin))
	}
	out := benchfmt.NewWriter(w)
	for _, s := range r.Sections {
		for _, boot := range s.Workload.Boots {
			for _, line := range r.benchmarks(&s, &boot) {
				if err := out.Write(&line); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (r *Report) benchmarks(s *Section, boot *result.Boot) []benchfmt.Result {
	var lines []benchfmt.Result
	add := func(name string, iterations uint64, values ...benchfmt.Value) {
		line := benchfmt.Result{Name: benchfmt.Name(name), Iters: int(max(1, iterations))}
		for _, value := range values {
			if !math.IsNaN(value.Value) && !math.IsInf(value.Value, 0) {
				line.Values = append(line.Values, benchfmt.Value{Value: math.Round(value.Value*1e3) / 1e3, Unit: value.Unit})
			}
		}
		lines = append(lines, line)
	}
	unit := s.clock()
	measured := func(figure float64, unit string) benchfmt.Value {
		return benchfmt.Value{Value: known(figure, figure > 0), Unit: unit}
	}
	exits := func(count uint64) benchfmt.Value {
		switch {
		case boot.Ops > 0:
			return benchfmt.Value{Value: float64(count) / float64(boot.Ops), Unit: "exits/op"}
		case boot.Window > 0: // benchstat takes more of a unit that ends in /s to be better.
			return benchfmt.Value{Value: float64(count) * 1e9 / float64(boot.Window), Unit: "exits/second"}
		}
		return benchfmt.Value{Value: float64(count), Unit: "exits"}
	}

	one := Section{Workload: result.Workload{Boots: []result.Boot{*boot}}}
	one.Lines = one.lines(result.Merge(boot.Rows), r.Options.Key)
	name := "KVM/workload=" + benchName(s.Name)
	if r.Options.Event == "" && (r.Origin.Capture != "table" || one.Totals().Exits > 0) {
		all := exits(one.Totals().Exits)
		all.Value = known(all.Value, all.Value > 0 || len(one.Lines) == 0)
		add(name, boot.Ops, measured(boot.RoundTrip, unit+"/op"), all,
			measured(float64(boot.HostCPU), "host-cpu-"+unit), measured(float64(boot.Start), "vm-start-"+unit))
	}
	for _, f := range boot.Figures {
		if r.Options.shows("guest") {
			add(name+"/guest="+benchName(f.Name), boot.Ops, benchfmt.Value{Value: f.Value, Unit: benchUnit(f, unit)})
		}
	}
	for _, l := range one.whole(r.Options.Key) {
		if !r.Options.shows(l.Event) {
			continue
		}
		values := []benchfmt.Value{exits(l.Time.Count)}
		if l.Row.Rate != nil {
			values[0] = benchfmt.Value{Value: *l.Row.Rate, Unit: "exits/second"}
		}
		if l.Event == result.Counter {
			values[0].Unit = strings.Replace(values[0].Unit, "exits", "count", 1)
		}
		if !l.Idle {
			values = append(values, measured(l.P50, "p50-"+unit), measured(l.P99, "p99-"+unit), measured(l.Mean, "mean-"+unit))
		}
		add(name+"/"+l.Event+"="+benchName(l.Reason), l.Time.Count, values...)
	}
	return lines
}

// benchName replaces the characters that end a name, or a part of one.
func benchName(name string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(plain.Line(name), "/", "_")), "_")
}

// benchUnit returns a figure's unit as one word.
func benchUnit(f result.Figure, clock string) string {
	unit := strings.Join(strings.Fields(plain.Line(f.UnitOn(clock))), "_")
	if unit == "" || unit[0] == '/' {
		return "count" + unit
	}
	return unit
}
