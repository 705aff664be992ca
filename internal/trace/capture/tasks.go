package capture

import (
	"time"

	"github.com/kvmbench/kvmbench/internal/arch"
)

const (
	// maxTasks is how many threads are remembered at a time.
	maxTasks   = 1 << 16
	sweepEvery = time.Second
)

func (s *Session) task(thread int32) task {
	t, ok := s.tasks[thread]
	if !ok {
		t = readTask(int(thread))
		s.remember(thread, t)
		s.learnName(t.process)
		if s.plan.Sink != nil && t.process != 0 {
			s.plan.Sink.Thread(int32(t.process), thread, t.name)
		}
	}
	return t
}

func (s *Session) remember(thread int32, t task) {
	if len(s.tasks) >= maxTasks {
		clear(s.tasks)
	}
	s.tasks[thread] = t
}

func (s *Session) identify(thread int) (process, vcpu int) {
	t := s.task(int32(thread))
	if number, ok := s.plan.Numbers[thread]; ok {
		return t.process, number
	}
	return t.process, arch.VCPUOf(t.name)
}

func (s *Session) ended() map[int32]bool {
	ended := map[int32]bool{}
	for thread, t := range s.tasks {
		if !t.foreign && !Exists(int(thread)) {
			ended[thread] = true
		}
	}
	return ended
}

// sweep forgets the threads that have ended, before the kernel reuses their ids.
func (s *Session) sweep() {
	s.swept = time.Now()
	ended := s.ended()
	if len(ended) == 0 {
		return
	}
	s.catchUp()
	s.engine.End(ended)
	for thread := range ended {
		delete(s.tasks, thread)
	}
	s.lastThread = 0
}
