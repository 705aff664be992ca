// Package figure turns a workload's boots into figures, each with a value for each boot.
package figure

import (
	"maps"
	"math"
	"slices"

	"github.com/kvmbench/kvmbench/result"
)

// ID names a figure.
type ID struct{ Workload, Event, Reason, Metric string }

// With returns the ID of another metric of the same row.
func (id ID) With(metric string) ID {
	id.Metric = metric
	return id
}

// Whole returns the ID of a figure of the whole workload.
func (id ID) Whole(metric string) ID {
	m := Lookup(metric)
	return ID{id.Workload, m.Event, m.Reason, metric}
}

// Key returns the figure's row.
func (id ID) Key() result.Key { return result.Key{Event: id.Event, Reason: id.Reason} }

// IsRow reports whether the figure belongs to a row, not to a whole workload.
func (id ID) IsRow() bool {
	return id.Event != GuestEvent && id.Event != WorkloadEvent && id.Event != HostEvent && id.Event != result.Costly
}

// IsOwn reports whether the figure is one that the workload reports of itself.
func (id ID) IsOwn() bool { return id.Metric == Own || id.Metric == OwnHigher }

// Bound is a figure as it was measured, or an end of what chance and rounding within
// the boots leave open. Most figures have the same value for all three.
type Bound int

// The bounds.
const (
	Value Bound = iota
	Low
	High
	bounds
)

func (b Bound) lean() float64 { return [bounds]float64{Low: -1, High: 1}[b] }

// Series is one figure in each of a workload's boots.
type Series struct {
	ID
	// Rank numbers a vCPU's figure, from 0 for the highest in each boot. Ranks stand
	// in for names, since work moves between vCPUs.
	Rank  int
	Label string
	// Unit is "exits" or the clock, followed by "/" and the Per where it has one.
	Unit string
	// Boots has each bound in each boot. It is NaN where the figure does not apply or
	// is unknown, and 0 for the count or the time of a row that a boot does not have.
	Boots [bounds][]float64
	// Runs numbers the boots by their run.
	Runs []int
	// OneExit is what one exit in a boot adds to a count.
	OneExit float64
	// Sampling is the least noise between boots that a row's few exits leave, whatever the boots show.
	Sampling float64
	// Slack is that of [result.Figure].
	Slack float64
	// ByChance marks a row of the host's own interrupts, which no two boots have alike.
	ByChance bool
}

// Per is what counts and sums are divided by.
type Per string

// From best to worst. PerSecond is per vCPU too. A boot that gives no duration can only be taken whole.
const (
	PerOp     Per = "op"
	PerSecond Per = "s"
	PerBoot   Per = "boot"
)

// Basis returns the best divisor that every boot of the workloads has.
func Basis(workloads ...*result.Workload) Per {
	for _, per := range []Per{PerOp, PerSecond} {
		lacks := func(b result.Boot) bool { return per.of(&b) == 0 }
		if !slices.ContainsFunc(workloads, func(w *result.Workload) bool { return slices.ContainsFunc(w.Boots, lacks) }) {
			return per
		}
	}
	return PerBoot
}

func (p Per) of(b *result.Boot) float64 {
	switch p {
	case PerOp:
		return float64(b.Ops)
	case PerSecond:
		return float64(b.Window) / 1e9
	}
	return 1
}

// Runs returns the number of runs that a result was built from.
func Runs(r *result.Result) int {
	runs := map[int]bool{}
	for _, w := range r.Workloads {
		for _, boot := range w.Boots {
			runs[boot.Run] = true
		}
	}
	return len(runs)
}

