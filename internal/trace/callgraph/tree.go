// Package callgraph profiles a VMM's threads with the kernel's function-graph
// tracer, and takes the tracer's own cost out.
//
// The time between two consecutive events of a thread belongs to the function
// that was running. Such a span is known by its call path and by the calls on
// either side of it, so each repeat of it runs much the same instructions, and
// its typical length can be told from the odd slow one.
package callgraph

import (
	"maps"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/kvmbench/kvmbench/internal/profile"
)

const (
	// maxDepth is above the kernel's own limit on nested traced calls.
	maxDepth = 256
	// maxSpans bounds memory.
	maxSpans = 1 << 20
	// maxStep is the coarsest clock that is allowed for, in nanoseconds.
	maxStep = 64
)

// event is a function's entry or return.
type event struct {
	time, function uint64
	thread         uint32
	cpu, depth     int
	returns        bool
	// turned marks the first event of a buffer page, which costs the tracer more.
	turned bool
}

// bounds are a span's call, and the calls that it makes before and after the span. Nil
// is its own entry or return.
type bounds struct{ in, after, before *profile.Call }

type span struct {
	count uint64
	// lengths counts the repeats by their length, and turned counts apart those
	// in which the tracer turned a page.
	lengths, turned map[uint64]uint64
}

// thread is where a thread is in the tree.
type thread struct {
	at *profile.Call
	// after is the call that last returned to at.
	after *profile.Call
	// depths has the kernel's depth for each call from the root to at.
	depths []int
	last   event
}

// tree gathers events, which must come in order of time.
type tree struct {
	// root is all that is not traced. A call's ID is its function's address.
	root    profile.Call
	threads map[uint32]*thread
	// running is the thread of each CPU's last event.
	running map[int]uint32
	spans   map[bounds]*span
}

func newTree() *tree {
	return &tree{threads: map[uint32]*thread{}, running: map[int]uint32{}, spans: map[bounds]*span{}}
}

// full reports whether the tree has stopped growing, and so is not whole.
func (t *tree) full() bool { return len(t.spans) >= maxSpans }

// clear forgets the counts and keeps each thread's place.
func (t *tree) clear() {
	t.root.Walk(func(c *profile.Call) { c.Calls = 0 })
	clear(t.spans)
	clear(t.running)
}

func (t *tree) add(e event) {
	if t.full() {
		return
	}
	th := t.threads[e.thread]
	if th == nil {
		th = &thread{at: &t.root}
		t.threads[e.thread] = th
	}
	// A thread's time is its own only if no other ran on its CPU meanwhile.
	running, known := t.running[e.cpu]
	timed := known && running == e.thread && th.last.cpu == e.cpu && e.time >= th.last.time
	if !known || running != e.thread {
		t.running[e.cpu] = e.thread
	}
	// A call at this depth or deeper whose return never came has ended.
	for top := len(th.depths) - 1; top >= 0; top-- {
		if th.depths[top] < e.depth || e.returns && th.depths[top] == e.depth && th.at.ID == e.function {
			break
		}
		th.leave()
		timed = false
	}
	switch {
	case !e.returns && len(th.depths) < maxDepth:
		child := th.at.Numbered(e.function)
		child.Calls++
		if timed {
			t.record(th, child, e)
		}
		th.at, th.after, th.depths = child, nil, append(th.depths, e.depth)
	case e.returns && len(th.depths) > 0 && th.depths[len(th.depths)-1] == e.depth:
		if timed {
			t.record(th, nil, e)
		}
		th.leave()
	}
	th.last = e
}

func (th *thread) leave() {
	th.at, th.after, th.depths = th.at.Caller, th.at, th.depths[:len(th.depths)-1]
}

// record adds the span that e ends.
func (t *tree) record(th *thread, before *profile.Call, e event) {
	key := bounds{th.at, th.after, before}
	s := t.spans[key]
	if s == nil {
		s = &span{lengths: map[uint64]uint64{}, turned: map[uint64]uint64{}}
		t.spans[key] = s
	}
	s.count++
	if e.turned || th.last.turned {
		s.turned[e.time-th.last.time]++
	} else {
		s.lengths[e.time-th.last.time]++
	}
}

// mean returns the span's mean length. It leaves out the repeats that are more
// than fence beyond the middle four fifths of them.
func (s *span) mean(fence float64) float64 {
	counts := s.lengths
	if len(counts) == 0 {
		counts = s.turned
	}
	var lengths, weights []float64
	for _, length := range slices.Sorted(maps.Keys(counts)) {
		lengths, weights = append(lengths, float64(length)), append(weights, float64(counts[length]))
	}
	low, high := stat.Quantile(0.1, stat.Empirical, lengths, weights), stat.Quantile(0.9, stat.Empirical, lengths, weights)
	for i, length := range lengths {
		if length < low-fence || length > high+fence {
			weights[i] = 0
		}
	}
	return stat.Mean(lengths, weights)
}

// step returns the clock's step, which is the least that two lengths differ by.
func (t *tree) step() float64 {
	seen := map[uint64]bool{}
	for _, s := range t.spans {
		for length := range s.lengths {
			seen[length] = true
		}
	}
	lengths, step := slices.Sorted(maps.Keys(seen)), uint64(maxStep)
	for i := 1; i < len(lengths); i++ {
		step = min(step, lengths[i]-lengths[i-1])
	}
	return float64(step)
}
