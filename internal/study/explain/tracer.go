package explain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/trace/callgraph"
	"github.com/kvmbench/kvmbench/internal/vm/boot"
	"github.com/kvmbench/kvmbench/internal/vm/stage"
	"github.com/kvmbench/kvmbench/result"
	"github.com/kvmbench/kvmbench/tracer"
)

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
