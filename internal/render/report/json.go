package report

import (
	"io"
	"math"
	"slices"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/result"
)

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
