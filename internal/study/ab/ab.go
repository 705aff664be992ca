package ab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/study/settle"
	"github.com/kvmbench/kvmbench/internal/vm/boot"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/stage"
	"github.com/kvmbench/kvmbench/result"
)

const (
	defaultBoots = 10
	// firstLook is the fewest boots a side at which a run on the wall clock may stop.
	firstLook = 5
)

// Experiment measures a placed pair and compares its sides.
type Experiment struct {
	*Pair
	Options compare.Options
	// Budget is the most boots a side of an unsettled workload, or 0 for the default.
	Budget int
	// Measure is measure.On.
	Measure func(context.Context, *stage.Stage) (*result.Result, error)
	// Results hold each side's finished boots, even after an error.
	Results settle.Sides

	round int
}

// Do returns the comparison.
func (e *Experiment) Do(ctx context.Context) (*compare.Comparison, error) {
	defer e.Progress.Clear()
	job := settle.Job{Options: e.Options, More: e.together, BothSides: true, Budget: e.Budget, Progress: e.Progress}
	job.Options.Interleaved = true // On the instruction clock there is no drift to share.
	first := 0
	if !e.Stages[0].Counted {
		job.More, job.Asked = e.interleave, cmp.Or(e.Stages[0].Options.Boots, e.Stages[1].Options.Boots, defaultBoots)
		first = firstBoots(job.Asked)
	}
	var err error
	e.Results, err = job.More(ctx, nil, first)
	if err != nil {
		return nil, err
	}
	job.Sides = e.Results
	outcome, err := job.Do(ctx)
	e.Results = job.Sides
	return outcome.Comparison, err
}

// firstBoots returns the boots a side after which a run on the wall clock is first judged.
func firstBoots(asked int) int {
	if half := (asked + 1) / 2; half >= firstLook {
		return half
	}
	return asked
}

// together measures each side in a lab of its own.
func (e *Experiment) together(ctx context.Context, workloads []string, boots int) (settle.Sides, error) {
	var fresh settle.Sides
	err := e.Each(ctx, func(ctx context.Context, side int, s *stage.Stage) (err error) {
		fresh[side], err = e.measure(ctx, s, workloads, boots)
		if err == nil || fresh[side] == nil || ctx.Err() != nil {
			return err
		}
		// The comparison will not pass a workload that broke, and can judge the others.
		s.Progress.Note(err.Error())
		return nil
	})
	return fresh, err
}

// interleave boots the sides in the order ABBA, in which a steady drift falls on both alike.
func (e *Experiment) interleave(ctx context.Context, workloads []string, boots int) (settle.Sides, error) {
	var fresh settle.Sides
	for last := e.round + boots; e.round < last; {
		e.round++
		for _, side := range []int{1 - e.round%2, e.round % 2} {
			s := e.Stages[side]
			s.Progress = e.Progress.Under(fmt.Sprintf("round %d of %d, %s", e.round, last, Names[side]))
			r, err := e.measure(ctx, s, workloads, 1)
			var turn settle.Sides
			turn[side] = r
			fresh = fresh.With(turn)
			if err != nil {
				return fresh, fmt.Errorf("%s, round %d: %w", Names[side], e.round, err)
			}
		}
	}
	return fresh, nil
}

// measure runs some of a stage's workloads, or all if none is named. Zero boots
// are those of the stage's options.
func (e *Experiment) measure(ctx context.Context, s *stage.Stage, workloads []string, boots int) (*result.Result, error) {
	part := *s
	part.Options.Boots = cmp.Or(boots, s.Options.Boots)
	if workloads != nil {
		part.Workloads = slices.DeleteFunc(slices.Clone(s.Workloads), func(w *catalog.Workload) bool { return !slices.Contains(workloads, w.Name) })
		part.Specs = slices.DeleteFunc(slices.Clone(s.Specs), func(spec boot.Spec) bool { return !slices.Contains(workloads, spec.Name) })
	}
	r, err := e.Measure(ctx, &part)
	s.Failed, s.Options.Refresh = s.Failed || part.Failed, false
	return r, err
}

// ResultPaths makes the folder for both results, and checks that they can be
// written there and will not give way to the report.
func ResultPaths(folder, report string) (paths [2]string, err error) {
	if folder == "" {
		stamp := time.Now().Format("ab-20060102-150405")
		folder = stamp
		for n := 2; errors.Is(os.Mkdir(folder, 0o777), os.ErrExist); n++ {
			folder = fmt.Sprintf("%s-%d", stamp, n)
		}
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return paths, fmt.Errorf("cannot keep the results: %w; name a writable folder with --keep", err)
	}
	for i, name := range Names {
		paths[i] = filepath.Join(folder, name+".json")
		if atomicfile.Same(paths[i], report) {
			return paths, fmt.Errorf("%s is where a result is kept; choose another path for -o", paths[i])
		}
		if err := atomicfile.Check(paths[i]); err != nil {
			return paths, err
		}
	}
	return paths, nil
}

// Save writes whatever was measured.
func (e *Experiment) Save(paths [2]string) error {
	var kept []string
	var failures error
	for i, r := range e.Results {
		if r == nil {
			continue
		}
		if err := r.WriteFile(paths[i]); err != nil {
			failures = errors.Join(failures, err)
		} else {
			kept = append(kept, paths[i])
		}
	}
	if len(kept) > 0 {
		e.Progress.Note("Kept " + strings.Join(kept, " and ") + ".")
	} else {
		os.Remove(filepath.Dir(paths[0])) // Only if it is empty.
	}
	return failures
}
