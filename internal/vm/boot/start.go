package boot

import (
	"context"
	"time"

	"github.com/kvmbench/kvmbench/internal/vm/profiler"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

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
