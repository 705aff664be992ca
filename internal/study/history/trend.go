package history

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/internal/render/output"
)

// Trend is one figure over the nights.
type Trend struct {
	figure.ID
	Label, Unit string
	// Values and Fitted have an entry for each night, NaN where there is none.
	Values, Fitted []float64
	// First and Latest are the levels at the two ends.
	First, Latest float64
	Threshold     float64
	Changes       []Change
	// Verdict is that of a finding in a comparison.
	Verdict judge.Verdict
	Why     string

	ground judge.Ground
	change float64
	// from and to index the first and the latest night that were judged.
	from, to int
	// noises are the nights' standard errors, and offset is added to a value before its logarithm is taken.
	noises  []float64
	offset  float64
	repeats bool
	fit     stepFit
}

// excused reports whether the trend rose and was let through.
func (t *Trend) excused() bool {
	return t.ground == judge.Traded || t.ground == judge.Moved || t.ground == judge.Accepted
}

// Change is a step between two nights, or creep over several.
type Change struct {
	Creep bool
	// From and To index the nights. For a step they are the last before it and
	// the first after it.
	From, To      int
	Before, After float64
}

// Size returns the change as a fraction.
func (c Change) Size() float64 { return judge.Change(c.Before, c.After) }

// PerNight returns the change from one night to the next, as a fraction.
func (c Change) PerNight() float64 { return math.Pow(1+c.Size(), 1/float64(c.To-c.From)) - 1 }

// Overall returns the change from the first level to the latest, as a fraction.
func (t *Trend) Overall() float64 { return t.change }

// Name says which of its workload's figures this is.
func (t *Trend) Name() string {
	return output.NameOf(t.ID, t.Label)
}

func (t *Trend) level(g segmentFit, night int) float64 {
	if value := math.Exp(g.At(night)) - t.offset; value > t.offset/1000 {
		return value
	}
	return 0
}

// explain splits the trend into stretches, and lists its steps and its creep.
func (t *Trend) explain(alpha float64) {
	logs := slices.Clone(t.Values)
	if t.offset == 0 && slices.Contains(logs, 0) {
		t.offset = max(tuning.Resolution*floats.Max(slices.DeleteFunc(slices.Clone(logs), math.IsNaN)), math.SmallestNonzeroFloat32)
	}
	for i := range logs {
		logs[i] = math.Log(logs[i] + t.offset)
	}
	slices.Sort(t.noises)
	t.fit = findSteps(logs, stepOptions{Alpha: alpha, Floor: max(tuning.Resolution/2, t.noises[len(t.noises)/2]), Repeats: t.repeats})
	t.Fitted = slices.Repeat([]float64{math.NaN()}, len(t.Values))
	for k, g := range t.fit.Segments {
		for night := g.First; night <= g.Last; night++ {
			t.Fitted[night] = t.level(g, night)
		}
		if k > 0 {
			// Where creep only begins or ends, the two lines meet and there is no step.
			before := t.fit.Segments[k-1]
			if before.Slope == 0 && g.Slope == 0 || t.differ(before, before.Last, g, before.Last) && t.differ(before, g.First, g, g.First) {
				t.Changes = append(t.Changes, Change{false, before.Last, g.First, t.level(before, before.Last), t.level(g, g.First)})
			}
		}
		if g.Slope != 0 {
			t.Changes = append(t.Changes, Change{true, g.First, g.Last, t.level(g, g.First), t.level(g, g.Last)})
		}
	}
}

func (t *Trend) differ(a segmentFit, i int, b segmentFit, j int) bool {
	rise, se := t.fit.Rise(a, i, b, j)
	return math.Abs(rise) > -distuv.UnitNormal.Quantile(tuning.FalseAlarms/2)*se
}
