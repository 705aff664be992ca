// Package settle adds boots of the workloads that a comparison leaves unsettled,
// until they settle or a budget ends. Every command that runs guests and judges
// them uses its one plan of looks.
package settle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/internal/vm/measure"
	"github.com/kvmbench/kvmbench/result"
)

// Sides are a base and a new result.
type Sides [2]*result.Result

// More measures further boots of some workloads. With an error it also returns
// what it has measured.
type More func(ctx context.Context, workloads []string, boots int) (Sides, error)

// Job settles one comparison.
type Job struct {
	// Sides hold all boots so far. They are replaced, and never changed in place.
	Sides   Sides
	Options compare.Options
	More    More
	// BothSides is true if More measures the base too.
	BothSides bool
	// Asked is the boots that the user asked for, if Sides have fewer as yet.
	Asked int
	// Budget is the most boots that a workload may reach, or 0 for the default.
	Budget   int
	Progress *progress.Line
}

// Outcome is a verdict, and what it takes to give it again from the results.
type Outcome struct {
	*compare.Comparison
	// Alpha is the significance level that the last look had left.
	Alpha float64
	// Said are the last of the comparison's notes: what was added, and what was not.
	Said []string
}

// Do judges, and measures on while that can help. If More fails, the boots so
// far give the verdict. With no boots added it is that of [compare.Results].
func (j *Job) Do(ctx context.Context) (Outcome, error) {
	before := j.Sides[1]
	p := newPlan(fewestBoots(before), j.Asked, j.Budget)
	var failure error
	for look := 0; ; {
		early, unspent := p.levels(look, j.Options.Alpha)
		c, err := j.compare(unspent)
		if err != nil {
			return Outcome{}, err
		}
		var open []string
		if look+1 < len(p) && failure == nil {
			open, err = j.open(c, early, p, look)
		}
		if err != nil {
			return Outcome{}, err
		}
		if len(open) == 0 {
			said := j.account(c, before, p, failure)
			c.Notes = append(c.Notes, said...)
			return Outcome{c, unspent, said}, nil
		}
		had := j.Sides
		failure = j.add(ctx, open, p[look+1]-p[look], p)
		if ctx.Err() != nil {
			return Outcome{}, fmt.Errorf("%w while adding boots", ctx.Err())
		}
		if j.Sides != had {
			look++
		}
	}
}

func (j *Job) compare(alpha float64) (*compare.Comparison, error) {
	options := j.Options
	options.Alpha = alpha
	return compare.Results(j.Sides[0], j.Sides[1], options)
}

// open returns the workloads that get more boots: those that are inconclusive and
// can be helped, and those whose verdict does not hold at the early level.
func (j *Job) open(c *compare.Comparison, early float64, p plan, look int) (names []string, err error) {
	strict := c
	if slices.ContainsFunc(c.Workloads, func(w compare.Workload) bool { return w.Verdict != compare.Inconclusive }) {
		strict, err = j.compare(early)
		if err != nil {
			return nil, err
		}
	}
	for i, w := range c.Workloads {
		wanted := w.Verdict != strict.Workloads[i].Verdict
		if w.Verdict == compare.Inconclusive {
			wanted = p[look] < j.Asked || j.obstacle(w) == ""
		}
		if have := bootsOf(j.Sides[1], w.Name); wanted && have > 0 && have+p[look+1]-p[look] <= p.budget() {
			names = append(names, w.Name)
		}
	}
	return names, nil
}

func (j *Job) add(ctx context.Context, workloads []string, boots int, p plan) error {
	j.Progress.Note(fmt.Sprintf("Not settled yet: %s. Adding %s; the budget is %d in all.", plain.Some(workloads, mostNamed), plain.Plural(boots, "boot"), p.budget()))
	fresh, err := j.More(ctx, workloads, boots)
	if fresh == (Sides{}) && errors.Is(err, fault.GuestFailed) { // A guest that breaks now must not pass on its earlier boots.
		fresh[1] = &result.Result{}
		for _, name := range workloads {
			fresh[1].Workloads = append(fresh[1].Workloads, result.Workload{Name: name, Error: err.Error()})
		}
	}
	j.Sides = j.Sides.With(fresh)
	return err
}

