package capture

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// method is a way to get events from the kernel.
type method interface {
	// descriptors become readable when a buffer is half full.
	descriptors() []int
	enable(on bool) error
	// now reads the clock of the events, or returns 0 if it cannot.
	now(*plan) uint64
	// drain gives the session what every buffer holds.
	drain(*Session) error
	// settle reports losses that no buffer has told of.
	settle(*Session) error
	Close() error
}

var methods = []struct {
	name string
	open func(*plan) (method, error)
}{
	{BPF, openKernel},
	{Tracefs, inParts(openInstance)},
	{PerfEvent, inParts(openRings)},
}

func monotonicNow() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // Every kernel has this clock.
	return uint64(now.Nano())
}

// choose opens the first method that works.
func (s *Session) choose() error {
	var refusals []error
	for _, m := range methods {
		if wanted := s.plan.Method; wanted != m.name && (wanted != "" || m.name == BPF && !s.plan.PreferBPF) {
			continue
		}
		opened, err := m.open(s.plan)
		if err == nil {
			s.name, s.method, s.refusals = m.name, opened, refusals
			return nil
		}
		refusals = append(refusals, fmt.Errorf("cannot capture through %s: %w", m.name, err))
	}
	if refusals == nil {
		return fmt.Errorf("there is no capture method %q; choose one of %s", s.plan.Method, strings.Join(Methods, ", "))
	}
	return errors.Join(refusals...)
}

// parts divides a plan among sets of buffers, its own first. The scheduler's events are taken from
// the whole host even when only some threads are traced, since any task may get a vCPU's CPU.
// Entries are taken from every CPU, since a vCPU may move before its exit ends.
func (p *plan) parts() []*plan {
	with := func(keep func(tracefmt.Format) bool) *plan {
		part := *p
		part.metadata.Formats = slices.DeleteFunc(slices.Clone(p.metadata.Formats), func(f tracefmt.Format) bool { return !keep(f) })
		return &part
	}
	parts := []*plan{p}
	if p.Sched && !p.wholeHost() {
		sched, everything := with(func(f tracefmt.Format) bool { return f.System == "sched" }), *p.Options
		everything.Processes, everything.Threads, sched.Options = nil, nil, &everything
		parts = []*plan{with(func(f tracefmt.Format) bool { return f.System != "sched" }), sched}
	}
	if len(p.elsewhere) > 0 {
		entries := with(func(f tracefmt.Format) bool { t, _ := f.Tracepoint(); return t != nil && t.Kind == arch.Entry })
		entries.cpus = nil
		for _, cpu := range slices.Sorted(maps.Keys(p.elsewhere)) {
			entries.cpus = append(entries.cpus, int(cpu))
		}
		parts = append(parts, entries)
	}
	return parts
}

// inParts opens a method for each part of a plan.
func inParts(open func(*plan) (method, error)) func(*plan) (method, error) {
	return func(p *plan) (method, error) {
		var all several
		for _, part := range p.parts() {
			m, err := open(part)
			if err != nil {
				return nil, errors.Join(err, all.Close())
			}
			all = append(all, m)
		}
		return all, nil
	}
}

// several is the methods of a plan's parts.
type several []method

func (all several) each(do func(method) error) (err error) {
	for _, m := range all {
		err = errors.Join(err, do(m))
	}
	return err
}

func (all several) descriptors() (fds []int) {
	for _, m := range all {
		fds = append(fds, m.descriptors()...)
	}
	return fds
}

// enable keeps the later parts on for as long as the first is.
func (all several) enable(on bool) error {
	if on {
		all = slices.Concat(all[1:], all[:1])
	}
	return all.each(func(m method) error { return m.enable(on) })
}

func (all several) drain(s *Session) error {
	return all.each(func(m method) error { return m.drain(s) })
}
func (all several) settle(s *Session) error {
	return all.each(func(m method) error { return m.settle(s) })
}
func (all several) Close() error       { return all.each(method.Close) }
func (all several) now(p *plan) uint64 { return all[0].now(p) }
