package pair

import (
	"fmt"
	"math"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/result"
)

// window is the part of the trace that counts.
type window struct {
	marked, ranged bool
	// open is true between the marks, and closed once the second has been seen.
	open, closed bool
	// opened is when the window opened, and spent the length of closed windows.
	opened, spent uint64
	closedAt      uint64
	// start and end are the time range on the trace's clock.
	start, end uint64
}

// begin notes the first event since the last Take.
func (e *Engine) begin(now uint64) {
	e.first = now
	if e.end != 0 {
		return
	}
	e.opened = now
	var base uint64
	if e.options.Relative {
		base = now
	}
	e.start, e.end = base+e.options.Start, math.MaxUint64
	if e.options.End != 0 {
		e.end = base + e.options.End
	}
}

// counts reports whether an exit that begins now is counted.
func (e *Engine) counts(now uint64) bool {
	return e.open && (!e.ranged || e.start <= now && now <= e.end)
}

// mark acts on v's open exit if c makes it a mark. The end mark acts at once,
// since the guest may never come back from it.
func (e *Engine) mark(v *vcpu, c code) {
	is := func(key result.Key) bool { return key.Event == c.set.Event() && key.Reason == e.name(c) }
	switch {
	case e.open && is(e.options.Until):
		e.open, e.closed, e.closedAt, v.counted = false, true, v.start, false
		e.spent += v.start - min(v.start, e.opened)
	case is(e.options.From):
		v.opens, v.counted = !e.open, false
	}
}

func (e *Engine) openAt(now uint64) { e.open, e.opened = true, now }

// length returns the length of the window since the last Take.
func (e *Engine) length() uint64 {
	if !e.marked {
		first, last := max(e.first, e.start), min(e.last, e.end)
		return last - min(first, last)
	}
	length := e.spent
	e.spent = 0
	if e.open && e.last > e.opened {
		length += e.last - e.opened
		e.opened = e.last
	}
	return length
}

// ErrNoMark is the kind of CheckMarks' errors.
const ErrNoMark fault.Kind = "a mark is not in the trace"

// CheckMarks returns an error if a mark has not been seen.
func (e *Engine) CheckMarks() error {
	switch from, until := e.options.From, e.options.Until; {
	case !e.open && !e.closed:
		return ErrNoMark.Of(fmt.Errorf("the start mark (%s %s) is not in the trace", from.Event, from.Reason))
	case e.open && until != result.Key{}:
		return ErrNoMark.Of(fmt.Errorf("the end mark (%s %s) is not in the trace", until.Event, until.Reason))
	}
	return nil
}

const (
	// maxSteps is how many steps a row's exits are counted in. Their length doubles
	// as the trace goes on, from one that reaches a millisecond by doubling.
	maxSteps     = 64
	shortestStep = 1e6 >> 6
)

// steps divides the time since the last Take.
type steps struct {
	length uint64
	// The step at index, which begins at from, is the one that was last used.
	from  uint64
	index int
}

// stepsStart is where the first step begins.
func (e *Engine) stepsStart() uint64 { return max(e.first, e.start) }

// countStep counts n exits of r that began at the given time.
func (e *Engine) countStep(r *row, at, n uint64) {
	if at-e.step.from >= e.step.length || e.step.index >= len(r.OverTime) {
		e.findStep(r, at)
	}
	r.OverTime[e.step.index] += n
}

func (e *Engine) findStep(r *row, at uint64) {
	start := e.stepsStart()
	e.coverSteps(at)
	index := (max(at, start) - start) / e.step.length
	e.step.from, e.step.index = start+index*e.step.length, int(index)
	r.growSteps(e.step.index + 1)
}

// coverSteps makes the steps long enough to reach a time.
func (e *Engine) coverSteps(until uint64) {
	e.step.length = max(e.step.length, shortestStep)
	for (until-min(until, e.stepsStart()))/e.step.length >= maxSteps {
		e.step.length *= 2
		e.rest.halveSteps()
		for _, v := range e.all {
			v.halveSteps()
		}
	}
}

func (v *vcpu) halveSteps() {
	for _, r := range v.rows {
		for i, count := range r.OverTime {
			r.OverTime[i] = 0
			r.OverTime[i/2] += count
		}
		r.OverTime = r.OverTime[:(len(r.OverTime)+1)/2]
	}
}

func (r *row) growSteps(n int) {
	r.OverTime = append(r.OverTime, make([]uint64, max(0, n-len(r.OverTime)))...)
}

// takeSteps returns the steps of the rows, or none if no exit has been timed.
func (e *Engine) takeSteps() result.Steps {
	if e.step.length == 0 {
		return result.Steps{}
	}
	end := min(e.last, e.end)
	e.coverSteps(end)
	return result.Steps{Start: e.stepsStart(), End: max(end, e.stepsStart()), Length: e.step.length}
}