// With returns the sides with more boots. Those count as part of a side's last
// run, since they share its host and its night.
func (s Sides) With(more Sides) Sides {
	for side, fresh := range more {
		if s[side] == nil {
			s[side] = fresh
			continue
		}
		if fresh == nil {
			continue
		}
		grown := *s[side]
		grown.Workloads = slices.Clone(grown.Workloads)
		if log := fresh.Origin.KernelLog; log != nil && len(log.Faults) > 0 {
			grown.Origin.KernelLog = &result.KernelLog{Faults: measure.Union(cmp.Or(grown.Origin.KernelLog, log).Faults, log.Faults)}
		}
		for _, w := range fresh.Workloads {
			if into := grown.Workload(w.Name); into != nil {
				grow(into, w)
			}
		}
		s[side] = &grown
	}
	return s
}

func grow(into *result.Workload, more result.Workload) {
	into.Boots = slices.Clip(into.Boots)
	for _, boot := range more.Boots {
		if n := len(into.Boots); n > 0 {
			boot.Run = into.Boots[n-1].Run
		}
		into.Boots = append(into.Boots, boot)
	}
	into.Causes, into.Missing = measure.Union(into.Causes, more.Causes), measure.Union(into.Missing, more.Missing)
	if more.Error != "" {
		into.Error = more.Error
	}
}

func bootsOf(r *result.Result, name string) int {
	if w := r.Workload(name); w != nil {
		return len(w.Boots)
	}
	return 0
}

// fewestBoots looks only at the workloads that ran to their end.
func fewestBoots(r *result.Result) int {
	fewest := 0
	for _, w := range r.Workloads {
		if n := len(w.Boots); n > 0 && w.Error == "" && (fewest == 0 || n < fewest) {
			fewest = n
		}
	}
	return max(1, fewest)
}

const (
	// earlyShare of the significance level is divided among the looks before the last.
	earlyShare = 0.25
	// The default budget is budgetFactor times the boots asked for, and at least leastBudget.
	budgetFactor, leastBudget = 4, 12
)

// BudgetUsage describes the budget as a flag.
const BudgetUsage = "add boots of an unsettled workload until it has `N` (default 4 times its boots, at least 12; 1 adds none)"

// CheckBudget refuses a budget that no workload could have. Zero is the default.
func CheckBudget(boots int) error {
	if boots < 0 || boots > likeness.MaxBoots {
		return fmt.Errorf("max-boots must be from 1 to %d", likeness.MaxBoots)
	}
	return nil
}

// plan is the boots after which a workload is judged, in rising order. It is fixed
// before the first look, and each look has a share of the significance level, so
// looking again adds no errors.
type plan []int

// newPlan looks at the boots there are, at those asked for, at the budget, and
// halfway to the budget as a ratio.
func newPlan(have, asked, budget int) plan {
	asked = max(have, asked)
	budget = max(asked, min(likeness.MaxBoots, cmp.Or(budget, max(budgetFactor*asked, leastBudget))))
	return slices.Compact(plan{have, asked, int(math.Round(math.Sqrt(float64(asked * budget)))), budget})
}

func (p plan) budget() int { return p[len(p)-1] }

// levels returns two parts of alpha for a look: what a workload must meet to get no
// more boots, and all that is unspent, which gives the verdict if no more come.
func (p plan) levels(look int, alpha float64) (early, unspent float64) {
	alpha = cmp.Or(alpha, tuning.FalseAlarms)
	early = alpha * earlyShare / float64(max(1, len(p)-1))
	return early, alpha - early*float64(look)
}
