package judge

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/result"
)

// Weight is what an operation's change in the lab would cost on hardware.
type Weight struct {
	instruction.Cycles
	// change is the change in work, and ran that in all instructions that the lab ran.
	change result.Work
	ran    float64
	// costly is the most that its classes alone may cost.
	costly float64
}

// weigh adds the figure that stands for the lab's instructions and costly classes
// together, where the base has a profile of its operations.
func (w *Workload) weigh(arch string) {
	id := figure.ID{Workload: w.Name}.Whole(figure.Cycles)
	works := [2][]result.Work{w.base.Works(), w.next.Works()}
	if len(works[0]) == 0 {
		return
	}
	works = [2][]result.Work{steadied(works[0]), steadied(works[1])}
	base, weight := typical(arch, works[0]), &Weight{}
	change := func(work result.Work) result.Work {
		d := profile.Difference(base, work)
		maps.DeleteFunc(d.Costly, func(class string, _ float64) bool { return w.ruledApart(class, id) })
		return d
	}
	var sides [2]figure.Series
	for i := range sides {
		values := []float64{math.NaN()}
		if len(works[i]) > 0 {
			values = nil
		}
		for _, work := range works[i] {
			values = append(values, profile.Likely(arch, base)+profile.Likely(arch, change(work)))
		}
		sides[i] = figure.Series{ID: id, Unit: "cycles/op", Boots: [...][]float64{values, values, values}, Runs: make([]int, len(values))}
	}
	f := w.newFigure(sides[0], sides[1], [2][]int{sides[0].Runs, sides[1].Runs})
	if trip := w.whole(figure.RoundTrip); f.setting.Threshold == 0 {
		f.setting.Threshold = trip.setting.Threshold
	}
	w.byID[id], w.Figures = f, slices.Insert(w.Figures, 0, f)
	if len(works[1]) > 0 {
		weight.change = change(typical(arch, works[1]))
		weight.Cycles = profile.Cost(arch, weight.change)
		weight.costly = profile.Cost(arch, result.Work{Costly: weight.change.Costly}).High
		weight.ran = max(weight.change.Instructions+weight.change.LabOnly, ran(w.next)-ran(w.base))
		w.Weight, f.Weight = weight, weight
	}
}

// typical returns the mean of the boots that a level keeps.
func typical(arch string, works []result.Work) result.Work {
	sorted := slices.SortedFunc(slices.Values(works), func(a, b result.Work) int { return cmp.Compare(profile.Likely(arch, a), profile.Likely(arch, b)) })
	odd := int(tuning.OddBoots * float64(len(works)))
	return profile.Mean(sorted[odd : len(works)-odd])
}

// steadied gives each boot the median boot's classes. A timer tick can be in one boot's
// typical operation, and has costly instructions that the operation lacks.
func steadied(works []result.Work) []result.Work {
	if len(works) == 0 {
		return nil
	}
	median := map[string]float64{}
	for class := range works[0].Costly {
		var counts []float64
		for _, work := range works {
			counts = append(counts, work.Costly[class])
		}
		slices.Sort(counts)
		median[class] = counts[(len(counts)-1)/2]
	}
	works = slices.Clone(works)
	for i := range works {
		works[i].Costly = median
	}
	return works
}

// ran returns the instructions in a side's tree of calls, kvmbench's own among them.
func ran(s *figure.Side) (sum float64) {
	if i := slices.IndexFunc(s.Boots, func(b result.Boot) bool { return b.Profile != nil && len(b.Profile.Frames) > 0 }); i >= 0 {
		for _, frame := range s.Boots[i].Profile.Frames {
			if frame.Function != instruction.Idle {
				sum += frame.Instructions
			}
		}
	}
	return sum
}

// ruledApart reports whether the policy has its own say on a class, which is then not weighed with the rest.
func (w *Workload) ruledApart(name string, cycles figure.ID) bool {
	p := w.options.Policy
	class, _ := instruction.Lookup(name)
	all, _ := p.Accepts(cycles, 0, time.Now())
	return slices.ContainsFunc([]string{name, class.Within}, func(name string) bool {
		id := figure.ID{Workload: w.Name, Event: result.Costly, Reason: name, Metric: figure.Count}
		own, whole := p.For(id), p.For(cycles)
		accepted, _ := p.Accepts(id, 0, time.Now())
		return name != "" && (own.ReportOnly != whole.ReportOnly || own.Threshold > whole.Threshold || accepted && !all)
	})
}

// judgeCycles finishes the verdict on the weight, and reports whether it stands in for
// the figures that count instructions. It does unless it failed, which they then detail,
// or passed only by what the policy allows another figure.
func (w *Workload) judgeCycles() bool {
	f := w.whole(figure.Cycles)
	if w.Weight == nil || f.Threshold == 0 && f.Ground != ReportOnly {
		return false
	}
	own := *f
	own.setting = w.options.Policy.Own(f.ID)
	if own.setting.Threshold == w.options.Policy.Own(f.Whole(figure.Total)).Threshold { // No entry is for cycles alone.
		own.setting.Threshold = 0
	}
	eitherWay := w.Weight.Low <= -f.Allowance && w.Weight.High >= tuning.Unproven*f.Allowance
	switch {
	case f.Threshold == 0 || f.setting.Threshold > own.setting.Threshold && f.Verdict == Pass:
		return !own.setting.ReportOnly && f.rise() < w.threshold(&own)*f.Base
	case (eitherWay || f.Verdict == Regression) && w.Weight.costly < f.Allowance && w.whole(figure.Total).rise() > 0 && w.trade(w.whole(figure.RoundTrip)) == Pass:
		f.settle(Pass, Traded)
	case eitherWay:
		f.settle(Inconclusive, EitherWay)
	}
	return f.Verdict != Regression
}

// windowed reports whether the profile is of a whole window, and so has only KVM's work.
func (w *Workload) windowed() bool {
	return slices.ContainsFunc(w.next.Boots, func(b result.Boot) bool { return b.Profile != nil && b.Profile.Window })
}

// noteUncounted names the costly classes that the base cannot judge.
func (w *Workload) noteUncounted(arch string) {
	// Most tests never have one.
	if !slices.ContainsFunc(w.base.Boots, profiled) && (!w.test || slices.ContainsFunc(w.next.Boots, profiled)) {
		w.unchecked = append(w.unchecked, "cycles and costly instructions, since the base has no profile")
	}
	if works, set := w.base.Works(), instruction.For(arch); len(works) > 0 && set != nil {
		for _, class := range set.Classes() {
			if _, counted := works[0].Costly[class.Name]; !counted && !class.Priced() {
				w.unchecked = append(w.unchecked, "the costly class "+class.Name+", which the base could not count")
			}
		}
	}
}
