package analyze

import (
	"math"
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch"
)

// Sorter puts events into time order for an engine. They come in rounds, each
// of which reads every CPU's buffer once, so they are long ascending runs.
type Sorter struct {
	engine *Engine
	limit  int
	events []arch.Event
	// starts holds the index at which each run but the first begins.
	starts []int
	// previous is the time of the last event added.
	previous uint64
	// newest is the latest time so far, and safe the latest as of the last round.
	newest, safe uint64
	heap         []run
}

// run is the ascending events[next:end], with the time of the first.
type run struct {
	time      uint64
	next, end int
}

// NewSorter returns a sorter that holds back at most limit events.
func NewSorter(engine *Engine, limit int) *Sorter {
	return &Sorter{engine: engine, limit: limit}
}

// Next returns the place for the next event, which Keep then adds.
func (s *Sorter) Next() *arch.Event {
	n := len(s.events)
	if n == cap(s.events) {
		n = s.makeRoom()
	}
	return &s.events[:n+1][n]
}

// Keep adds the event that was written to the place that Next gave.
func (s *Sorter) Keep() {
	n := len(s.events)
	s.events = s.events[:n+1]
	now := s.events[n].Time
	if now < s.previous && n > 0 {
		s.starts = append(s.starts, n)
	}
	s.previous, s.newest = now, max(s.newest, now)
}

// Gap marks both ends of a span in which one buffer lost events. A thread may
// move to another CPU at any time between them.
func (s *Sorter) Gap(start, end, lost uint64) {
	if start != 0 && start < end {
		*s.Next() = arch.Event{Kind: arch.Lost, Time: start}
		s.Keep()
	}
	*s.Next() = arch.Event{Kind: arch.Lost, Time: end, Code: lost}
	s.Keep()
}

func (s *Sorter) makeRoom() int {
	if len(s.events) < s.limit {
		s.events = slices.Grow(s.events, min(max(1024, len(s.events)), s.limit-len(s.events)))
	} else {
		s.release(math.MaxUint64, len(s.events)/2+1)
	}
	return len(s.events)
}

// Round ends a round. No later event can be older than the newest of the round
// before, so all up to that time go to the engine.
func (s *Sorter) Round() {
	s.release(s.safe, len(s.events))
	s.safe = s.newest
}

// Flush gives the engine every event held.
func (s *Sorter) Flush() { s.release(math.MaxUint64, len(s.events)) }

// release merges the runs, and passes on at most count events up to a time.
func (s *Sorter) release(until uint64, count int) {
	s.heap = s.heap[:0]
	next := 0
	for _, end := range append(s.starts, len(s.events)) {
		if next < end {
			s.heap = append(s.heap, run{s.events[next].Time, next, end})
		}
		next = end
	}
	for i := len(s.heap)/2 - 1; i >= 0; i-- {
		s.sink(i)
	}
	for count > 0 && len(s.heap) > 0 && s.heap[0].time <= until {
		top := &s.heap[0]
		// The top run goes on until it meets the head of another.
		bound := until
		for _, child := range s.heap[1:min(3, len(s.heap))] {
			if child.next < top.next && child.time > 0 {
				child.time--
			}
			bound = min(bound, child.time)
		}
		events := s.events[top.next:min(top.end, top.next+count)]
		n := 0
		for ; n < len(events) && (n == 0 || events[n].Time <= bound); n++ {
			s.engine.Add(&events[n])
		}
		count -= n
		if top.next += n; top.next < top.end {
			top.time = s.events[top.next].Time
		} else {
			*top = s.heap[len(s.heap)-1]
			s.heap = s.heap[:len(s.heap)-1]
		}
		s.sink(0)
	}
	s.compact()
}

// compact moves what is left of the runs to the front.
func (s *Sorter) compact() {
	slices.SortFunc(s.heap, func(a, b run) int { return a.next - b.next })
	n := 0
	s.starts = s.starts[:0]
	for _, r := range s.heap {
		if n > 0 && r.time < s.previous {
			s.starts = append(s.starts, n)
		}
		n += copy(s.events[n:], s.events[r.next:r.end])
		s.previous = s.events[n-1].Time
	}
	s.events = s.events[:n]
}

// sink restores the heap below i. Equal times keep the order they came in.
func (s *Sorter) sink(i int) {
	h := s.heap
	before := func(a, b *run) bool { return a.time < b.time || a.time == b.time && a.next < b.next }
	for child := 2*i + 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && before(&h[child+1], &h[child]) {
			child++
		}
		if !before(&h[child], &h[i]) {
			return
		}
		h[i], h[child] = h[child], h[i]
	}
}

// Until gives the engine the events up to a time that no later one precedes.
func (s *Sorter) Until(time uint64) { s.release(time, len(s.events)) }
