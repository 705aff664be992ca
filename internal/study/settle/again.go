package settle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kvmbench/kvmbench/internal/judge/likeness"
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
