package settle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/kballard/go-shellquote"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/measure"
	"github.com/kvmbench/kvmbench/result"
)

// Again returns a More for the new side alone, which r came from by running o. Boots
// of anything but the same configuration could clear a true regression, so it refuses them.
func Again(r *result.Result, o config.Options, run measure.Func) More {
	return func(ctx context.Context, workloads []string, boots int) (Sides, error) {
		only := o
		only.WorkloadFiles = slices.Concat(o.WorkloadFiles, slices.DeleteFunc(slices.Clone(o.Workloads), func(name string) bool { return !catalog.IsFile(name) }))
		only.Workloads, only.Suite, only.Boots, only.Refresh, only.Checkpoint = workloads, "", boots, false, nil
		fresh, err := run(ctx, only)
		if fresh == nil {
			return Sides{}, err
		}
		was, is := r.Origin, fresh.Origin
		is.Tool, is.Host = was.Tool, was.Host
		if is.GuestKernel == "" { // None of these workloads boots Linux.
			is.GuestKernel = was.GuestKernel
		}
		if is.QEMU == "" { // Nor need any use QEMU.
			is.QEMU, is.Conditions = was.QEMU, was.Conditions
		}
		if changed := append(likeness.Between(was, is), likeness.Unlike(r, fresh)...); len(changed) > 0 {
			return Sides{}, errors.Join(fmt.Errorf("the configuration has changed since the result was measured, in %s", changed[0]), err)
		}
		return Sides{1: fresh}, err
	}
}

// Confirm measures the workloads that regressed again, and judges with the new boots
// in place of the old. Where it cannot, it returns first with a note that says why.
// It then adds boots of what is unsettled, up to the budget. Given has what
// [config.Repeat] does not take from a result.
func Confirm(ctx context.Context, first *compare.Comparison, options compare.Options, given config.Options, budget int, status *progress.Line) (*compare.Comparison, error) {
	var refused error
	more := func(ctx context.Context, workloads []string, boots int) (Sides, error) {
		fresh, err := again(ctx, first.New, given, workloads, boots, status)
		if errors.Is(err, config.ErrNotGiven) {
			refused = err
		}
		return fresh, err
	}
	job := Job{Sides: Sides{first.Base, first.New}, Options: options, More: more, Budget: budget, Progress: status}
	failed := slices.DeleteFunc(slices.Clone(first.Workloads), func(w compare.Workload) bool { return w.Verdict != compare.Regression })
	if len(failed) > 0 {
		next, err := replaced(ctx, first.New, failed, job.More)
		if ctx.Err() != nil {
			return nil, errors.New("interrupted while confirming a regression")
		}
		if refused != nil {
			return nil, refused
		}
		if err != nil {
			status.Note("Cannot measure again: " + err.Error())
			first.Notes = append(first.Notes, "The regression could not be measured again, so it stands: "+fault.Summary(err)+".")
			return first, nil
		}
		job.Sides[1] = next
	}
	second, err := job.Do(ctx)
	if err := cmp.Or(refused, err); err != nil {
		return nil, err
	}
	for _, w := range failed {
		why := w.Problem
		if notable := output.Notable(w); len(notable) > 0 {
			why = output.Sentence(notable[0])
		}
		second.Notes = append(second.Notes, fmt.Sprintf("%s was measured again, and these figures are the second run's. The first run failed on %s.", w.Name, why))
	}
	return second.Comparison, nil
}

// again measures some of r's workloads as r was measured.
func again(ctx context.Context, r *result.Result, given config.Options, workloads []string, boots int, status *progress.Line) (Sides, error) {
	if host, _ := os.Hostname(); r.Origin.Lab == "" && cmp.Or(r.Origin.Host, host) != host {
		return Sides{}, fmt.Errorf("the result comes from the host %q; confirm it there", r.Origin.Host)
	}
	for _, name := range workloads {
		if r.Workload(name).IsRecording() {
			return Sides{}, fmt.Errorf("%s is a recording, not a workload that kvmbench can run", name)
		}
	}
	options, err := config.Repeat(r, given)
	if err != nil {
		return Sides{}, err
	}
	options.Progress = status
	status.Note("Confirming with: kvmbench run " + shellquote.Join(slices.Concat(workloads, plain.MaskWords(options.Args()))...))
	return Again(r, options, measure.Run)(ctx, workloads, boots)
}

// replaced returns a copy of r with as many fresh boots of the given workloads.
func replaced(ctx context.Context, r *result.Result, workloads []compare.Workload, more More) (*result.Result, error) {
	var names []string
	boots := 0
	for _, w := range workloads {
		names, boots = append(names, w.Name), max(boots, len(r.Workload(w.Name).Boots))
	}
	fresh, err := more(ctx, names, boots)
	if err != nil {
		return nil, err
	}
	merged := *r
	merged.Workloads = slices.Clone(r.Workloads)
	for _, w := range fresh[1].Workloads {
		*merged.Workload(w.Name) = w
	}
	return &merged, nil
}
