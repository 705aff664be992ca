package measure

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/vm/boot"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
	"github.com/kvmbench/kvmbench/internal/vm/stage"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
	"github.com/kvmbench/kvmbench/result"
	"github.com/kvmbench/kvmbench/tracer"
)

// task is the part of a run that happens on the KVM host, be it a lab or not.
var task = stage.Task[job, event]{Role: "kvmbench-measure", Do: runJob}

func init() { task.ServeIfAsked() }

type job struct {
	Specs []boot.Spec
	// Boots has the number for each spec.
	Boots []int
	// QEMU is asked for its version, if it is set.
	QEMU    string
	Console bool
	// OwnHost is true if the host was booted for this job.
	OwnHost bool
}

// event is the host's Origin, or else a boot's start, Boot or Error. The last two
// come with what the host's kernel has printed so far.
type event struct {
	Origin   *result.Origin `json:",omitempty"`
	Workload string
	Boot     *result.Boot `json:",omitempty"`
	Declared boot.Declared
	Log      *result.KernelLog `json:",omitempty"`
	Error    *fault.Error      `json:",omitempty"`
	Console  string
	// Last says that this host boots the workload no more.
	Last bool
}

// runJob takes the workloads in turn, one boot each, so that a passing
// disturbance widens every workload's spread and does not shift one's mean.
func runJob(ctx context.Context, j job, emit func(event)) (err error) {
	origin := host.This.Origin()
	origin.Lab = os.Getenv(lab.EmulatorVariable)
	if j.QEMU != "" {
		origin.QEMU, err = vmm.Version(ctx, j.QEMU)
		if err != nil {
			return fault.GuestFailed.Of(err)
		}
	}
	trace := func(options tracer.Options) (boot.Observer, error) {
		options.Method = origin.Capture // All boots of a run must share one.
		capture, err := tracer.Start(options)
		if err == nil {
			origin.Capture = capture.Method()
		}
		return capture, err
	}
	recorder, err := lab.NewRecorder()
	if err != nil {
		return err
	}
	log := host.This.KernelLog(j.OwnHost)
	defer log.Close()
	if slices.Max(j.Boots) == 0 {
		emit(event{Origin: &origin})
	}
	ended, described, guest := map[string]bool{}, false, &boot.Handover{}
	defer guest.Close()
	due := func(i, round int) bool { return i < len(j.Specs) && !ended[j.Specs[i].Name] && round < j.Boots[i] }
	for round := range slices.Max(j.Boots) {
		for i, spec := range j.Specs {
			if !due(i, round) {
				continue
			}
			emit(event{Workload: spec.Name})
			spec.Recorder, spec.Takes = recorder, guest
			if round > 0 && spec.Kind == catalog.LinuxBoot { // Its profile is slow to make, and only explains.
				spec.Recorder = nil
			}
			if due(i+1, round) && j.Specs[i+1].Follows == spec.Name {
				spec.Leaves = guest
			}
			e := runBoot(ctx, spec, trace, j.Console)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			e.Last = e.Error != nil || e.Boot.TimedOut && spec.MostCPU > 0 // It would spin as long again.
			ended[spec.Name], e.Log = e.Last, log.Read()
			if e.Boot != nil && !described {
				emit(event{Origin: &origin})
				described = true
			}
			emit(e)
		}
	}
	return nil
}

func runBoot(ctx context.Context, spec boot.Spec, trace boot.Observe, keepConsole bool) event {
	var console strings.Builder
	var log io.Writer
	if keepConsole {
		log = &console
	}
	e := event{Workload: spec.Name}
	b, err := boot.Run(ctx, spec, trace, log)
	if err == nil {
		e.Declared, err = spec.Check(&b)
		b.Warnings = append(b.Warnings, e.Declared.Mismatches...)
	}
	e.Console, e.Error = console.String(), fault.Portable(fault.GuestFailed.Of(err))
	if err == nil {
		e.Boot = &b
	}
	return e
}
