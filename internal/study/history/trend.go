package history

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/result"
)

// Night is what a history keeps of one result.
type Night struct {
	// File names the result.
	File string
	// Outline is the result with one empty boot in each workload that is sound.
	Outline *result.Result
	// whole is the result itself. A long history reads it again if a verdict needs it.
	whole *result.Result
	// mark is the same in copies of one night.
	mark   [sha256.Size]byte
	points map[string][]point
}

// point is one figure on one night.
type point struct {
	figure.ID
	label, unit string
	// noise is the level's relative standard error, and least what matters in it.
	level, noise, least float64
	// repeats is true if the night can stand for others.
	repeats bool
}

// summarise reduces a result to the levels of the figures that can be gated.
func summarise(file string, r *result.Result) Night {
	night := Night{File: file, Outline: &result.Result{Created: r.Created, Origin: r.Origin}, whole: r, points: map[string][]point{}}
	hash := sha256.New()
	if r.Origin.Clock == result.ClockInstructions { // Its runs can be equal by right.
		fmt.Fprint(hash, map[bool]string{false: r.Created.String(), true: file}[r.Created.IsZero()])
	}
	for _, w := range r.Workloads {
		outline := w
		outline.Boots = nil
		for i := range w.Boots {
			fmt.Fprint(hash, w.Name, figure.Mark(&w.Boots[i]))
		}
		if judge.Sound(&w) {
			outline.Boots, night.points[w.Name] = []result.Boot{figure.Outline(&w)}, pointsOf(&w, &r.Origin)
		}
		fmt.Fprint(hash, w.Error)
		night.Outline.Workloads = append(night.Outline.Workloads, outline)
	}
	hash.Sum(night.mark[:0])
	return night
}

func pointsOf(w *result.Workload, o *result.Origin) (points []point) {
	var material float64
	for _, s := range figure.Alone(w, o).Figures() {
		m := figure.Lookup(s.Metric)
		level, se := judge.Level(s.Boots[figure.Value])
		if s.Metric == figure.Total && !s.IsRow() {
			material = tuning.Material * level
		}
		if m.Wall == 0 || s.Rank > 0 || s.Metric == figure.Total && s.IsRow() || s.ByChance && !m.Counts || math.IsNaN(level) {
			continue
		}
		p := point{ID: s.ID, label: s.Label, unit: s.Unit, level: level, least: s.Slack}
		if m.Counts {
			p.least = tuning.Few * s.OneExit
		} else if s.Metric == figure.Count {
			p.least = 1
		} else if s.Metric == figure.Tail {
			p.least = material
		}
		high, _ := judge.Level(s.Boots[figure.High])
		p.noise = max(se, (high-level)/2) / max(level+p.least, math.SmallestNonzeroFloat64)
		p.repeats = o.Clock == result.ClockInstructions && figure.Repeats(w) && !m.Varies && !s.ByChance
		points = append(points, p)
	}
	return slices.Clone(points)
}

// trendsOf turns one workload's nights of figures into figures over the nights.
func trendsOf(name string, nights []Night) (trends []*Trend) {
	index := map[figure.ID]*Trend{}
	for i, night := range nights {
		for _, p := range night.points[name] {
			t := index[p.ID]
			if t == nil {
				t = &Trend{ID: p.ID, Label: p.label, Unit: p.unit, Values: slices.Repeat([]float64{math.NaN()}, len(nights)), offset: p.least, repeats: p.repeats}
				index[p.ID], trends = t, append(trends, t)
			}
			if t.Unit == p.unit {
				t.Values[i], t.noises = p.level, append(t.noises, p.noise)
			}
		}
	}
	for _, t := range trends {
		for i := 0; i < len(nights) && t.IsRow() && figure.Lookup(t.Metric).Divided; i++ {
			if math.IsNaN(t.Values[i]) && nights[i].points[name] != nil {
				t.Values[i] = 0 // A reason that is absent did not happen.
			}
		}
	}
	return trends
}

// Trend is one figure over the nights.
type Trend struct {
	figure.ID
	Label, Unit string
	// Values and Fitted have an entry for each night, NaN where there is none.
	Values, Fitted []float64
	// First and Latest are the levels at the two ends.
	First, Latest float64
	// Overall is the change between those, as a fraction.
	Overall, Threshold float64
	Changes            []Change
	// Verdict is that of a finding in a comparison.
	Verdict judge.Verdict
	Why     string

	ground judge.Ground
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

// Name says which of its workload's figures this is.
func (t *Trend) Name() string { return output.NameOf(t.ID, t.Label) }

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

// leads reports whether the figure stands for its whole workload.
func (t *Trend) leads() bool {
	return !t.IsRow() && (t.Metric == figure.RoundTrip || t.Metric == figure.Total || t.Metric == figure.Time)
}
