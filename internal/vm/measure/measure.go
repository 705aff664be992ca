// Package measure boots a stage's guests, traces them, and builds the result.
package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/vm/boot"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
	"github.com/kvmbench/kvmbench/internal/vm/profiler"
	"github.com/kvmbench/kvmbench/internal/vm/stage"
	"github.com/kvmbench/kvmbench/result"
)

// Func is [Run], or a test's stand-in for it.
type Func func(context.Context, config.Options) (*result.Result, error)

// Run is harness.Run.
func Run(ctx context.Context, o config.Options) (*result.Result, error) {
	s, err := stage.Open(ctx, o)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return On(ctx, s)
}

// On measures on a stage that is open, and leaves it so.
func On(ctx context.Context, s *stage.Stage) (*result.Result, error) {
	boots := bootsOf(s.Specs, s.Options.Boots, s.Counted)
	c := newCollector(s, boots)
	run := func(boots []int) error { return runOnHosts(ctx, s, boots, c) }
	err := run(boots)
	if err == nil {
		s.Options.Refresh = false
		err = c.repeatUnsteady(run)
	}
	if err == nil {
		err = c.repeatDisturbed(run)
	}
	err = errors.Join(append(c.failures, cmp.Or(ctx.Err(), err))...)
	s.Failed = err != nil && ctx.Err() == nil
	if c.finished == 0 && err == nil {
		err = fault.BadOptions.Of(fmt.Errorf("unsupported on this host, so there is nothing to run (%s)", strings.Join(c.lacking, "; ")))
	}
	if c.finished == 0 {
		return nil, err
	}
	return c.snapshot(), err
}

// runOnHosts boots what fits the stage's host, and then in a larger lab what asks for
// several CPUs. The first host describes the run, even if it has nothing to boot.
func runOnHosts(ctx context.Context, s *stage.Stage, boots []int, c *collector) error {
	crowded, asks := s.Crowded()
	here, there := slices.Clone(boots), make([]int, len(boots))
	for i, spec := range s.Specs {
		if asks(spec) {
			here[i], there[i] = 0, boots[i]
		}
	}
	if slices.Max(here) > 0 || c.result.Origin.Arch == "" {
		if err := runShares(ctx, s, share(s.Specs, here, s.Labs()), c); err != nil {
			return err
		}
	}
	if slices.Max(there) == 0 {
		return nil
	}
	err := runShares(ctx, crowded, share(s.Specs, there, s.Labs()), c)
	if ctx.Err() != nil || !errors.Is(err, lab.ErrOldEmulator) && !errors.Is(err, lab.ErrUnfit) {
		return err
	}
	for _, spec := range s.Specs {
		if asks(spec) {
			c.take(event{Workload: spec.Name, Error: fault.Portable(boot.ErrUnsupported.Of(errors.New(fault.Summary(err))))}, s)
		}
	}
	return nil
}

// runShares boots each share on a host of its own, all at once. The first host that fails ends the others.
func runShares(ctx context.Context, s *stage.Stage, shares [][]int, c *collector) error {
	hosts, err := s.Copies(ctx, len(shares))
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for i, host := range hosts {
		group.Go(func() error {
			host.Profiler = &profiler.Profiler{Coverage: s.Coverage}
			defer func() {
				host.Profiler.Close()
				host.Profiler = nil
			}()
			j := job{Specs: s.Specs, Boots: shares[i], QEMU: s.QEMUToAsk(), Console: s.Options.Console != nil, OwnHost: s.Lab}
			return task.Run(ctx, host, j, func(e event) { c.take(e, host) })
		})
	}
	return group.Wait()
}
