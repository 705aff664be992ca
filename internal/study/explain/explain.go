// Package explain finds the profiles that say which functions make an operation take
// longer in one configuration than in another: in two results, or by measuring.
package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/study/ab"
	"github.com/kvmbench/kvmbench/internal/trace/callgraph"
	"github.com/kvmbench/kvmbench/internal/vm/boot"
	"github.com/kvmbench/kvmbench/internal/vm/measure"
	"github.com/kvmbench/kvmbench/internal/vm/stage"
	"github.com/kvmbench/kvmbench/result"
	"github.com/kvmbench/kvmbench/tracer"
)

// Run profiles the one workload of a placed pair: its operation, or else the start of its VM.
func Run(ctx context.Context, pair *ab.Pair, start bool) (*profile.Explanation, error) {
	var (
		measured [2]profile.Side
		names    [2]string
	)
	err := pair.Each(ctx, func(ctx context.Context, side int, s *stage.Stage) (err error) {
		if len(s.Workloads) != 1 {
			return fmt.Errorf("explain takes one workload, and this is %d; name one", len(s.Workloads))
		}
		names[side] = s.Specs[0].Name
		if start {
			measured[side], err = profileStart(ctx, s)
		} else {
			measured[side], err = profileOn(ctx, s)
		}
		return err
	})
	// A tracer's figures are not a profile's, so both sides need the same kind.
	if err == nil && (measured[0].Tracer == nil) != (measured[1].Tracer == nil) {
		err = pair.Each(ctx, func(ctx context.Context, side int, s *stage.Stage) (err error) {
			if measured[side].Tracer == nil {
				s.Progress.Note("The other side has no profile, so this one is traced too.")
				measured[side], err = trace(ctx, s)
			}
			return err
		})
	}
	if ctx.Err() != nil {
		return nil, errors.New("interrupted")
	} else if err != nil {
		return nil, err
	}
	return profile.Between(names[0], measured[0], measured[1]), nil
}

// profileOn takes the emulator's profile where there is one, and otherwise traces.
func profileOn(ctx context.Context, s *stage.Stage) (profile.Side, error) {
	if s.Counted {
		s.Options.Boots = cmp.Or(s.Options.Boots, 1)
		r, err := measure.On(ctx, s)
		if err != nil {
			return profile.Side{}, err
		}
		if side, ok := profile.SideOf(r, s.Specs[0].Name); ok {
			return side, nil
		}
		s.Progress.Note("Using the function-graph tracer instead.")
	}
	return trace(ctx, s)
}

// profileStart profiles QEMU's start, which only the emulator can.
func profileStart(ctx context.Context, s *stage.Stage) (profile.Side, error) {
	name := s.Specs[0].Name
	if !s.Specs[0].OurQEMU() {
		return profile.Side{}, fmt.Errorf("%s has no VM start time, since kvmbench starts no QEMU for it; leave out --start", name)
	}
	lacking := errors.New(`--start needs the profile of a QEMU lab on the instruction clock; add --lab, or explain vm-life, which is KVM's part of a start`)
	if !s.Counted || s.Machine.Emulator != "qemu" {
		return profile.Side{}, lacking
	}
	s.Options.Boots, s.Specs[0].ProfileStart = cmp.Or(s.Options.Boots, 1), true
	r, err := measure.On(ctx, s)
	if err != nil {
		return profile.Side{}, err
	}
	side, ok := profile.SideOf(r, name)
	if !ok {
		return side, lacking
	}
	side.Start, side.RoundTrip = true, 0
	for _, f := range side.Frames {
		side.RoundTrip += f.Instructions
	}
	return side, nil
}

// Stored explains workloads from two results, which are known by the given names.
// With no workloads it takes those that regressed, or if none did, all.
func Stored(results [2]*result.Result, names [2]string, workloads, allow []string) ([]*profile.Explanation, error) {
	c, err := compare.Results(results[0], results[1], compare.Options{Workloads: workloads, Allow: allow})
	if err != nil {
		return nil, err
	}
	regressed := slices.DeleteFunc(slices.Clone(c.Workloads), func(w compare.Workload) bool { return w.Verdict != compare.Regression })
	if len(workloads) == 0 && len(regressed) > 0 {
		c.Workloads = regressed
	}
	var explained []*profile.Explanation
	var lacking []string
	for _, w := range c.Workloads {
		if e := profile.Stored(results[0], results[1], w.Name); e != nil {
			explained = append(explained, e)
		} else {
			lacking = append(lacking, w.Name)
		}
	}
	if len(explained) > 0 && (len(workloads) == 0 || len(lacking) == 0) {
		return explained, nil
	}
	culprit := names[0]
	_, inBase := profile.SideOf(results[0], lacking[0])
	if _, inNext := profile.SideOf(results[1], lacking[0]); inBase && inNext {
		return nil, fmt.Errorf("only one of the profiles of %s has the work of tracing in it; measure both sides with this version of kvmbench", lacking[0])
	} else if inBase {
		culprit = names[1]
	}
	return nil, fmt.Errorf("%s has no profile of %s; only a run in a QEMU lab on the instruction clock makes one. "+
		"Measure it again, or use \"kvmbench explain WORKLOAD --base='FLAGS' --new='FLAGS'\"", culprit, lacking[0])
}

