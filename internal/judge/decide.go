package judge

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
)

func (f *Figure) settle(verdict Verdict, ground Ground) { f.Verdict, f.Ground = verdict, ground }

// decide judges a gated figure by itself, on a trial of its rise.
func (f *Figure) decide(t trial) {
	if f.Threshold == 0 {
		return
	}
	if f.unknown() {
		f.settle(Inconclusive, Unknown)
		return
	}
	over, fails := t.rise() > 0 && t.rise() >= f.Allowance*(1-1e-9), f.Allowance+f.resolution()
	switch {
	case over && t.rise() >= fails && t.p(fails, true) <= f.level:
		f.settle(Regression, Rose)
	case over && t.p(f.Allowance, true) <= f.level:
		f.settle(Inconclusive, OnThreshold)
	case over && t.drift > 0 && t.p(f.Allowance, false) <= f.level:
		f.settle(Inconclusive, MayHaveDrifted)
	case over && t.p(f.Allowance, true) <= tuning.Unproven*f.level:
		f.settle(Inconclusive, MayHaveRisen)
	case !t.testable() && (f.Primary || f.far(t)):
		f.settle(Inconclusive, Untested)
	case !t.testable():
		f.settle(Info, Untested)
	case over && (f.Primary || f.far(t) || f.past(t)):
		f.settle(Inconclusive, MayHaveRisen)
	case f.strays(t):
		f.settle(Inconclusive, MayHaveRisen)
	case over:
		f.settle(Info, MayHaveRisen)
	case f.down.rise() > 0 && f.down.rise() >= f.Allowance && f.down.p(f.Allowance, true) <= f.level:
		f.settle(Improvement, Fell)
	case t.to.level == 0 && t.from.level == 0, t.under(tuning.Unproven*f.Allowance, f.misses()):
		f.settle(Pass, Held)
	case f.Primary:
		f.settle(Inconclusive, Noisy)
	default:
		f.settle(Info, Noisy)
	}
}

// misses returns the chance that the figure lies above its interval. A caller that looks
// more than once gives each look a part of the false alarms, and so of these.
func (f *Figure) misses() float64 { return tuning.Misses * min(1, f.level*f.family/tuning.FalseAlarms) }

// resolution returns the least change of a figure that is measured.
func (f *Figure) resolution() float64 {
	switch {
	case f.Metric == figure.Count:
		return 0
	case f.metric.Counts:
		return max(tuning.Resolution*f.Base, f.next.OneExit)
	}
	return tuning.Resolution * f.Base
}

// unknown reports whether the new side lacks what the base measured: in its latest
// run or, for a primary figure, in any boot. A row's figures do not apply to a boot
// without its exits.
func (f *Figure) unknown() bool {
	if f.IsRow() {
		return false
	}
	return math.IsNaN(f.latest()) || f.Primary && slices.ContainsFunc(f.NewBoots, math.IsNaN) ||
		f.Metric == figure.RoundTrip && slices.ContainsFunc(f.BaseBoots, math.IsNaN)
}

// latest returns the level of the new side's latest run, as a cost.
func (f *Figure) latest() float64 {
	var values []float64
	for i, run := range f.next.Runs {
		if run == f.next.Runs[len(f.next.Runs)-1] {
			values = append(values, f.NewBoots[i])
		}
	}
	return sampleOf(values, make([]int, len(values)), f.metric.Sign()).summary().level
}

// far reports whether a rise is so large that no noise lets it pass. Where one
// preemption can multiply the figure, even the best new boot must have it.
func (f *Figure) far(t trial) bool {
	level := t.to.level
	if f.metric.Heavy {
		level = t.next.all()[0]
	}
	return level > t.from.level && level-t.from.level >= tuning.Far*f.Allowance
}

// strays reports whether several boots of a whole workload are far worse than any of the base's,
// which neither trimming nor their spread may hide. Where a preemption can do that, most must be.
func (f *Figure) strays(t trial) bool {
	boots, least := t.next.all(), tuning.Stray
	if f.metric.Heavy {
		least = max(least, len(boots)/2+1)
	}
	return !f.IsRow() && (f.Primary || f.metric.Heavy) && len(boots) >= least && boots[len(boots)-least]-slices.Max(t.base.all()) > tuning.Far*f.Allowance
}

// past reports whether a figure that preemptions leave alone is evidently past its
// threshold, taken as the only figure.
func (f *Figure) past(t trial) bool {
	return !f.metric.Heavy && t.with(func(cost float64) float64 { return cost - f.Allowance }).p(0, false) <= tuning.FalseAlarms
}

// maxBoots is the most boots that a figure will ask for.
const maxBoots = 1000

// bootsToSettle returns the boots a side that would likely settle a figure, or 0.
func (f *Figure) bootsToSettle() int {
	gap, chance := tuning.Unproven*f.Allowance-f.up.rise(), tuning.Misses
	t := f.up
	if t.rise() >= f.Allowance {
		gap, chance = t.rise(), f.level
	} else if t.from.runs+t.to.runs == 2 {
		t.drift = 0
	}
	for n := min(len(f.BaseBoots), len(f.NewBoots)) + 1; n <= maxBoots; n += 1 + n/20 {
		// The next estimate will differ from this one, so leave it some room.
		// This asks whether the margin is under that, without the cost of a quantile.
		more := t.grown(n)
		if slices.ContainsFunc(more.noises(more.from, more.to, true), func(of noise) bool { return gap > 0 && of.t().Survival(0.75*gap) < chance }) {
			return n
		}
	}
	return 0
}

// applyPolicy accepts a known regression, and then holds the figure to its limit.
func (w *Workload) applyPolicy(f *Figure) {
	rose := f.rise() > 0 && f.rise() >= f.Allowance
	if f.Verdict == Regression || f.Verdict == Inconclusive && (rose || f.Ground == SlowExits) && (f.Ground != Untested || !f.Primary) {
		var accepted bool
		accepted, f.Remark = w.options.Policy.Accepts(f.ID, f.metric.Sign()*f.Change(), time.Now())
		if accepted {
			f.settle(Info, Accepted)
		}
	}
	limit := f.metric.Sign()*f.setting.Limit + f.hidden()
	switch {
	case !f.setting.HasLimit || w.untraced || w.disturbed || f.IsRow() && w.find(f.With(figure.Rate)).New == 0:
	case f.metric.Sign()*f.New > limit || f.latest() > limit:
		f.settle(Regression, PastLimit)
		f.Remark = fmt.Sprintf("past the policy's limit of %.10g %s", f.setting.Limit, f.Unit)
	case (math.IsNaN(f.New) || f.unknown()) && f.Verdict != Regression:
		f.settle(Inconclusive, LimitUnchecked)
	}
}
