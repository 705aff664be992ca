package figure

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/result"
)

// Side is a workload on one side of a comparison, with its exits sorted into rows.
type Side struct {
	*result.Workload
	clock    string
	per      Per
	divisors []float64
	// tick is the step of the coarsest time stamps on either side.
	tick  float64
	rows  []*row
	index map[rowKey]*row
	// width is the most vCPUs that exit in a boot.
	width int
	// runs and oneExit are those of every [Series].
	runs    []int
	oneExit float64
	// works has an operation's work on hardware, for each boot with a profile.
	works []result.Work
	// other is the side that this one is compared with. It may be the same.
	other *Side
}

type rowKey struct {
	result.Key
	idle bool
}

// row is one reason in each boot, and all has its exits of all boots together.
type row struct {
	rowKey
	label    string
	byChance bool
	boots    []result.Row
	all      result.Distribution
}

// Pair prepares two workloads to be measured alike.
func Pair(base, next *result.Workload, o *result.Origin) (*Side, *Side) {
	a, b := newSide(base, o.Clock), newSide(next, o.Clock)
	works := profile.Works(o.Arch, base, next)
	a.works, b.works = works[0], works[1]
	a.other, b.other = b, a
	a.divideBy(Basis(base, next))
	b.divideBy(a.per)
	a.tick, b.tick = max(a.tick, b.tick), max(a.tick, b.tick)
	return a, b
}

// Alone prepares a workload that is compared with nothing.
func Alone(w *result.Workload, o *result.Origin) *Side {
	s := newSide(w, o.Clock)
	s.other, s.works = s, profile.Works(o.Arch, w, w)[0]
	s.divideBy(Basis(w))
	return s
}

func newSide(w *result.Workload, clock string) *Side {
	s := &Side{Workload: w, clock: clock, index: map[rowKey]*row{}, width: 1}
	for i := range w.Boots {
		b := &w.Boots[i]
		s.runs = append(s.runs, b.Run)
		s.tick, s.width = max(s.tick, float64(b.Tick)), max(s.width, len(vcpusOf(b, nil)))
		for _, merged := range result.Merge(b.Rows) {
			r := s.rowOf(&merged)
			if !merged.Idle && merged.Open > 0 { // An exit that never ends lasts as long as the window lets it.
				var open result.Distribution
				open.AddGroup(merged.Open, merged.OpenTime, merged.OpenTime/merged.Open, merged.OpenTime/merged.Open)
				merged.Time.Merge(&open)
			}
			r.boots[i] = merged
			r.all.Merge(&merged.Time)
		}
	}
	return s
}

func (s *Side) rowOf(like *result.Row) *row {
	key := rowKey{like.Key, like.Idle}
	if s.index[key] == nil {
		byChance := like.IsExit() && arch.IsHostInterrupt(like.Reason) && !IsCause(s.Workload, like.Key)
		s.index[key] = &row{rowKey: key, label: like.Label, byChance: byChance, boots: make([]result.Row, len(s.Boots))}
		s.rows = append(s.rows, s.index[key])
	}
	return s.index[key]
}

// Works returns an operation's work on hardware, in each boot that shows it.
func (s *Side) Works() []result.Work { return s.works }

func (s *Side) counted(class string) bool {
	return slices.ContainsFunc(s.Boots, func(b result.Boot) bool {
		if b.Profile == nil {
			return false
		}
		_, has := b.Profile.Costly[class]
		return has
	})
}

// tracedOnly reports whether the side took an own figure just once, which was while tracing.
func (s *Side) tracedOnly(name string) bool {
	return slices.ContainsFunc(s.Boots[0].Figures, func(f result.Figure) bool { return f.Name == name && f.Traced == nil })
}

// Per returns what the side's counts and sums are divided by.
func (s *Side) Per() Per { return s.per }

// divideBy gives each boot its divisor: its operations, or its seconds times its vCPUs.
func (s *Side) divideBy(per Per) {
	s.per = per
	for i := range s.Boots {
		s.divisors = append(s.divisors, per.of(&s.Boots[i]))
		if per == PerSecond && !Tabular(&s.Boots[i]) {
			s.divisors[i] *= float64(s.width)
		}
	}
}

