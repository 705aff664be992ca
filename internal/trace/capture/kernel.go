package capture

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/trace/bpf"
	"github.com/kvmbench/kvmbench/internal/trace/tracefs"
	"github.com/kvmbench/kvmbench/result"
)

// inKernel pairs and counts in the kernel, so the session sees no single events.
type inKernel struct{ *bpf.Counter }

func openKernel(p *plan) (method, error) {
	if err := p.checkCountable(); err != nil {
		return nil, err
	}
	present, err := ParseCPUs(host.This.Read("/sys/devices/system/cpu/present"))
	if err != nil {
		return nil, errors.New("cannot tell which CPUs are present; mount sysfs at /sys")
	}
	options := bpf.Options{Formats: p.metadata.Formats, Some: !p.wholeHost(), CPUs: p.CPUs, LastCPU: slices.Max(present),
		Bytes: p.pages * os.Getpagesize(), Outliers: p.Outliers}
	if p.OnLong != nil {
		options.Long = max(1, p.Long)
	}
	if options.Some {
		options.Fork, err = p.fs.Format("sched", "sched_process_fork")
		if err != nil {
			return nil, err
		}
	}
	counter, err := bpf.Open(options)
	if refusal, ok := errors.AsType[*os.SyscallError](err); ok && refusal.Syscall == "perf_event_open" {
		return nil, explainRefusal(refusal.Err)
	} else if err != nil {
		return nil, err
	}
	if err := p.follow(counter.Follow); err != nil {
		return nil, errors.Join(err, counter.Close())
	}
	// No descriptor tells when a table fills.
	p.Watch, p.pages = true, counter.Bytes()/os.Getpagesize()
	return inKernel{counter}, nil
}

// checkCountable refuses what the kernel's counts cannot give.
func (p *plan) checkCountable() error {
	const another = "choose the method " + Tracefs + " or " + PerfEvent
	cpu := host.This.Origin().CPU
	switch none := (result.Key{}); {
	case p.Sink != nil:
		return errors.New("it keeps no single events, and --raw needs them; " + another)
	case p.Perf:
		return errors.New("it times whole exits, and --perf needs perf's intervals; " + another)
	case p.Sched || p.Faults:
		return errors.New("it cannot follow the events of --sched and --faults; " + another)
	case p.From != none || p.Until != none:
		return errors.New("it cannot start or stop at a mark; " + another)
	case strings.HasPrefix(cpu, "POWER7") || strings.HasPrefix(cpu, "POWER8"):
		return fmt.Errorf("on %.6s one thread runs several vCPUs, which it cannot tell apart; %s", cpu, another)
	case !tracefs.InHostPIDNamespace():
		return errors.New("this process is in a container or pid namespace, whose thread ids are not the kernel's; share the host's (hostPID, or --pid=host)")
	}
	return nil
}

func (inKernel) descriptors() []int { return nil }

func (inKernel) now(*plan) uint64 { return monotonicNow() }

func (k inKernel) enable(on bool) error {
	k.Enable(on)
	return nil
}

func (k inKernel) drain(s *Session) error {
	if !k.Due() {
		return nil
	}
	return k.Drain(s.engine)
}

func (k inKernel) settle(s *Session) error {
	if err := k.Drain(s.engine); err != nil {
		return err
	}
	return k.Settle(s.engine, s.end)
}
