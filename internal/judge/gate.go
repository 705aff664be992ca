package judge

import (
	"math"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/result"
)

// gate decides which figures are judged, what rise fails each, and how it is tested.
func (w *Workload) gate() {
	for _, f := range w.Figures {
		f.Threshold = w.threshold(f)
		f.Allowance = w.allowance(f)
		f.Verdict, f.Ground = Info, w.ungated(f)
		if f.Ground != Gated {
			f.Threshold = 0
		}
		f.Primary = f.Threshold > 0 && w.primary(f)
		if f.Threshold > 0 || f.Metric == figure.Sum || f.Metric == figure.Time { // A trade rests on these two.
			w.prepare(f)
		}
	}
}

func (w *Workload) threshold(f *Figure) float64 {
	switch {
	case f.metric.Wall == 0 || f.Metric == figure.Total && f.IsRow():
		return 0
	case f.setting.Threshold > 0:
		return f.setting.Threshold
	case f.Metric == figure.Cycles && math.IsNaN(w.whole(figure.RoundTrip).Base) && !w.windowed():
		// Its operation is some steps that it times itself, so it is no steadier than they are.
		return figure.Lookup(figure.Own).On(w.lab)
	case w.options.Threshold != nil:
		return w.options.Threshold(f.metric, w.lab)
	case w.test && f.Metric == figure.Rate:
		return tuning.TestExits
	}
	return f.metric.On(w.lab)
}

// material returns the least time that a part must add in order to fail by itself.
func (w *Workload) material() float64 {
	return tuning.Material * max(w.whole(figure.Total).Base, w.leastTime())
}

// leastTime stands in for the exit time of an operation that has next to none.
func (w *Workload) leastTime() float64 {
	if trip := w.whole(figure.RoundTrip).Base; trip > 0 && w.base.Per() == figure.PerOp {
		return tuning.Material * trip
	}
	return tuning.Material * w.whole(figure.Time).Base
}

// tickShare returns the part of a short program's exits that one tick more can add.
func (w *Workload) tickShare() float64 {
	if exits := w.whole(figure.Exits).Base; !w.repeats && exits > 0 {
		return min(figure.Lookup(figure.Time).Wall, tuning.Few*w.whole(figure.Total).next.OneExit/exits)
	}
	return 0
}

// allowance returns the rise that fails: the threshold's share of the base, or the
// least that matters if that is more.
func (w *Workload) allowance(f *Figure) float64 {
	share, few := f.Threshold*f.Base, tuning.Few*f.next.OneExit
	rate := w.find(f.With(figure.Rate)).New
	switch f.Metric {
	case figure.Time:
		return max(share, f.Threshold*w.leastTime())
	case figure.Total:
		return max(share, f.Base*w.tickShare(), f.Threshold*w.leastTime())
	case figure.Cycles:
		if w.windowed() && !w.untimed {
			return max(share, f.Base*w.tickShare())
		}
	case figure.TrimmedMean:
		if f.next.ByChance {
			return max(share, w.material()/rate)
		}
		return max(share, f.Base*f.next.OneExit/rate)
	case figure.P99:
		return max(share, w.material()/(tuning.Tail*rate))
	case figure.Tail:
		return max(share, w.material())
	case figure.WorstVCPU:
		return max(share, w.material()*f.next.OneExit/w.whole(figure.Time).next.OneExit/float64(w.base.Width()))
	case figure.Rate:
		if f.Event == result.Counter { // It has no price, so it must be material beside the exits.
			few = max(few, tuning.Material*w.whole(figure.Exits).Base)
		}
		if cost := w.find(f.With(figure.TrimmedMean)).New; cost > 0 {
			few = max(few, w.material()/cost)
		}
		return max(share, few)
	case figure.IdleRate, figure.WorstIdle:
		return max(share, few)
	case figure.Count:
		// An operation of one exit always takes one path. Others vary in how often they wait.
		class, _ := instruction.Lookup(f.Reason)
		if w.loop && f.setting.Threshold == 0 {
			share = 0
		}
		if cycles := w.whole(figure.Cycles).Base; class.Shared > 0 && cycles > 0 {
			share = max(share, tuning.Material*cycles/class.Shared)
		}
		return max(share, (1-tuning.Tail)*class.Threshold)
	}
	return max(share, f.next.Slack)
}

