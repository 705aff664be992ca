package output

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/result"
)

// Cause is one function, and what it does to each workload.
type Cause struct {
	*profile.Function
	// Through and Instead are those of [profile.Cause].
	Through []string
	Instead string
	// Effects has the dearest first.
	Effects []Effect
	// guest is the share of its time that a report's guest loses to it, if that is known.
	guest *instruction.Cycles
}

// Effect is what a cause adds to one workload's operation.
type Effect struct {
	Workload string
	// Cycles is its range on hardware, likely its middle, and share that as a part of the operation.
	Cycles        instruction.Cycles
	likely, share float64
	// Class is a class without a price of which it adds Count, if it does.
	Class string
	Count float64
	// Wait is the idle time that it adds, in nanoseconds.
	Wait float64
}

// cost ranks effects. A wait counts at its length, and what makes other CPUs wait as
// a whole operation, since its price is not known.
func (e Effect) cost() float64 {
	cost := e.likely + e.Wait*cyclesPerNanosecond
	if e.Class != "" && e.share != 0 {
		cost = max(cost, e.likely/e.share)
	}
	return cost
}

// cyclesPerNanosecond turns cycles into time where the CPU is not known.
const cyclesPerNanosecond = 3

// Causes are the functions behind a comparison.
type Causes struct {
	// Losses slow a workload that regressed, and Hidden one in which gains make up for
	// them. Gains speed up a workload that improved. Each has the largest first.
	Losses, Hidden, Gains []Cause
	// leads fell most in workloads that regressed although they do less work, as when a feature is lost.
	// They stand in for Losses where there are none.
	leads []Cause
}

// CausesOf finds the causes in the workloads that have a profile on both sides.
func CausesOf(c *compare.Comparison) (all Causes) {
	for _, w := range c.Workloads {
		if e := profile.Stored(c.Base, c.New, w.Name); e != nil && w.Cycles != nil {
			all.add(c, w, e)
		}
	}
	if len(all.Losses) == 0 {
		all.Losses = all.leads
		all.Gains = slices.DeleteFunc(all.Gains, func(gain Cause) bool { return causeAt(all.leads, gain.Function) >= 0 })
	}
	all.Hidden = slices.DeleteFunc(all.Hidden, func(hidden Cause) bool { return causeAt(all.Losses, hidden.Function) >= 0 })
	for _, list := range [][]Cause{all.Losses, all.Hidden, all.Gains} {
		bySize := func(a, b Effect) int { return cmp.Compare(math.Abs(b.cost()), math.Abs(a.cost())) }
		for _, cause := range list {
			slices.SortStableFunc(cause.Effects, bySize)
		}
		slices.SortStableFunc(list, func(a, b Cause) int { return bySize(a.Effects[0], b.Effects[0]) })
	}
	// A hidden loss matters more for being in many workloads than for its size in one.
	slices.SortStableFunc(all.Hidden, func(a, b Cause) int { return len(b.Effects) - len(a.Effects) })
	return all
}

func causeAt(list []Cause, f *profile.Function) int {
	return slices.IndexFunc(list, func(c Cause) bool { return c.Name == f.Name && c.Object == f.Object })
}

func note(list *[]Cause, by profile.Cause, e Effect) {
	i := causeAt(*list, by.Function)
	if i < 0 {
		i, *list = len(*list), append(*list, Cause{Function: by.Function, Through: by.Through, Instead: by.Instead})
	}
	c := &(*list)[i]
	if n := len(c.Effects) - 1; n >= 0 && c.Effects[n].Workload == e.Workload { // It is one effect with several sides.
		c.Effects[n].Class, c.Effects[n].Count, c.Effects[n].Wait = cmp.Or(c.Effects[n].Class, e.Class), cmp.Or(c.Effects[n].Count, e.Count), max(c.Effects[n].Wait, e.Wait)
		return
	}
	c.Effects = append(c.Effects, e)
}

