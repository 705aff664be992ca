// Package judge gives every verdict. [Results] admits each side's boots, turns them
// into figures, gives each figure an interval and a threshold, and then looks for an
// excuse for those that rose. docs/verdict.md explains the rules.
package judge

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/judge/policy"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/result"
)

// Verdict has the values of compare.Verdict.
type Verdict string

// The verdicts.
const (
	Pass         Verdict = "pass"
	Regression   Verdict = "regression"
	Improvement  Verdict = "improvement"
	Inconclusive Verdict = "inconclusive"
	Info         Verdict = "info"
	Error        Verdict = "error"
)

// Worse returns the verdict that outranks the other.
func Worse(a, b Verdict) Verdict {
	order := []Verdict{Info, Improvement, Pass, Inconclusive, Error, Regression}
	return order[max(0, slices.Index(order, a), slices.Index(order, b))]
}

// Kinds of error.
const (
	ErrNoWorkload fault.Kind = "no such workload"
	ErrTooLarge   fault.Kind = "too large to compare"
)

// Options are those of compare.Options.
type Options struct {
	Policy           *policy.Policy
	Allow, Workloads []string
	Alpha            float64
	Interleaved      bool
	// Threshold, if set, replaces the default of a gated metric.
	Threshold func(m *figure.Metric, instructions bool) float64
}

// Comparison is the outcome of [Results].
type Comparison struct {
	Verdict   Verdict
	Workloads []*Workload
	// Unchecked names the checks that were not made, and Notes has other caveats.
	Unchecked, Notes []string
}

// Results judges next against base.
func Results(base, next *result.Result, o Options) (*Comparison, error) {
	if excess := likeness.Excess(base, next); excess != "" {
		return nil, fmt.Errorf("%w: %s; split the results", ErrTooLarge, excess)
	}
	names, err := chosen(base, next, o.Workloads)
	if err != nil {
		return nil, err
	}
	if !(o.Alpha >= 0 && o.Alpha < 0.5) {
		return nil, fmt.Errorf("the significance level %v is not between 0 and 0.5", o.Alpha)
	}
	allowed, err := likeness.Allow(o.Allow...)
	if err != nil {
		return nil, err
	}
	c := &Comparison{}
	c.Notes, err = allowed.Check(base, next, names...)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		c.Workloads = append(c.Workloads, admit(name, base, next, &o))
	}
	share(cmp.Or(o.Alpha, tuning.FalseAlarms), c.Workloads)
	measureDrift(c.Workloads)
	for _, w := range c.Workloads {
		w.judge()
	}
	c.addNotes(&o)
	if w := kernelLog(base.Origin.KernelLog, next.Origin.KernelLog, &o); w != nil {
		c.Workloads = append(c.Workloads, w)
	}
	for _, w := range c.Workloads {
		c.Verdict = Worse(c.Verdict, w.Verdict)
	}
	if c.Verdict == Info {
		c.Verdict = Inconclusive
	}
	return c, nil
}

// chosen returns the names of the workloads to judge.
func chosen(base, next *result.Result, wanted []string) ([]string, error) {
	var names []string
	for _, w := range slices.Concat(base.Workloads, next.Workloads) {
		if !slices.Contains(names, w.Name) {
			names = append(names, w.Name)
		}
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return nil, ErrNoWorkload.Of(fmt.Errorf("neither result has the workload %q; they have %s", name, strings.Join(names, ", ")))
		}
	}
	if len(names) == 0 {
		return nil, ErrNoWorkload.Of(errors.New("neither result has any workload; measure again"))
	}
	return slices.DeleteFunc(names, func(name string) bool { return len(wanted) > 0 && !slices.Contains(wanted, name) }), nil
}

// share divides the chance of a false alarm. Half goes to the few figures that stand
// for whole workloads, so that many small rows do not blunt them.
func share(alpha float64, workloads []*Workload) {
	tiers := map[bool][]*Figure{}
	for _, w := range workloads {
		for _, f := range w.Figures {
			if leads := f.Primary && !f.IsRow(); f.Threshold > 0 {
				tiers[leads] = append(tiers[leads], f)
			}
		}
	}
	for _, tier := range tiers {
		for _, f := range tier {
			f.family = float64(len(tiers) * len(tier))
			f.level = alpha / f.family
		}
	}
}

// measureDrift lets the rows show the drift between two single runs. Most have not
// really changed, so their level is how far the whole host moved, and their scatter how
// far one row strays by itself.
func measureDrift(workloads []*Workload) {
	var rows []*Figure
	var changes []float64
	for _, w := range workloads {
		for _, f := range w.Figures {
			if f.Metric == figure.TrimmedMean && f.Threshold > 0 && f.up.drift > 0 {
				rows = append(rows, f)
				if f.Key().IsExit() {
					changes = append(changes, f.Change())
				}
			}
		}
	}
	peers := sampleOf(changes, make([]int, len(changes)), 1).summary()
	for _, f := range rows {
		f.up.shift = max(0, peers.level) * f.Base
		f.up.scatter = noise{peers.boot.variance * peers.share * float64(len(changes)) * f.Base * f.Base, peers.boot.df}
	}
}

// addNotes gathers what the workloads have to say, and names them unless all say it.
func (c *Comparison) addNotes(o *Options) {
	judged := slices.DeleteFunc(slices.Clone(c.Workloads), func(w *Workload) bool { return len(w.Figures) == 0 })
	gather := func(of func(*Workload) []string) (notes []string) {
		about := map[string][]string{}
		for _, w := range judged {
			for _, note := range of(w) {
				if about[note] == nil {
					notes = append(notes, note)
				}
				about[note] = slices.Compact(append(about[note], w.Name))
			}
		}
		for i, note := range notes {
			if len(about[note]) < len(judged) {
				notes[i] += " (" + strings.Join(about[note], ", ") + ")"
			}
		}
		return notes
	}
	c.Unchecked = gather(func(w *Workload) []string { return w.unchecked })
	for _, note := range gather((*Workload).caveats) {
		c.Notes = append(c.Notes, note+".")
	}
	var ids []figure.ID
	for _, w := range judged {
		for _, f := range w.Figures {
			ids = append(ids, f.ID)
		}
	}
	c.Notes = append(c.Notes, o.Policy.Unused(append(ids, kernelFaults), len(o.Workloads) == 0)...)
}