// Exposure returns the divisors of all boots together.
func (s *Side) Exposure() float64 { return floats.Sum(s.divisors) }

// lengths returns some of a boot's exits as the coarser side's time stamps would show them.
func (s *Side) lengths(d *result.Distribution, b *result.Boot) Lengths {
	if float64(b.Tick) >= s.tick {
		return lengthsOf(d, 0)
	}
	return lengthsOf(d, s.tick)
}

// Lengths returns the non-idle exits of all boots: those of a figure's row, or else all.
func (s *Side) Lengths(id ID) Lengths {
	if r := s.index[rowKey{Key: id.Key()}]; r != nil {
		return s.lengths(&r.all, &s.Boots[0])
	}
	var all result.Distribution
	for i := 0; i < len(s.rows) && !id.IsRow(); i++ {
		if r := s.rows[i]; r.IsExit() && !r.idle {
			all.Merge(&r.all)
		}
	}
	return s.lengths(&all, &s.Boots[0])
}

// ceiling returns the length above which a row's exits may be there by chance: they
// are among the slowest few, and slower than any on the other side.
func (s *Side) ceiling(r *row) (length float64) {
	if rank := float64(r.all.Count) - tuning.Slowest; rank > 0 {
		length = r.all.Quantile((rank - 0.5) / float64(r.all.Count))
	}
	if other := s.other.index[r.rowKey]; other != nil {
		length = max(length, float64(other.all.Max))
	}
	if math.IsNaN(length) { // A table has no lengths.
		return math.Inf(1)
	}
	return length + s.tick
}

// boot is one bound of what a boot measured.
type boot struct {
	*result.Boot
	side *Side
	// cells has an entry for each of the side's rows.
	cells []cell
	vcpus []*vcpu
	work  *result.Work
}

// measure returns each bound of each boot.
func (s *Side) measure() (boots [bounds][]boot) {
	ceilings := map[rowKey]float64{}
	for _, r := range s.rows {
		ceilings[r.rowKey] = s.ceiling(r)
	}
	works := s.works
	for i := range s.Boots {
		b := &s.Boots[i]
		var work *result.Work
		if b.Profile != nil && len(works) > 0 {
			work, works = &works[0], works[1:]
		}
		for bound := range bounds {
			boots[bound] = append(boots[bound], boot{Boot: b, side: s, cells: make([]cell, len(s.rows)), work: work})
		}
		for j, r := range s.rows {
			var l Lengths
			if !r.idle {
				l = s.lengths(&r.boots[i].Time, b)
			}
			for bound, ceiling := range [bounds]float64{Value: math.Inf(1), Low: ceilings[r.rowKey], High: math.Inf(1)} {
				c := &boots[bound][i].cells[j]
				c.Row, c.byChance = &r.boots[i], r.byChance
				c.measure(l, Bound(bound), s.tick, ceiling)
			}
		}
		if min(s.width, s.other.width) > 1 && !Tabular(b) {
			boots[Value][i].vcpus, boots[Low][i].vcpus = vcpusOf(b, nil), vcpusOf(b, ceilings)
			boots[High][i].vcpus = boots[Value][i].vcpus
		}
	}
	return boots
}

// overExits adds up a figure over the workload's non-idle exits, if all are known.
func overExits(of func(*cell) float64) func(*boot) float64 {
	return func(b *boot) (sum float64) {
		if Tabular(b.Boot) {
			return math.NaN()
		}
		for i, r := range b.side.rows {
			if r.IsExit() && !r.idle {
				sum += of(&b.cells[i])
			}
		}
		return sum
	}
}

// elapsed is the time that the operations took. It applies only where they are counted.
func (b *boot) elapsed() float64 {
	if b.side.per != PerOp {
		return math.NaN()
	}
	return max(0, measured(float64(b.Window))-overExits(func(c *cell) float64 { return c.excess })(b))
}

// Width returns the most vCPUs that exit in a boot.
func (s *Side) Width() int { return s.width }
