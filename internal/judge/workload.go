package judge

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/policy"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/result"
)

// Workload is one workload on both sides, and its verdict.
type Workload struct {
	Name    string
	Verdict Verdict
	// Problems say what evidence is missing, or why the workload was not judged.
	Problems []string
	Figures  []*Figure
	// Weight is set where both sides have a profile of an operation.
	Weight *Weight

	options    *Options
	base, next *figure.Side
	byID       map[figure.ID]*Figure
	// exits has the hidden counts of exits: of the workload, and of each vCPU.
	exits []*Figure
	// lab names the clock, on which one boot stands for all if the workload repeats.
	lab, repeats bool
	// loop is true when an operation is one exit, and retraced when tracepoints may have moved.
	loop, retraced bool
	// untraced is true when the trace cannot be judged, and disturbed when no time can.
	untraced, disturbed bool
	// retimed is true when only the trace's counts can be judged, and untimed when the guest's own times cannot be either.
	retimed, untimed bool
	// test is true for a test, whose pass is a claim by itself.
	test bool
	move move
	// flaw is the verdict that missing evidence forces, unless a figure regresses.
	flaw      Verdict
	notes     []note
	unchecked []string
}

// Figure is one figure on both sides, and its verdict. What is not known is NaN.
type Figure struct {
	figure.ID
	Label, Unit string
	// Base and New are the levels of the boots.
	Base, New           float64
	BaseBoots, NewBoots []float64
	// Threshold is the change that fails, or 0 for a figure that is not gated, and
	// Allowance is the least rise that does, in the figure's unit.
	Threshold, Allowance float64
	// Primary is true if a pass needs proof that the figure did not rise.
	Primary bool
	Verdict Verdict
	Ground  Ground
	// Detail says which exits rose, and Remark what the policy made of it.
	Detail, Remark string
	// Weight is set for the metric cycles.
	Weight *Weight
	// BootsNeeded is the boots a side that would likely settle it, or 0 if none would.
	BootsNeeded int

	metric     *figure.Metric
	base, next figure.Series
	runs       [2][]int
	setting    policy.Setting
	// shown tests the values. up tests the least rise that they allow, and down the least fall.
	shown, up, down trial
	// level is its chance of a false alarm, which it has as one of a family.
	level, family float64
}

// match pairs the two sides' figures.
func (w *Workload) match() {
	type key struct {
		figure.ID
		rank int
	}
	runs := [2][]int{w.runsOf(w.base), w.runsOf(w.next)}
	var keys []key
	sides := map[key]*[2]figure.Series{}
	for i, side := range []*figure.Side{w.base, w.next} {
		for _, s := range side.Figures() {
			k := key{s.ID, s.Rank}
			if sides[k] == nil { // A named figure may be on one side alone.
				other := s
				unknown := slices.Repeat([]float64{math.NaN()}, len(runs[1-i]))
				other.Boots = [...][]float64{unknown, unknown, unknown}
				other.Runs = runs[1-i]
				keys, sides[k] = append(keys, k), &[2]figure.Series{other, other}
			}
			sides[k][i] = s
		}
	}
	w.byID = map[figure.ID]*Figure{}
	for _, k := range keys {
		f := w.newFigure(sides[k][0], sides[k][1], runs)
		w.byID[f.ID] = f
		switch {
		case f.Metric == figure.Exits || f.Metric == figure.VCPUExits:
			w.exits = append(w.exits, f)
		case f.metric.Hidden:
		case f.setting.HasLimit && f.IsRow(), !math.IsNaN(f.Base) && (f.Metric != figure.Count && f.Event != result.Counter || f.Base != 0 || f.New != 0), f.New > 0, f.New == 0 && f.IsOwn():
			w.Figures = append(w.Figures, f)
		}
	}
}

