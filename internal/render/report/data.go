package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"golang.org/x/perf/benchfmt"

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

// The JSON report holds finished figures, under the names of the CSV columns.
// A figure that the input cannot give is left out.
type (
	jsonReport struct {
		Format    string         `json:"format"`
		Version   int            `json:"version"`
		Origin    result.Origin  `json:"origin"`
		Warnings  []string       `json:"warnings,omitempty"`
		Workloads []jsonWorkload `json:"workloads"`
	}
	jsonWorkload struct {
		Name        string         `json:"name"`
		VM          int            `json:"vm,omitempty"`
		Names       map[int]string `json:"vm_names,omitempty"`
		VCPU        figure         `json:"vcpu,omitzero"`
		Clock       string         `json:"clock"`
		Boots       int            `json:"boots"`
		Unsupported string         `json:"unsupported,omitempty"`
		Error       string         `json:"error,omitempty"`
		Window      uint64         `json:"window_ns,omitempty"`
		Ops         uint64         `json:"ops,omitempty"`
		Overhead    figure         `json:"overhead_ns,omitzero"`
		Losses      result.Losses  `json:"losses"`
		Rows        []jsonRow      `json:"rows"`
		Sites       []result.Site  `json:"sites,omitempty"`
		Pages       []result.Site  `json:"pages,omitempty"`
		Slowest     []result.Exit  `json:"slowest,omitempty"`
	}
	jsonRow struct {
		result.Key
		Label   string `json:"label,omitempty"`
		Idle    bool   `json:"idle,omitempty"`
		Samples uint64 `json:"samples"`
		Total   figure `json:"total_ns,omitzero"`
		Min     figure `json:"min_ns,omitzero"`
		Max     figure `json:"max_ns,omitzero"`
		Mean    figure `json:"mean_ns,omitzero"`
		P50     figure `json:"p50_ns,omitzero"`
		P90     figure `json:"p90_ns,omitzero"`
		P99     figure `json:"p99_ns,omitzero"`
		Share   figure `json:"share_pct,omitzero"`
		Rate    figure `json:"rate_per_s,omitzero"`
		VMM     figure `json:"vmm_ns,omitzero"`

		Kernel      figure           `json:"kernel_ns,omitzero"`
		Preempted   figure           `json:"preempted_ns,omitzero"`
		Blocked     figure           `json:"blocked_ns,omitzero"`
		Slept       figure           `json:"slept_ns,omitzero"`
		Guest       figure           `json:"guest_ns,omitzero"`
		Returns     []result.Portion `json:"returns,omitempty"`
		PreemptedBy []result.Portion `json:"preempted_by,omitempty"`
	}
)

type figure float64

func (f figure) IsZero() bool { return math.IsNaN(float64(f)) || math.IsInf(float64(f), 0) }

func (f figure) MarshalJSON() ([]byte, error) { return []byte(decimal(float64(f))), nil }

func (r *Report) writeJSON(w io.Writer) error {
	out := jsonReport{"kvmbench-report", 1, r.Origin, r.Warnings(), []jsonWorkload{}}
	for _, s := range r.Sections {
		rows := []jsonRow{}
		var costly []Line
		if r.Options.Event == result.Costly {
			costly = s.costlyLines()
		}
		for _, l := range slices.Concat(s.bootLines(), s.Lines, costly) {
			if r.Options.shows(l.Event) {
				rows = append(rows, jsonRow{
					l.Key, l.Label, l.Idle, l.Time.Count, figure(l.Total), figure(l.Min), figure(l.Max), figure(l.Mean),
					figure(l.P50), figure(l.P90), figure(l.P99), figure(l.Share), figure(l.Rate), figure(l.VMM),
					figure(l.Kernel), figure(l.Preempted), figure(l.Blocked), figure(l.Slept), figure(l.Guest), l.Returns, l.PreemptedBy,
				})
			}
		}
		out.Workloads = append(out.Workloads, jsonWorkload{
			Name: s.Workload.Name, VM: s.Place.VM, Names: s.shownNames(), VCPU: figure(known(float64(s.Place.VCPU), s.Place.VCPU >= 0)),
			Clock: s.clock(), Boots: len(s.Workload.Boots), Unsupported: s.Workload.Unsupported, Error: s.Workload.Error,
			Window: s.Window, Ops: s.Ops, Overhead: figure(s.Totals().Overhead), Losses: s.Losses(),
			Rows: rows, Sites: s.sites(r.Options.Sites), Pages: s.pages(r.Options.Sites), Slowest: s.Slowest(r.Options.Slowest),
		})
	}
	return plain.WriteJSON(w, out)
}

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
