package judge

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
)

// doubtPreemptions keeps slow exits from passing as preemptions. A test across boots
// cannot see a slow path that only some boots take, or one that preempted boots drown.
// But preemptions are few, so counting the exits of each length can.
func (w *Workload) doubtPreemptions() {
	f := w.whole(figure.Time)
	if f.Threshold == 0 || f.Verdict == Regression || f.Verdict == Inconclusive {
		return
	}
	was, is := w.base.Lengths(f.ID), w.next.Lengths(f.ID)
	gained := surplus(was, is, w.next.Exposure()/w.base.Exposure()) / w.next.Exposure()
	lost := surplus(is, was, w.base.Exposure()/w.next.Exposure()) / w.base.Exposure()
	if gained-lost-max(0, w.move.whole) >= f.Allowance+f.resolution() && gained > 0 {
		f.settle(Inconclusive, SlowExits)
	}
}

// surplus returns the time in b's exits that a's do not account for. At each length,
// it takes the exits that last longer, less those that a and chance would give. b
// covers scale times as much work as a.
func surplus(a, b figure.Lengths, scale float64) (time float64) {
	sure := -distuv.UnitNormal.Quantile(tuning.FalseAlarms * tuning.Misses) // Many lengths are tried.
	var inA, inB float64
	i, j := len(a.Values)-1, len(b.Values)-1
	top := func(values []float64, at int) float64 {
		if at < 0 {
			return 0
		}
		return values[at]
	}
	for i >= 0 || j >= 0 {
		length := max(top(a.Values, i), top(b.Values, j))
		if i >= 0 && a.Values[i] == length {
			inA, i = inA+a.Counts[i], i-1
		}
		if j >= 0 && b.Values[j] == length {
			inB, j = inB+b.Counts[j], j-1
		}
		chance := sure*math.Sqrt(inA*scale*(1+scale)) + tuning.Stray*max(1, scale)
		time += max(0, inB-scale*inA-chance) * (length - max(top(a.Values, i), top(b.Values, j)))
	}
	return time
}

// doubtWork reports whether the guest may have stopped. With nothing that counts its
// work, far fewer exits can mean a fix or a hang.
func (w *Workload) doubtWork() bool {
	if w.base.Per() == figure.PerOp || len(w.Problems) > 0 || slices.ContainsFunc(w.Figures, func(f *Figure) bool { return f.IsOwn() && f.Primary }) {
		return false
	}
	sure := -distuv.UnitNormal.Quantile(tuning.FalseAlarms)
	for _, f := range w.exits {
		if math.IsNaN(f.Base + f.New) {
			continue
		}
		for i, levels := range [][2]float64{{f.Base, f.New}, {f.shown.base.all()[0], f.shown.next.all()[0]}} {
			was, is := levels[0], levels[1]
			if was-is <= max(tuning.LessWork*was, sure*math.Sqrt(was*(f.base.OneExit+f.next.OneExit))) {
				continue
			}
			who := map[string]string{figure.Exits: "the guest", figure.VCPUExits: "a vCPU"}[f.Metric]
			w.flawed(Inconclusive, fmt.Sprintf("%s%s makes only %.2g%% as many exits as before, which may be a fix or a hang; "+
				"measure a workload that counts its operations, or take this result as the new base", []string{"", "in one boot "}[i], who, 100*is/was))
			return true
		}
	}
	return false
}
