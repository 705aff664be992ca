package boot

import (
	"context"
	"fmt"
	"time"

	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/guest"
	"github.com/kvmbench/kvmbench/internal/vm/profiler"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

// profileLimit is the value of MaxProfiled for a user's workload. Following a
// tight loop is several times slower than emulating it.
const profileLimit = 5 * time.Second

// limitRecording gives up the profile once the VMM has used too much CPU time.
func (r *run) limitRecording(ctx context.Context) {
	// Looking takes the lab's CPU from the VMM, so it waits until the limit could be reached.
	for used := time.Duration(0); used < r.MaxProfiled; used = r.vm.CPUTime() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(r.MaxProfiled-used, r.MaxProfiled/5)):
		}
	}
	r.unprofiled.Store(true)
	profiler.StopCounting()
}

// endRecording ends the recording of a whole window.
func (r *run) endRecording() error {
	if !r.unprofiled.Load() {
		return r.sendLaps(profiler.Laps{Ops: r.Ops, Traced: !r.Twice})
	}
	profiler.StopCounting() // The recording may have begun after the limit.
	r.boot.Warnings = append(r.boot.Warnings, fmt.Sprintf("it has no profile, because its VM ran over %g billion instructions", r.MaxProfiled.Seconds()))
	return nil
}

// startRecording starts the profile's recording. A command may start its VMM later,
// so its code is known only by the programs among its files.
func (r *run) startRecording() error {
	return r.limit.aside(func() error {
		if r.Kind == catalog.Command {
			return r.Recorder.StartPrograms(r.Files)
		}
		return r.Recorder.Start(r.vm.PID())
	})
}

// stopRecording ends the recording of a guest that has reported its round trip.
func (r *run) stopRecording(report string) error {
	laps := profiler.Laps{Ops: r.Batch, From: guest.TypicalFrom, To: guest.TypicalTo, RoundTrip: r.boot.RoundTrip, Contended: r.Contended}
	if r.Soon == "" { // A bare-metal guest reports batches, whose median is the round trip.
		numbers, err := parseNumbers(report, 2)
		if err != nil {
			return err
		}
		laps.Ops, laps.From, laps.To = uint64(numbers[1]), 0.5, 0.5
	}
	return r.sendLaps(laps)
}

func (r *run) sendLaps(laps profiler.Laps) error {
	return r.limit.aside(func() error { return r.Recorder.Stop(laps) })
}

// recordStart profiles QEMU from its start until it has made the VM. A first QEMU
// shows where its code will lie, since the lab does not randomise addresses.
func (s *Spec) recordStart(ctx context.Context) error {
	start := func(then func(*vmm.Process) error) error {
		ctx, cancel := context.WithTimeout(ctx, s.Timeout)
		defer cancel()
		vm, err := vmm.Start(vmm.Command{Argv: s.Argv, Monitor: true, SmallPages: s.SmallPages, Line: func(string) bool { return true }})
		if err != nil {
			return err
		}
		defer vm.Kill()
		if _, err := vm.Monitor.Connect(ctx); err != nil {
			return vm.Failure(err)
		}
		return then(vm)
	}
	if err := start(func(vm *vmm.Process) error { return s.Recorder.Start(vm.PID()) }); err != nil {
		return err
	}
	// The kernel skips some waits for a VM that closely follows another.
	time.Sleep(settle)
	began := time.Now()
	profiler.BeginLap()
	return start(func(*vmm.Process) error {
		profiler.EndLap()
		return s.Recorder.Stop(profiler.Laps{Ops: 1, RoundTrip: float64(time.Since(began))})
	})
}
