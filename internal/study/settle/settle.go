// Package settle adds boots of the workloads that a comparison leaves unsettled,
// until they settle or a budget ends. Every command that runs guests and judges
// them uses its one plan of looks.
package settle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/progress"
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
	j.Progress.Note(fmt.Sprintf("Not settled yet: %s. Adding %s; the budget is %d in all.", list(workloads), plain.Plural(boots, "boot"), p.budget()))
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

func list(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
