// This file splits a series into flat and sloping stretches.
//
// It finds the split with the least penalised residual by optimal partitioning.
// The noise is not known, so a step or slope must improve the fit as much as a
// t test demands, at a level divided among all the places that it could be.

package history

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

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
func findSteps(series []float64, o stepOptions) stepFit {
	var at []int
	for i, y := range series {
		if !math.IsNaN(y) && !math.IsInf(y, 0) {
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