// add notes one workload's causes. One matters if it is half of what would fail, and a fifth of the largest.
func (all *Causes) add(c *compare.Comparison, w compare.Workload, e *profile.Explanation) {
	arch := c.New.Origin.Arch
	whole := profile.Likely(arch, profile.Mean(profile.Works(arch, c.Base.Workload(w.Name), c.New.Workload(w.Name))[0]))
	effect := func(cause profile.Cause) Effect {
		likely := profile.Likely(arch, cause.Change)
		return Effect{Workload: w.Name, Cycles: cause.Cycles, likely: likely, share: likely / whole}
	}
	causes := e.Causes()
	if cycles := cyclesOf(w); cycles.Verdict != compare.Regression { // Code without a name is worth a line only as a loss.
		causes = slices.DeleteFunc(causes, func(c profile.Cause) bool { return strings.HasPrefix(c.Name, "[") && effect(c).share < 0 })
	}
	slices.SortStableFunc(causes, func(a, b profile.Cause) int { return cmp.Compare(effect(b).likely, effect(a).likely) })
	cycles := cyclesOf(w)
	for i, cause := range causes {
		found, largest := effect(cause), effect(causes[0]).share
		switch {
		case cycles.Verdict == compare.Regression && found.share > 0 && (i == 0 || found.share >= max(cycles.Threshold/2, largest/5)):
			note(&all.Losses, cause, found)
		case cycles.Verdict != compare.Regression && cycles.Threshold > 0 && !cause.Polls() && cause.Cycles.Low > 0 && found.share >= max(cycles.Threshold, largest/5) && cycles.Change < found.share/2:
			note(&all.Hidden, cause, found)
		case cycles.Verdict == compare.Improvement && i == len(causes)-1 && found.share < 0:
			note(&all.Gains, cause, found)
		}
	}
	for _, f := range w.Findings {
		class, _ := instruction.Lookup(f.Reason)
		if f.Verdict != compare.Regression || f.Event != result.Costly || class.Priced() && cycles.Verdict == compare.Regression || len(causes) == 0 {
			continue
		}
		most := slices.MaxFunc(causes, func(a, b profile.Cause) int { return cmp.Compare(a.Change.Costly[f.Reason], b.Change.Costly[f.Reason]) })
		if found := effect(most); most.Change.Costly[f.Reason] > 0 {
			found.Class, found.Count = f.Reason, most.Change.Costly[f.Reason]
			if most.Cycles.Low <= 0 { // Its callees are then those of a gain.
				most.Through, most.Instead = nil, ""
			}
			note(&all.Losses, most, found)
		}
	}
	if waits := e.Waits(); len(waits) > 0 && failed(w, func(f compare.Finding) bool { return f.Event == figure.GuestEvent || f.Metric == figure.Window }) {
		idle := e.Sum((*profile.Function).Idle)
		note(&all.Losses, profile.Cause{Function: waits[0].Function, Through: []string{waits[0].In}}, Effect{Workload: w.Name, Wait: idle[1] - idle[0]})
	}
	if !failed(w, func(f compare.Finding) bool { return f.Metric != figure.Start }) {
		return
	}
	if by, found := e.InVMM(); found {
		note(&all.Losses, by, effect(by))
	} else if last := len(causes) - 1; last >= 0 && -effect(causes[last]).share >= cycles.Threshold {
		note(&all.leads, causes[last], effect(causes[last]))
	}
}

// cyclesOf returns the finding of a workload that has Cycles.
func cyclesOf(w compare.Workload) compare.Finding {
	return w.Findings[slices.IndexFunc(w.Findings, func(f compare.Finding) bool { return f.Metric == figure.Cycles })]
}

func failed(w compare.Workload, in func(compare.Finding) bool) bool {
	return slices.ContainsFunc(w.Findings, func(f compare.Finding) bool { return f.Verdict == compare.Regression && in(f) })
}

// explains reports whether a loss accounts for a workload's regression.
func (all Causes) explains(w compare.Workload) bool {
	return !failed(w, func(f compare.Finding) bool { return f.Metric == figure.Start || f.Metric == figure.Lost }) && w.Problem == "" &&
		slices.ContainsFunc(all.Losses, func(c Cause) bool {
			return slices.ContainsFunc(c.Effects, func(e Effect) bool { return e.Workload == w.Name && e.cost() > 0 })
		})
}

// explained returns the explanation of each workload that regressed and has a profile on both sides.
func (r Report) explained() (all []*profile.Explanation) {
	for _, w := range r.Workloads {
		// A VM's start is not in its workload's profile.
		if w.Verdict != compare.Regression || !r.regressed(w.Name, func(f compare.Finding) bool { return f.Metric != figure.Start }) {
			continue
		}
		if e := profile.Stored(r.Base, r.New, w.Name); e != nil {
			all = append(all, e)
		}
	}
	return all
}

// costlier reports whether a class of costly instructions or calls regressed in a workload.
func (r Report) costlier(workload, class string) bool {
	return r.regressed(workload, func(f compare.Finding) bool { return f.Event == result.Costly && f.Reason == class })
}

func (r Report) regressed(workload string, in func(compare.Finding) bool) bool {
	i := slices.IndexFunc(r.Workloads, func(w compare.Workload) bool { return w.Name == workload })
	return failed(r.Workloads[i], in)
}
