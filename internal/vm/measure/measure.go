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
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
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

// The boots of a workload, unless the user says.
const wallBoots, countedBoots = 10, 3

// bootsOf returns how often to boot each spec. On the instruction clock one boot
// is enough for a guest that repeats. QEMU's start does not repeat, so the first
// such guest under QEMU is booted as often as the others, to measure that.
func bootsOf(specs []boot.Spec, asked int, counted bool) []int {
	if asked > 0 || !counted {
		return slices.Repeat([]int{cmp.Or(asked, wallBoots)}, len(specs))
	}
	boots := slices.Repeat([]int{countedBoots}, len(specs))
	starter := slices.IndexFunc(specs, func(s boot.Spec) bool { return s.Repeats && s.OurQEMU() })
	for i, s := range specs {
		if s.Repeats && i != starter {
			boots[i] = 1
		}
	}
	return boots
}

// labCost and cost are rough CPU times, in tenths of a second, of booting a lab's host and a guest in it.
const labCost = 40

func cost(s boot.Spec) int {
	return cmp.Or(map[catalog.Kind]int{catalog.Small: 7, catalog.Bare: 12, catalog.Migration: 50}[s.Kind], 120)
}

// share deals the boots out evenly among at most the given number of labs, and
// returns each lab's boots of each spec. No lab gets less work than its own boot takes.
func share(specs []boot.Spec, boots []int, labs int) [][]int {
	order, total, count := make([]int, len(specs)), 0, 0
	for i, s := range specs {
		order[i], total, count = i, total+boots[i]*cost(s), count+boots[i]
	}
	slices.SortStableFunc(order, func(a, b int) int { return cost(specs[b]) - cost(specs[a]) })
	shares := make([][]int, max(1, min(labs, count, total/labCost)))
	for lab := range shares {
		shares[lab] = make([]int, len(specs))
	}
	loads := make([]int, len(shares))
	follows := func(i int) bool {
		return i > 0 && i < len(specs) && specs[i].Follows != "" && specs[i].Follows == specs[i-1].Name && boots[i] == boots[i-1]
	}
	for _, i := range slices.DeleteFunc(order, follows) {
		for range boots[i] {
			lab := slices.Index(loads, slices.Min(loads))
			shares[lab][i]++
			loads[lab] += cost(specs[i])
			if follows(i + 1) { // It needs no guest of its own there.
				shares[lab][i+1]++
			}
		}
	}
	return shares
}
