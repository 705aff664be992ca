package capture

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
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