// runsOf numbers a side's boots by their run. Runs differ only where a host can drift.
func (w *Workload) runsOf(s *figure.Side) []int {
	runs := make([]int, len(s.Boots))
	for i := 0; i < len(runs) && !w.lab; i++ {
		runs[i] = s.Boots[i].Run
	}
	return runs
}

func (w *Workload) newFigure(base, next figure.Series, runs [2][]int) *Figure {
	f := &Figure{
		ID: base.ID, Label: max(base.Label, next.Label), Unit: next.Unit, BaseBoots: base.Boots[figure.Value], NewBoots: next.Boots[figure.Value],
		metric: figure.Lookup(base.Metric), base: base, next: next, runs: runs, setting: w.options.Policy.For(base.ID),
	}
	f.shown = model{}.trial(f.samples(figure.Value, figure.Value))
	f.Base, f.New = f.metric.Sign()*f.shown.from.level+0, f.metric.Sign()*f.shown.to.level+0 // Adding 0 turns -0 into 0.
	if f.Metric == figure.Max && !math.IsNaN(f.Base+f.New) {
		f.Base, f.New = slices.Max(f.shown.base.all()), slices.Max(f.shown.next.all())
	}
	return f
}

func (f *Figure) samples(base, next figure.Bound) (sample, sample) {
	return sampleOf(f.base.Boots[base], f.runs[0], f.metric.Sign()), sampleOf(f.next.Boots[next], f.runs[1], f.metric.Sign())
}

// event returns a regression that is an occurrence, and no measurement.
func (w *Workload) event(id figure.ID, base, next float64, detail string) *Figure {
	f := &Figure{
		ID: id, Base: base, New: next, BaseBoots: []float64{base}, NewBoots: []float64{next}, Primary: true, Verdict: Regression, Ground: Happened, Detail: detail,
		metric: figure.Lookup(id.Metric), setting: w.options.Policy.For(id),
	}
	if f.setting.ReportOnly {
		f.Verdict = Info
	}
	return f
}

// find returns a figure, or one whose values are not known.
func (w *Workload) find(id figure.ID) *Figure {
	if f := w.byID[id]; f != nil {
		return f
	}
	return &Figure{ID: id, Base: math.NaN(), New: math.NaN()}
}

// whole returns a figure of the whole workload.
func (w *Workload) whole(metric string) *Figure {
	return w.find(figure.ID{Workload: w.Name}.Whole(metric))
}

// judge gives every figure its verdict, and then the workload.
func (w *Workload) judge() {
	w.Verdict = w.flaw
	if w.base == nil {
		return
	}
	for _, f := range w.Figures {
		f.decide(f.up)
	}
	w.excuse()
	w.doubtPreemptions()
	stopped := w.doubtWork()
	w.keepWorstVCPUs()
	lacked := figure.Missing(w.base.Workload)
	for _, cause := range slices.DeleteFunc(figure.Missing(w.next.Workload), func(k result.Key) bool { return slices.Contains(lacked, k) }) {
		w.Figures = append(w.Figures, w.event(figure.ID{Workload: w.Name, Event: cause.Event, Reason: cause.Reason, Metric: figure.Lost}, 0, 1,
			"the workload exists to cause these exits, and no longer does: a feature has stopped working, or the guest takes another path"))
	}
	judged := w.test
	for _, f := range w.Figures {
		if stopped && f.Verdict == Improvement {
			f.settle(Info, LessWork)
		}
		if body := w.find(f.With(figure.TrimmedMean)); f.IsRow() && f.metric.Heavy && f.Verdict == Regression && body.Verdict == Regression &&
			f.up.rise()-f.Base*body.Change() < f.Allowance/2 && w.options.Policy == nil {
			f.settle(Info, WithRow)
		}
		w.explain(f)
		w.applyPolicy(f)
		w.Verdict, judged = Worse(w.Verdict, f.Verdict), judged || f.Primary
	}
	switch {
	case w.Verdict == Regression || w.flaw != "":
		w.Verdict = Worse(w.Verdict, w.flaw)
	case judged:
		w.Verdict = Worse(w.Verdict, Pass)
	case w.Verdict == Inconclusive:
	case slices.ContainsFunc(w.Figures, func(f *Figure) bool { return f.setting.ReportOnly }):
		w.flawed(Info, "the policy makes its primary figures report-only")
		w.Verdict = Info
	default:
		w.flawed(Inconclusive, "no exit took any measurable time; the clock is too coarse, or the source has no vmexit rows")
		w.Verdict = Inconclusive
	}
}

