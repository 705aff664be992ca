package history

import (
	"cmp"
	"math"
	"slices"

	"github.com/kvmbench/kvmbench/internal/judge/tuning"
)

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
