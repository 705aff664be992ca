package history

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
)

// stepOptions say how much evidence a change needs.
type stepOptions struct {
	// Alpha is the chance of finding any change in a flat series.
	Alpha float64
	// Floor is the least standard deviation to assume. It must be above zero.
	Floor float64
	// Repeats says that the series is known to have little noise, so that even
	// two points can show a step.
	Repeats bool
}

// segmentFit is a stretch of the series with one level or one slope.
type segmentFit struct {
	// First and Last index the series, and Points counts the values used.
	First, Last, Points int
	// Slope is the rise from one index to the next.
	Slope float64

	meanX, meanY, spreadX float64
}

// At returns the fitted value at an index.
func (s segmentFit) At(i int) float64 { return s.meanY + s.Slope*(float64(i)-s.meanX) }

// variance returns that of At(i), in units of the noise's.
func (s segmentFit) variance(i int) float64 {
	v := 1 / float64(s.Points)
	if s.Slope != 0 {
		v += (float64(i) - s.meanX) * (float64(i) - s.meanX) / s.spreadX
	}
	return v
}

// stepFit is a series explained.
type stepFit struct {
	Segments []segmentFit
	// Spikes index the lone points that were set aside.
	Spikes []int
	// Noise is the standard deviation around the segments.
	Noise float64
}

// Rise returns how far b at index j lies above a at index i, and its standard error.
func (f stepFit) Rise(a segmentFit, i int, b segmentFit, j int) (rise, se float64) {
	return b.At(j) - a.At(i), f.Noise * math.Sqrt(a.variance(i)+b.variance(j))
}

// findSteps explains a series, in which NaN is a missing value. It has no segments
// when there are no values.
//
// It finds the split with the least penalised residual by optimal partitioning.
// The noise is not known, so a step or slope must improve the fit as much as a
// t test demands, at a level divided among all the places that it could be.
func findSteps(series []float64, o stepOptions) stepFit {
	var at []int
	for i, y := range series {
		if plain.Finite(y) {
			at = append(at, i)
		}
	}
	if len(at) == 0 {
		return stepFit{}
	}
	var fit stepFit
	rough := max(o.Floor, roughNoise(series, at))
	at, fit.Spikes = withoutSpikes(series, at, tuning.Spike*rough)

	n := len(at)
	s := newSums(series, at)
	weight := float64(n - 2)
	chi := distuv.ChiSquared{K: 1}
	p := penalties{step: chi.Quantile(1 - o.Alpha/2/float64(n)), slope: chi.Quantile(1 - o.Alpha/2)}
	floored := func(m model) float64 { return max(m.residual, float64(n)*o.Floor*o.Floor) }
	score := func(m model) float64 { return weight*math.Log(floored(m)) + m.penalty }

	// The best split depends on the noise, and the noise on the split. Each turn
	// improves both, from a start that is too low and from one that is too high.
	best, low := s.flat(), rough/2
	if n < 2*tuning.CreepNights { // Among so few differences, a step may be the typical one.
		low = o.Floor
	}
	if o.Repeats {
		best = s.partition(max(o.Floor, 2*low)*max(o.Floor, 2*low), p)
	}
	for _, variance := range []float64{low * low, floored(best) / weight} {
		for last := math.Inf(1); weight > 0 && !o.Repeats; {
			m := s.partition(variance, p)
			if score(m) < score(best) {
				best = m
			}
			if score(m) >= last || m.penalty == 0 {
				break
			}
			last, variance = score(m), floored(m)/weight
		}
	}
	fit.Segments = best.segments
	fit.Noise = max(o.Floor, math.Sqrt(best.residual/float64(max(1, n-len(best.segments)))))
	return fit
}

// roughNoise estimates the noise from the differences between neighbours, which
// a few steps do not move.
func roughNoise(series []float64, at []int) float64 {
	gaps := make([]float64, len(at)-1)
	for i := range gaps {
		gaps[i] = math.Abs(series[at[i+1]] - series[at[i]])
	}
	if len(gaps) == 0 {
		return 0
	}
	slices.Sort(gaps)
	return gaps[(len(gaps)-1)/2] / (math.Sqrt2 * distuv.UnitNormal.Quantile(0.75))
}