// ungated says why a figure is only shown. Leaving out those that could never fail
// keeps them from weakening the tests of the others.
func (w *Workload) ungated(f *Figure) Ground {
	traced := f.Event != figure.GuestEvent && f.Event != result.Costly && f.Metric != figure.Cycles
	_, known := instruction.Lookup(f.Reason)
	switch {
	case f.Threshold == 0, f.Metric == figure.Count && !known, f.Event == result.Counter && (!arch.IsCost(f.Reason) || figure.Tabular(&w.next.Boots[0])):
		return Shown
	case w.test && traced && f.metric.Counts && !w.countsForTest(f):
		return Shown
	case f.setting.ReportOnly:
		return ReportOnly
	case w.disturbed, w.untraced && traced, w.retimed && traced && !f.metric.Counts && f.Metric != figure.Start, f.IsRow() && math.IsNaN(w.find(f.With(figure.Rate)).New) && f.Metric != figure.IdleRate:
		return Unsound
	case w.untimed && (f.Metric == figure.RoundTrip || f.IsOwn() && (w.test || f.Unit == result.ClockInstructions)):
		return Unsound
	case !f.IsRow() && math.IsNaN(f.Base):
		return NotInBase
	case f.Event == result.Counter && math.IsNaN(f.Base):
		return NotInBase
	case f.IsRow() && w.find(f.With(figure.Rate)).New == 0:
		return Vanished
	case f.IsRow() && !f.metric.Counts && !(f.Base > 0):
		return NewReason
	case f.IsRow() && math.IsNaN(f.Base+f.New+f.Allowance):
		return Unsound
	case f.IsRow() && max(f.Base, f.New) < f.Allowance:
		return Small
	}
	return Gated
}

// countsForTest reports whether a count says anything of a test, which does no set number of operations. A benchmark may loop
// for a time, and so exit more often when exits get cheaper. Interrupts, halts and KVM's counters follow how its threads took turns.
func (w *Workload) countsForTest(f *Figure) bool {
	return f.Metric == figure.Rate && f.Event != result.Counter && !f.next.ByChance && len(w.base.Boots[0].Figures) == 0
}

// primary reports whether a pass needs proof of a gated figure.
func (w *Workload) primary(f *Figure) bool {
	switch f.Metric {
	case figure.RoundTrip, figure.Total, figure.Cycles:
		return !w.test
	case figure.Own, figure.OwnHigher:
		return f.next.Slack == 0 && !w.test
	case figure.TrimmedMean, figure.Rate, figure.IdleRate:
		return figure.IsCause(w.base.Workload, f.Key())
	}
	return false
}

// prepare gives a figure its model of noise, and its trials.
func (w *Workload) prepare(f *Figure) {
	m := model{floor: max(tuning.Resolution/2*f.Base, tuning.Resolution*f.Allowance, 1e-12), lab: w.lab, promised: w.repeats}
	if w.lab && !f.metric.Varies && !f.next.ByChance {
		m.repeat = max(tuning.Repeat*f.Allowance, 1e-12)
	}
	if !w.lab {
		m.sampling = f.base.Sampling
	}
	if !w.lab && !w.options.Interleaved {
		m.drift = tuning.Drift
	}
	f.shown.model = m
	f.up = m.trial(f.samples(figure.High, figure.Low))
	base, next := f.samples(figure.Low, figure.High)
	f.down = m.trial(next, base)
	// A tail holds more time when its row has more exits, which the rate judges.
	if rate := w.find(f.With(figure.Rate)); f.Metric == figure.Tail && rate.New > rate.Base {
		f.up = f.up.with(func(cost float64) float64 { return cost * rate.Base / rate.New })
	}
	if f.Metric == figure.Count && f.Threshold > 0 && f.Base > 0 {
		f.Threshold = f.Allowance / f.Base
	}
}
