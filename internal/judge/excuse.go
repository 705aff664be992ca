package judge

import (
	"math"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/result"
)

// excuse looks again at each figure that did not pass. There are two ways in which one
// can rise although the guest lost nothing.
func (w *Workload) excuse() {
	w.move = w.moved(w.judgeCycles())
	for _, f := range w.Figures {
		if f.Threshold > 0 && f.Ground != Unknown {
			w.move.apply(f)
		}
	}
	trades := map[*Figure]Verdict{}
	for _, f := range w.Figures {
		if f.Threshold > 0 && f.Ground != Unknown && (f.Verdict == Regression || f.Verdict == Inconclusive) && f.rise() > 0 {
			trades[f] = w.trade(f)
		}
	}
	for f, verdict := range trades {
		switch {
		case verdict == Pass && f.metric.Counts:
			f.settle(Pass, Shifted)
		case verdict == Pass:
			f.settle(Pass, Traded)
		case verdict == Inconclusive && f.Verdict == Regression:
			f.settle(Inconclusive, MayBeTraded)
		}
	}
}

// move is the excuse of a change that is in the measurement: a tracepoint has moved, or
// the lab runs code that hardware would not. The round trip times the typical operation
// untraced, and the profile weighs it. Where that held, what the typical exit gained is no cost.
type move struct {
	w       *Workload
	weighed bool
	// shifts has that gain for each row, and whole their sum in an operation.
	shifts map[result.Key]float64
	whole  float64
}

func (w *Workload) moved(weighed bool) move {
	m := move{w: w, weighed: weighed, shifts: map[result.Key]float64{}}
	held := func(f *Figure) bool { return f.Threshold > 0 && f.up.rise()-max(0, m.of(f)) < f.Allowance }
	if weighed && w.windowed() {
		m.whole = w.Weight.change.LabOnly
	} else if mayMove := weighed || w.loop && w.retraced; !mayMove || !held(w.whole(figure.RoundTrip)) || !held(w.whole(figure.Window)) {
		return m
	}
	typical := map[bool]string{true: figure.Median, false: figure.TrimmedMean}[w.loop]
	for _, f := range w.Figures {
		cost := w.find(f.With(typical))
		switch {
		case f.Metric != figure.Rate || f.next.ByChance || math.IsNaN(cost.Base+cost.New):
		case w.windowed():
			m.shifts[f.Key()] = m.whole / f.New
		case f.New > 0.5: // Most operations have it, and so the typical one does.
			m.shifts[f.Key()] = cost.New - cost.Base
			if f.Key().IsExit() {
				m.whole += f.New * m.shifts[f.Key()]
			}
		}
	}
	return m
}

// of returns the part of a figure's change that the move accounts for.
func (m move) of(f *Figure) float64 {
	switch f.Metric {
	case figure.TrimmedMean, figure.P99:
		return m.shifts[f.Key()]
	case figure.Tail:
		return m.shifts[f.Key()] * tuning.Tail * m.w.find(f.With(figure.Rate)).Base
	case figure.Total, figure.Time, figure.WorstVCPU:
		return m.whole
	case figure.RoundTrip, figure.Window, figure.HostCPU: // What is left of these is waiting.
		if m.weighed && m.w.windowed() {
			return m.w.Weight.change.LabOnly
		} else if m.weighed {
			return m.w.Weight.ran
		}
	case figure.Count:
		if class, _ := instruction.Lookup(f.Reason); m.weighed && class.Priced() && !m.w.ruledApart(f.Reason, f.Whole(figure.Cycles)) {
			return f.New - f.Base
		}
	}
	return 0
}

func (m move) apply(f *Figure) {
	shift, ground := m.of(f), map[bool]Ground{false: Moved, true: Weighed}[m.weighed]
	voucher := m.w.whole(map[bool]string{false: figure.RoundTrip, true: figure.Cycles}[m.weighed])
	own := m.w.options.Policy.Own(f.ID).Threshold
	switch {
	case m.weighed && own > 0 && own < f.metric.On(m.w.lab): // The policy asks more of it than cycles show.
	case shift > 0 && (f.Verdict == Regression || f.Verdict == Inconclusive):
		f.decide(f.up.with(func(cost float64) float64 { return cost - shift }))
		if f.Verdict != Regression && f.Verdict != Inconclusive {
			f.settle(Info, ground)
		}
	case f.Verdict == Improvement && f.Metric != figure.Count && f.down.rise()+shift < f.Allowance && voucher.Verdict != Improvement:
		f.settle(Info, ground)
	}
}

// trade is the excuse of a part that rose while the whole that holds it did not. It
// returns the verdict that the whole allows, which is Regression where there is no excuse.
func (w *Workload) trade(f *Figure) Verdict {
	whole, total := w.whole(figure.Time), w.whole(figure.Total)
	switch f.Metric {
	case figure.TrimmedMean, figure.P99:
		whole = w.find(f.With(figure.Sum))
	case figure.RoundTrip: // It is a median, so it follows the common path.
		if w.base.Per() != figure.PerOp || !(f.rise()-total.rise() < f.Allowance) {
			return Regression
		}
	case figure.Total, figure.Rate, figure.IdleRate, figure.WorstIdle:
	default:
		return Regression
	}
	if w.retimed || len(whole.up.base) == 0 || len(whole.up.next) == 0 {
		return Regression
	}
	// A sum never repeats, but as the whole of a part that does, it needs no more boots.
	rose, fell, least := whole.up, whole.down, whole.resolution()
	rose.repeat, fell.repeat = f.up.repeat/f.Allowance*tuning.Material*whole.Base, f.up.repeat/f.Allowance*tuning.Material*whole.Base
	switch {
	case f.Metric == figure.IdleRate || f.Metric == figure.WorstIdle:
		// Cheaper exits let a guest ask for more, and wait for each. Nothing here can show that it did.
		if whole.Verdict == Improvement {
			return Inconclusive
		}
	case f.Event == result.Counter:
		// Much of what a flush or a fault costs falls outside the exits, so only a gain there excuses it.
		if whole.Verdict == Improvement || total.Verdict == Improvement {
			return Pass
		}
	case f.Metric == figure.Rate:
		// More exits of one reason are no loss unless the exit time or the common path is.
		for _, of := range []*Figure{whole, total} {
			if of.Threshold > 0 && of.up.rise() > 2*least && of.up.p(0, false) <= tuning.FalseAlarms {
				return Regression
			}
		}
		if rose.rise() > least && (whole.Verdict == Inconclusive || rose.p(0, false) <= tuning.Misses) {
			return Inconclusive
		}
		return Pass
	case rose.rise() > least:
	case w.perExit(fell).rise() > 0 && w.perExit(fell).p(0, false) <= tuning.Misses:
		return Pass
	default:
		return Inconclusive
	}
	return Regression
}

// perExit returns a trial of a fall in time for the same work. Without a count of
// operations, the exits are the only measure of that.
func (w *Workload) perExit(fall trial) trial {
	if exits := w.whole(figure.Exits); w.base.Per() != figure.PerOp && exits.New < exits.Base {
		return fall.with(func(cost float64) float64 { return cost * exits.New / exits.Base })
	}
	return fall
}