// Figures returns the figures of the whole workload, and then those of each row that
// either side has.
func (s *Side) Figures() (all []Series) {
	for _, r := range s.other.rows {
		s.rowOf(&result.Row{Key: r.Key, Idle: r.idle, Label: r.label})
	}
	boots := s.measure()
	s.oneExit = float64(len(s.Boots)) / s.Exposure()
	for k := range Metrics {
		m := &Metrics[k]
		if m.ofBoot != nil {
			all = append(all, s.series(&boots, m, m.Event, m.Reason, m.ofBoot))
		}
		all = append(all, s.namedSeries(&boots, m)...)
		all = append(all, s.rankedSeries(&boots, m)...)
	}
	omitted := make([]func(result.Key) bool, len(s.Boots))
	for j, r := range s.rows {
		for k := range Metrics {
			m := &Metrics[k]
			if m.ofRow == nil || r.idle != (m.Name == IdleRate) || r.Event == result.Counter && m.Name != Rate {
				continue
			}
			found := s.series(&boots, m, r.Event, r.Reason, func(b *boot) float64 { return m.ofRow(&b.cells[j]) })
			found.Label, found.ByChance = r.label, r.byChance
			for i := range s.Boots {
				if m.Name == TrimmedMean {
					found.Sampling += boots[Value][i].cells[j].sampling / float64(len(s.Boots))
				}
				if omitted[i] == nil {
					omitted[i] = omissions(&s.Boots[i])
				}
				if r.boots[i].Time.Count == 0 && r.boots[i].Lacks == "" && omitted[i](r.Key) {
					found.Boots[Value][i], found.Boots[Low][i], found.Boots[High][i] = math.NaN(), math.NaN(), math.NaN()
				}
			}
			all = append(all, found)
		}
	}
	return all
}

// omissions returns [result.Boot.Omits] for rows that a boot lacks. Where their reasons
// have names, the answer is the same for a whole kind of row.
func omissions(b *result.Boot) func(result.Key) bool {
	byEvent := map[string]bool{}
	return func(key result.Key) bool {
		if _, known := byEvent[key.Event]; !known {
			byEvent[key.Event] = b.Omits(result.Key{Event: key.Event})
		}
		return byEvent[key.Event] || key.Reason == result.UnknownReason
	}
}

func (s *Side) series(boots *[bounds][]boot, m *Metric, event, reason string, of func(*boot) float64) Series {
	found := Series{ID: ID{s.Name, event, reason, m.Name}, Unit: s.clock, Runs: s.runs, OneExit: s.oneExit}
	divided := m.Divided && !IsLevel(found.Key())
	switch {
	case event == result.Counter:
		found.Unit = "count"
	case m.Counts:
		found.Unit = "exits"
	case m.Name == Count:
		found.Unit = "count/op"
	}
	if divided {
		found.Unit += "/" + string(s.per)
	}
	for bound := range bounds {
		found.Boots[bound] = make([]float64, len(s.Boots))
		for i := range s.Boots {
			value := of(&boots[bound][i])
			if divided {
				value /= s.divisors[i]
			}
			found.Boots[bound][i] = value
		}
	}
	return found
}

// namedSeries returns a metric's figures that each have a name of their own.
func (s *Side) namedSeries(boots *[bounds][]boot, m *Metric) (all []Series) {
	values, names := map[*result.Boot]map[string]float64{}, map[string]bool{}
	for i := 0; m.named != nil && i < len(s.Boots); i++ {
		values[&s.Boots[i]] = m.named(&boots[Value][i])
		for name := range values[&s.Boots[i]] {
			names[name] = true
		}
	}
	declared := map[string]result.Figure{}
	for _, b := range s.Boots {
		for _, f := range b.Figures {
			declared[f.Name] = f
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		found := s.series(boots, m, m.Event, name, func(b *boot) float64 {
			if value, given := values[b.Boot][name]; given {
				return value
			}
			return math.NaN()
		})
		if found.IsOwn() {
			found.Unit, found.Slack = declared[name].UnitOn(s.clock), declared[name].Slack
		}
		all = append(all, found)
	}
	return all
}

// rankedSeries returns a metric's figure for each rank of vCPU that both sides have.
func (s *Side) rankedSeries(boots *[bounds][]boot, m *Metric) (all []Series) {
	ranks := min(s.width, s.other.width)
	if m.ofVCPU == nil || ranks < 2 {
		return nil
	}
	// A figure per second is for one vCPU already.
	scale := s.divisors[0] / s.per.of(&s.Boots[0])
	sorted := map[*boot][]float64{}
	for bound := range bounds {
		for i := range s.Boots {
			b, values := &boots[bound][i], make([]float64, s.width)
			for j, v := range b.vcpus {
				values[j] = scale * m.ofVCPU(v)
			}
			slices.Sort(values)
			sorted[b] = values
		}
	}
	for rank := range ranks {
		found := s.series(boots, m, m.Event, m.Reason, func(b *boot) float64 {
			if b.vcpus == nil {
				return math.NaN()
			}
			return sorted[b][s.width-1-rank]
		})
		found.Rank, found.OneExit = rank, scale*found.OneExit
		all = append(all, found)
	}
	return all
}
