package capture

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// watchMS is the time between two reads under Options.Watch.
const watchMS = 100

// read sleeps until a buffer is half full, so that it seldom disturbs a guest.
func (s *Session) read(started chan<- error) {
	defer close(s.done)
	if priority := s.plan.Priority; priority != 0 {
		runtime.LockOSThread() // The thread ends with the goroutine.
		if err := realtime(priority); err != nil {
			started <- fmt.Errorf("cannot take real-time priority %d: %w; it must be 1 to 99, and needs CAP_SYS_NICE", priority, err)
			return
		}
	}
	started <- nil
	polled := []unix.PollFd{{Fd: int32(s.wake[0].Fd()), Events: unix.POLLIN}}
	for _, fd := range s.method.descriptors() {
		polled = append(polled, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	}
	timeout := -1
	if s.plan.Watch {
		timeout = watchMS
	}
	for {
		ready, err := unix.Poll(polled, timeout)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if polled[0].Revents != 0 {
			return
		}
		s.mu.Lock()
		before := s.samples
		s.fail(err)
		s.round()
		if s.plan.Watch && time.Since(s.swept) > sweepEvery {
			s.sweep()
		}
		few, failed := s.samples-before < uint64(s.plan.pages), s.err != nil
		s.mu.Unlock()
		if failed {
			return
		}
		if ready > 0 && few {
			// Before Linux 6.1, tracefs wakes its reader for every event.
			_, _ = unix.Poll(polled[:1], 10)
		}
	}
}

func (s *Session) fail(err error) {
	if err != nil && s.err == nil {
		s.err = err
		close(s.failed)
	}
}

// round reads every buffer once.
func (s *Session) round() {
	if s.err != nil {
		return
	}
	s.fail(s.method.drain(s))
	s.sorter.Round()
	if s.plan.Sink != nil {
		s.fail(s.plan.Sink.Round())
	}
}

// sample takes one event. Its Process and Thread are 0 unless the method has
// them in this pid namespace.
func (s *Session) sample(sample *tracefmt.Sample) {
	s.samples++
	events := s.sorter.Next()
	n := s.decoder.Decode(sample, events)
	if s.plan.elsewhere[sample.CPU] {
		events[0].Flags |= arch.Elsewhere
		if _, ours := s.tasks[events[0].Thread]; !ours {
			s.sorter.Keep(n) // Its first exit may be yet to be read.
			return
		}
	}
	for i := range events[:n] {
		event := &events[i]
		switch {
		case sample.Thread != 0 || s.name != PerfEvent:
		case event.Kind < arch.Leave:
			s.remember(event.Thread, task{foreign: true})
		case !s.tasks[event.Thread].foreign:
			event.Thread = 0 // It is no vCPU, and its id may be that of one in this pid namespace.
		}
		if event.Thread != s.lastThread && event.Kind < arch.Leave {
			s.lastThread = event.Thread
			s.task(event.Thread) // It is looked up at once, before it can end.
		}
	}
	s.sorter.Keep(n)
	if sink := s.plan.Sink; sink != nil && len(sample.Raw) >= 8 {
		const commonPID = 4
		sample.Thread = cmp.Or(sample.Thread, int32(tracefmt.Native.U32(sample.Raw[commonPID:])))
		sample.Process = cmp.Or(sample.Process, int32(s.task(sample.Thread).process))
		sink.Sample(sample)
	}
}

// gap takes a loss on one CPU between two times.
func (s *Session) gap(cpu int32, start, end, lost uint64) {
	s.sorter.Gap(start, end, lost)
	if s.plan.Sink != nil {
		s.plan.Sink.Lost(cpu, end, lost)
	}
}

// catchUp gives the engine every event so far. The second round lets all that the
// first one read be sorted.
func (s *Session) catchUp() {
	if kernel, ok := s.method.(inKernel); ok && s.err == nil {
		s.fail(kernel.Drain(s.engine))
		return
	}
	s.round()
	s.round()
}
