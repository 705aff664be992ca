package boot

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/profiler"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
	"github.com/kvmbench/kvmbench/result"
)

// counterAddress is where the migrating guest counts its operations.
var counterAddress = machine.Own().RAM + 16<<20

// aWhile is long enough for the guest to do some operations.
const aWhile = 20 * time.Millisecond

// migration moves a busy assembly guest to a second QEMU. Its window, and its one
// operation, is the migration.
type migration struct{}

func (*migration) script() script { return script{Start: catalog.Ready, End: catalog.Finished} }

func (*migration) plan(ctx context.Context, p *Planner, w *catalog.Workload, s *Spec) error {
	err := new(bare).plan(ctx, p, w, s)
	s.Uniform, s.Ops = false, 1
	return err
}

func (*migration) measure(ctx context.Context, r *run) error {
	dir, err := os.MkdirTemp("", "kvmbench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	address := "unix:" + filepath.Join(dir, "migration")
	target, err := vmm.Start(vmm.Command{Argv: slices.Concat(r.Argv, []string{"-incoming", address}), Monitor: true, Node: r.node(), Line: func(string) bool { return true }})
	if err != nil {
		return err
	}
	defer target.Kill()
	_, err = target.Monitor.Connect(ctx)
	if err == nil {
		// After "cont" it will run the guest once that has arrived.
		err = errors.Join(target.Monitor.PrepareMigration(ctx), target.Monitor.Do(ctx, "cont"))
	}
	if err != nil {
		return target.Failure(fmt.Errorf("the migration's target did not start: %s", err.Error()))
	}
	if err := r.setGoing(ctx); err != nil {
		return err
	}
	return r.migrate(ctx, target, address)
}

// setGoing has the guest time its round trip, and then begin all the operations that it
// can be asked for. It leaves the guest paused among them.
func (r *run) setGoing(ctx context.Context) error {
	recorder := r.Recorder
	r.Recorder = nil // The profile is of the migration.
	defer func() { r.Recorder = recorder }()
	if err := r.askBare(ctx, math.MaxUint8); err != nil {
		return err
	}
	time.Sleep(aWhile)
	return r.vm.Monitor.Do(ctx, "stop")
}

func (r *run) migrate(ctx context.Context, target *vmm.Process, address string) error {
	r.stage = "it migrated"
	source := r.vm.Monitor
	first, err := source.Peek(ctx, counterAddress)
	if err := errors.Join(err, source.PrepareMigration(ctx), r.startRecording(), r.open(true), r.resume(ctx)); err != nil {
		return err
	}
	profiler.BeginLap()
	began := time.Now()
	if err := source.Migrate(ctx, address); err != nil {
		return err
	}
	// Some QEMUs would go round again and again, until a timer of 100 ms had told them their speed.
	stopped, err := bringAbout(ctx, source, "STOP", "stop", func(e vmm.Event) bool { return e.Data.Pass > 1 })
	if err != nil {
		return err
	}
	resumed, err := bringAbout(ctx, target.Monitor, "RESUME", "cont", func(e vmm.Event) bool { return e.Data.Status == "completed" })
	if err != nil {
		return target.Failure(fmt.Errorf("the guest did not arrive: %s", err.Error()))
	}
	profiler.EndLap()
	last, err := source.Peek(ctx, counterAddress)
	if err != nil {
		return err
	}
	if err := errors.Join(r.close(), r.sendLaps(profiler.Laps{Ops: 1, Traced: true})); err != nil {
		return err
	}
	time.Sleep(aWhile)
	if later, err := target.Monitor.Peek(ctx, counterAddress); err != nil || later <= last || last <= first {
		return errors.Join(err, fmt.Errorf("the guest did not work on through its migration: it had done %d operations before, %d at its stop and %d afterwards", first, last, later))
	}
	r.boot.Figures = []result.Figure{
		{Name: "migration-time", Unit: "ns", Value: float64(resumed.Sub(began)), Slack: float64(time.Millisecond)},
		{Name: "downtime", Unit: "ns", Value: float64(max(0, resumed.Sub(stopped))), Slack: float64(4 * time.Millisecond)},
		{Name: "slowdown", Value: float64(stopped.Sub(began)) / float64(last-first) / r.boot.RoundTrip, Slack: 0.15},
	}
	r.boot.RoundTrip = 0 // That of the guest's step is not the migration's.
	return nil
}

// bringAbout returns the time of an event. If another shows first that it is due, it gives the command for it.
func bringAbout(ctx context.Context, m *vmm.Monitor, name, command string, due func(vmm.Event) bool) (time.Time, error) {
	event, err := m.Await(ctx, func(e vmm.Event) bool { return e.Name == name || due(e) })
	if err != nil || event.Name == name {
		return event.Time(), err
	}
	if err := m.Do(ctx, command); err != nil {
		return time.Time{}, err
	}
	event, err = m.Await(ctx, func(e vmm.Event) bool { return e.Name == name })
	return event.Time(), err
}