// withoutSpikes parts the points that leave a level and come straight back from
// the rest.
func withoutSpikes(series []float64, at []int, height float64) (kept, spikes []int) {
	for k, i := range at {
		if k > 0 && k < len(at)-1 {
			before, after := series[kept[len(kept)-1]], series[at[k+1]]
			if max(series[i]-max(before, after), min(before, after)-series[i]) > max(height, math.Abs(after-before)) {
				spikes = append(spikes, i)
				continue
			}
		}
		kept = append(kept, i)
	}
	return kept, spikes
}

// penalties are what a step and a slope must save, in variances.
type penalties struct{ step, slope float64 }

// model is one way to split a series.
type model struct {
	segments          []segmentFit
	residual, penalty float64
}

// sums holds running totals, from which any stretch is fitted in constant time.
type sums struct {
	at     []int
	origin float64
	totals []total
}

type total struct{ x, y, xx, xy, yy float64 }

func newSums(series []float64, at []int) *sums {
	s := &sums{at: at, origin: series[at[0]], totals: make([]total, len(at)+1)}
	for k, i := range at {
		t, x, y := s.totals[k], float64(i), series[i]-s.origin
		s.totals[k+1] = total{t.x + x, t.y + y, t.xx + x*x, t.xy + x*y, t.yy + y*y}
	}
	return s
}

// centred returns the sums of squares and products of the points from a up to b.
func (s *sums) centred(a, b int) (xx, xy, yy float64) {
	from, to, share := &s.totals[a], &s.totals[b], 1/float64(b-a)
	x, y := to.x-from.x, to.y-from.y
	return to.xx - from.xx - x*x*share, to.xy - from.xy - x*y*share, to.yy - from.yy - y*y*share
}

func (s *sums) segment(a, b int, sloping bool) (_ segmentFit, residual float64) {
	xx, xy, yy := s.centred(a, b)
	n := float64(b - a)
	g := segmentFit{
		First: s.at[a], Last: s.at[b-1], Points: b - a, spreadX: xx,
		meanX: (s.totals[b].x - s.totals[a].x) / n, meanY: s.origin + (s.totals[b].y-s.totals[a].y)/n,
	}
	if sloping {
		g.Slope = xy / xx
	}
	return g, max(0, yy-g.Slope*xy)
}

func (s *sums) flat() model {
	g, residual := s.segment(0, len(s.at), false)
	return model{segments: []segmentFit{g}, residual: residual}
}

// keptStarts bounds the search, so that its time grows only as the series does. The last
// stretch may start at one of so many recent places, or at one of the best older ones.
const keptStarts = 16

// partition returns the best model for a known variance.
func (s *sums) partition(variance float64, p penalties) model {
	type ending struct {
		cost    float64
		from    int
		sloping bool
	}
	step, slope := p.step*variance, p.slope*variance
	best := make([]ending, len(s.at)+1)
	var starts []ending
	for b := 1; b < len(best); b++ {
		best[b].cost, starts = math.Inf(1), append(starts, ending{from: b - 1})
		for i, start := range starts {
			xx, xy, cost := s.centred(start.from, b)
			sloping := b-start.from >= tuning.CreepNights && xy*xy > slope*xx
			if sloping {
				cost += slope - xy*xy/xx
			}
			starts[i] = ending{cost + best[start.from].cost + step, start.from, sloping}
			if starts[i].cost < best[b].cost {
				best[b] = starts[i]
			}
		}
		if len(starts) == 3*keptStarts {
			slices.SortFunc(starts[:2*keptStarts], func(x, y ending) int { return cmp.Compare(x.cost, y.cost) })
			starts = slices.Delete(starts, keptStarts, 2*keptStarts)
		}
	}
	var m model
	for b := len(s.at); b > 0; b = best[b].from {
		g, residual := s.segment(best[b].from, b, best[b].sloping)
		m.segments, m.residual = append(m.segments, g), m.residual+residual
		if best[b].sloping {
			m.penalty += p.slope
		}
	}
	m.penalty += p.step * float64(len(m.segments)-1)
	slices.Reverse(m.segments)
	return m
}