const (
	// bareOps makes the exits around a bare-metal guest's window, a few dozen,
	// rare beside its own.
	bareOps = 1000
	// wallBoots is the default where boots differ.
	wallBoots = 5
)

// trace profiles a stage's workload with the function-graph tracer, as the mean of its boots.
func trace(ctx context.Context, s *stage.Stage) (profile.Side, error) {
	j := job{Spec: s.Specs[0], Boots: cmp.Or(s.Options.Boots, wallBoots), Lab: s.Lab, Counted: s.Counted}
	if s.Counted {
		j.Boots = cmp.Or(s.Options.Boots, 1)
	}
	j.Spec.Twice = false
	if j.Spec.Uniform {
		j.Spec.Ops = min(j.Spec.Ops, bareOps)
	}
	side := profile.Side{Profile: &result.Profile{}, Tracer: &profile.Tracer{Uniform: j.Spec.Uniform}}
	root := &profile.Call{}
	var roundTrips []float64
	share := 1 / float64(j.Boots)
	err := task.Run(ctx, s, j, func(e event) {
		if e.Profile == nil {
			s.Progress.Status(fmt.Sprintf("%s under the function-graph tracer, boot %d of %d", j.Spec.Name, len(roundTrips)+1, j.Boots))
			return
		}
		side.Origin, roundTrips = s.Describe(e.Origin), append(roundTrips, e.RoundTrip)
		root.Add(profile.Tree(&e.Profile.Tree), share)
		side.Tracer.Overhead += share * e.Profile.Overhead
	})
	if len(roundTrips) > 0 {
		side.RoundTrip = stat.Quantile(0.5, stat.Empirical, slices.Sorted(slices.Values(roundTrips)), nil)
	}
	root.Store(side.Profile)
	return side, err
}

// task is the part that happens on the KVM host.
var task = stage.Task[job, event]{Role: "kvmbench-explain", Do: runJob}

func init() { task.ServeIfAsked() }

type job struct {
	Spec         boot.Spec
	Boots        int
	Lab, Counted bool
}

// event is a boot's outcome, or with no Profile its start.
type event struct {
	Profile   *callgraph.Profile `json:",omitempty"`
	RoundTrip float64            `json:",omitempty"`
	Origin    result.Origin      `json:",omitzero"`
}

func runJob(ctx context.Context, j job, emit func(event)) error {
	uniform := j.Spec.Uniform
	for range j.Boots {
		emit(event{})
		var o observer
		b, err := boot.Run(ctx, j.Spec, func(options tracer.Options) (_ boot.Observer, err error) {
			o.capture, err = callgraph.Start(callgraph.Options{
				PIDs: options.PIDs, QEMUVCPUs: slices.Collect(maps.Keys(options.VCPUs)), OnlyVCPUs: uniform, OwnHost: j.Lab,
			})
			return &o, err
		}, nil)
		if err != nil {
			return err
		}
		p, err := o.trace.Profile(callgraph.Work{Ops: b.Ops, Uniform: uniform, Instructions: j.Counted, Arch: runtime.GOARCH})
		if err != nil {
			return err
		}
		emit(event{p, b.RoundTrip, host.This.Origin()})
	}
	return nil
}

// observer stands where the exit tracer would. It enables no tracepoint, whose
// cost would be charged to the function that holds it.
type observer struct {
	capture *callgraph.Capture
	trace   *callgraph.Trace
}

func (o *observer) Take() (result.Boot, error) { return result.Boot{}, o.capture.Restart() }

func (o *observer) Stop() (_ result.Boot, err error) {
	o.trace, err = o.capture.Stop()
	return result.Boot{}, err
}