// keepWorstVCPUs keeps, of each metric's ranks of vCPUs, the one that tells most.
func (w *Workload) keepWorstVCPUs() {
	worst := map[figure.ID]*Figure{}
	for _, f := range w.Figures {
		kept := worst[f.ID]
		if kept == nil || Worse(kept.Verdict, Pass) != Worse(Worse(kept.Verdict, f.Verdict), Pass) {
			worst[f.ID] = f
		}
	}
	w.Figures = slices.DeleteFunc(w.Figures, func(f *Figure) bool { return worst[f.ID] != f })
}

// labBoots and wallBoots are what a side with too few is told to measure. They are run's defaults.
const labBoots, wallBoots = 3, 10

// explain adds what a reader needs of a figure that did not pass.
func (w *Workload) explain(f *Figure) {
	if f.Verdict != Regression && f.Verdict != Inconclusive || f.Threshold == 0 {
		return
	}
	if f.rise() >= f.Allowance {
		f.Detail = w.next.Describe(&f.next)
	}
	switch {
	case f.Ground == Untested && w.lab:
		f.BootsNeeded = labBoots
	case f.Ground == Untested:
		f.BootsNeeded = wallBoots
	case f.Ground == Noisy || f.Ground == MayHaveRisen:
		f.BootsNeeded = f.bootsToSettle()
	}
}

// rise returns how much worse the level is.
func (f *Figure) rise() float64 { return f.metric.Sign() * (f.New - f.Base) }

// Change returns New over Base, less 1. It is 0 between two zeros.
func (f *Figure) Change() float64 { return Change(f.Base, f.New) }

// Levels returns Base and New as they are shown. Cycles are given only as a change,
// since a whole operation's have been several times off.
func (f *Figure) Levels() (base, next float64) { return f.Base - f.hidden(), f.New - f.hidden() }

// Samples returns BaseBoots and NewBoots as they are shown.
func (f *Figure) Samples() (base, next []float64) {
	base, next = slices.Clone(f.BaseBoots), slices.Clone(f.NewBoots)
	floats.AddConst(-f.hidden(), base)
	floats.AddConst(-f.hidden(), next)
	return base, next
}

func (f *Figure) hidden() float64 {
	if f.Metric == figure.Cycles {
		return f.Base
	}
	return 0
}

// Change returns after over before, less 1. It is 0 between two zeros.
func Change(before, after float64) float64 {
	if before == after {
		return 0
	}
	return after/before - 1
}

// Interval returns the ends of the change's 95% interval, which is not adjusted for
// the number of figures, and the chance of so large a rise, which is.
func (f *Figure) Interval() (low, high, p float64) {
	if f.Threshold == 0 || !f.shown.testable() {
		return math.NaN(), math.NaN(), math.NaN()
	}
	if f.Weight != nil {
		return f.Weight.Low / f.Base, f.Weight.High / f.Base, math.NaN()
	}
	margin := f.shown.margin(tuning.Misses/2) / f.Base
	p = math.NaN()
	if f.shown.from.boot.df+f.shown.to.boot.df > 0 {
		p = min(1, f.up.p(f.Allowance, true)*f.family)
	}
	if f.Base == 0 {
		return math.NaN(), math.NaN(), p
	}
	return max(-1, f.Change()-margin), f.Change() + margin, p
}
