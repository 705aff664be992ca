package judge

import (
	"math"

	"github.com/kvmbench/kvmbench/internal/judge/tuning"
)

// Level returns the level of one run's boots, and its standard error.
func Level(boots []float64) (level, se float64) {
	s := sampleOf(boots, make([]int, len(boots)), 1).summary()
	return s.level, math.Sqrt(s.boot.variance * s.share)
}

// Noise is what a figure's base says about its host, as fractions of its level.
type Noise struct {
	// Boots and Runs are the standard deviations between boots, and between runs beyond that.
	Boots, Runs float64
	// Reach is the rise that one more such run seldom shows, and Detectable the least
	// that would fail it four times in five.
	Reach, Detectable float64
}

// Noise imagines one more run compared against all of the base's.
func (f *Figure) Noise() Noise {
	t := f.shown
	t.to = t.base[:1].summary()
	t.to.boot = t.from.boot
	found := Noise{Boots: math.Sqrt(t.from.boot.variance) / f.Base}
	if t.from.runs > 1 {
		found.Runs = math.Sqrt(max(0, t.from.apart/(t.from.runs-1)-t.from.boot.variance*t.from.share*t.from.runs)) / f.Base
	}
	found.Detectable = (t.margin(f.level) + t.margin(0.2)) / f.Base
	// A threshold should follow the drift that was measured, and none that is assumed.
	t.drift = found.Runs
	found.Reach = t.margin(tuning.FalseAlarms/2) / f.Base
	return found
}
