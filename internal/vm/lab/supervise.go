package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

// The watchdog's limits. Tests shorten them.
var (
	watchEvery = time.Second
	// bootPatience is how long a host may run before its init reports.
	bootPatience = map[string]time.Duration{"qemu": 5 * time.Minute, "bochs": 20 * time.Minute}
)

// So many looks in a row show that the emulator was stopped, or that the host has halted.
const stoppedLooks, haltedLooks = 5, 30

// supervise runs the emulator until the host has an outcome, or has failed.
func (c *Config) supervise(ctx context.Context, command vmm.Command) error {
	in := newReceiver(c.Stdout, c.Stderr, c.Console)
	in.profiler = c.Profiler
	command.Line = in.line
	vm, err := vmm.Start(command)
	if err != nil {
		return err
	}
	defer vm.Kill()
	if c.Started != nil {
		c.Started(vm)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel(nil)
	watching.Go(func() { c.watch(ctx, vm, in, cancel) })
	select {
	case <-ctx.Done():
		if hung, ok := errors.AsType[hungError](context.Cause(ctx)); ok {
			return vm.Failure(hung)
		}
		return ctx.Err()
	case err := <-in.outcome:
		return err
	case <-in.reset:
		vm.Kill()
	case <-vm.Ended():
	}
	if len(in.outcome) > 0 {
		return <-in.outcome
	}
	return vm.Failure(whyEnded(vm, in))
}

const checkTheHost = "check the kernel, --append and --setup"

// whyEnded explains an emulator that has ended before the host had an outcome.
func whyEnded(vm *vmm.Process, in *receiver) error {
	switch state := vm.State(); {
	case in.panicked != "" && in.fault != "":
		return fmt.Errorf("the lab's kernel panicked (%s), after %q; %s", in.panicked, in.fault, checkTheHost)
	case in.panicked != "":
		return fmt.Errorf("the lab's kernel panicked (%s); %s", in.panicked, checkTheHost)
	case in.tripleFault || state.Success():
		return fmt.Errorf("the lab's machine reset or shut down %s, as on a triple fault; %s", in.stage(), checkTheHost)
	default:
		return fmt.Errorf("the lab's emulator ended early (%s)", state)
	}
}

// hungError is why the watchdog gave a lab up.
type hungError struct{ error }

// watch gives up a lab that makes no progress.
func (c *Config) watch(ctx context.Context, vm *vmm.Process, in *receiver, giveUp context.CancelCauseFunc) {
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	var heard int64
	var used time.Duration
	for d := (watchdog{patience: bootPatience[c.Emulator]}); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		frames, cpu := in.frames.Load(), vm.CPUTime()
		l := look{ran: cpu - used, asleep: vm.Asleep(), stopped: vm.Stopped(), reported: frames != heard || in.delivering.Load()}
		heard, used = frames, cpu
		if err := d.look(c, l, in.stage()); err != nil {
			giveUp(hungError{err})
		}
	}
}

// look is what the emulator has done since the last one, and what it does now.
type look struct {
	ran                       time.Duration
	reported, asleep, stopped bool
}

// watchdog counts against a lab the time that its emulator has run or slept, and
// never any that it has waited for a CPU.
type watchdog struct {
	silent, patience time.Duration
	// stopped and halted count looks in a row.
	stopped, halted int
}

func (d *watchdog) look(c *Config, l look, stage string) error {
	d.silent += l.ran
	d.stopped++
	d.halted++
	if l.asleep {
		d.silent += max(0, watchEvery-l.ran)
	}
	if !l.stopped {
		d.stopped = 0
	}
	// On the instruction clock a sleep takes no time, so only a host with no timer leaves the emulator idle.
	if c.Wall || !l.asleep || l.ran > watchEvery/100 {
		d.halted = 0
	}
	if l.reported {
		d.silent, d.halted, d.patience = 0, 0, cmp.Or(c.Silence, 20*time.Minute)
	}
	switch {
	case d.stopped > stoppedLooks:
		return errors.New("the lab's emulator was stopped by a signal")
	case d.halted > haltedLooks:
		return fmt.Errorf("the lab's machine halted %s, and nothing can wake it; %s", stage, checkTheHost)
	case d.silent > d.patience:
		return fmt.Errorf("the lab's machine hung %s: it ran for %v and reported nothing; %s", stage, d.patience, checkTheHost)
	}
	return nil
}
