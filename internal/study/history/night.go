package history

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"

	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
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
