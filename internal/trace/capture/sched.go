package capture

import (
	"errors"
	"slices"

	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// open opens a method. The scheduler's events are taken from the whole host even
// when only some threads are traced, since any task may get a vCPU's CPU.
func (p *plan) open(open func(*plan) (method, error)) (method, error) {
	if !p.Sched || p.wholeHost() {
		return open(p)
	}
	kvm, sched, everything := *p, *p, *p.Options
	everything.Processes, everything.Threads, sched.Options = nil, nil, &everything
	// The scheduler's formats come last.
	first := slices.IndexFunc(p.metadata.Formats, func(f tracefmt.Format) bool { return f.System == "sched" })
	kvm.metadata.Formats, sched.metadata.Formats = p.metadata.Formats[:first], p.metadata.Formats[first:]
	var m both
	var err error
	m.kvm, err = open(&kvm)
	if err != nil {
		return nil, err
	}
	m.sched, err = open(&sched)
	if err != nil {
		return nil, errors.Join(err, m.kvm.Close())
	}
	return m, nil
}

// both captures KVM's events and the scheduler's in separate buffers.
type both struct{ kvm, sched method }

func (m both) descriptors() []int { return append(m.kvm.descriptors(), m.sched.descriptors()...) }

// enable keeps the scheduler's events on for as long as KVM's are.
func (m both) enable(on bool) error {
	if on {
		return errors.Join(m.sched.enable(on), m.kvm.enable(on))
	}
	return errors.Join(m.kvm.enable(on), m.sched.enable(on))
}

func (m both) drain(s *Session) error  { return errors.Join(m.kvm.drain(s), m.sched.drain(s)) }
func (m both) settle(s *Session) error { return errors.Join(m.kvm.settle(s), m.sched.settle(s)) }
func (m both) Close() error            { return errors.Join(m.kvm.Close(), m.sched.Close()) }
func (m both) now(p *plan) uint64      { return m.kvm.now(p) }
