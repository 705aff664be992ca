// Package pair is the one pairing engine. It turns events in time order,
// from a live capture or any file, into the rows of a result.
package pair

import (
	"cmp"
	"math"
	"sync"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
	"github.com/kvmbench/kvmbench/result"
)

// Options choose what an Engine counts. The zero value counts everything.
type Options struct {
	// From and Until, when set, are the rows that open and close the window.
	From, Until result.Key
	// PIDs keeps only these processes or threads, and VCPUs only these vCPUs.
	PIDs, VCPUs []int
	// Start and End keep only the exits that begin in that range of the trace's
	// clock, in nanoseconds. An End of 0 is no end. With Relative they count
	// from the first event.
	Start, End uint64
	Relative   bool
	// Perf times what "perf kvm stat" times, and pairs across lost events as
	// it does.
	Perf bool
	// Outliers keeps the Sites, Pages and Slowest of a boot.
	Outliers bool
	// OnLong, when set, is called for each non-idle exit longer than Long.
	OnLong func(result.Exit)
	Long   time.Duration
	// OnExit, when set, is called for each exit that is counted. It must not keep its argument's Absences.
	OnExit func(Span)
	// Sched says that the scheduler's events are traced, even if none comes.
	Sched bool
	// Identify, when set, is asked once about each thread. It returns 0 and -1
	// for what it does not know.
	Identify func(thread int) (process, vcpu int)
}

// Stall is the time, in nanoseconds, beyond which an exit is a stall.
const Stall = 1e6

// leap is over a year. No two events of a trace that follow each other lie further apart.
const leap = 1 << 55

// Engine pairs exits with entries. It is not safe for concurrent use.
type Engine struct {
	// Arch is the trace's architecture. Where a reader leaves it nil, the
	// engine infers it from the exits.
	Arch *arch.Arch
	// Tick is the step of the trace's time stamps, if they are rounded.
	Tick uint64

	options Options
	vcpus
	names
	window
	scheduler
	sites, pages siteTable
	// one is the event being added by itself.
	one    [1]arch.Event
	routes []route
	// rows counts those of exits and those of details.
	rows [2]int
	tally
	// beside guards what a reader may give while Add runs: warnings and threads' names.
	beside sync.Mutex
}

// tally is what Take starts afresh.
type tally struct {
	// begun says that a timed event has come, and steady that the next may need no admit.
	begun, steady       bool
	exits, pairs, zeros uint64
	first, last         uint64
	lost, gaps          uint64
	warnings            []string
	step                steps
}

// New returns an engine that has seen no events.
func New(options Options) *Engine {
	e := &Engine{options: options}
	e.byName, e.byThread, e.byID = map[int32]int{}, map[int32]*vcpu{}, map[[2]int32]*vcpu{}
	e.rest.id, e.away, e.scheduled = -1, map[int32]*vcpu{}, options.Sched
	e.marked = options.From != result.Key{} || options.Until != result.Key{}
	e.open = options.From == result.Key{}
	e.ranged = options.Start != 0 || options.End != 0
	return e
}

// Exits returns the number of exits seen since the last Take, counted or not.
func (e *Engine) Exits() uint64 { return e.exits }

// LikePerf reports whether the engine gives perf's rows.
func (e *Engine) LikePerf() bool { return e.options.Perf }

// Add takes the next event. The engine does not keep the pointer.
func (e *Engine) Add(event *arch.Event) {
	e.one[0] = *event
	e.addUntil(e.one[:], nil, math.MaxUint64)
}

// addUntil takes events as far as a time, and returns their number.
func (e *Engine) addUntil(events []arch.Event, trips []tracefmt.Trip, until uint64) int {
	for i := range events {
		event := &events[i]
		now, v := event.Time, e.recent[uint8(event.Thread)]
		if now > until {
			return i
		}
		if v.owns(event) && event.Kind < arch.Lost && event.Flags&(arch.Untimed|arch.Elsewhere) == 0 && e.steady &&
			now-e.last <= leap && now >= v.last && v.standing == running {
			e.last, v.last = now, now
		} else if event.Kind != arch.Trips {
			v = e.admit(event)
		} else if e.addTrips(event, trips, until) {
			continue
		} else {
			return i
		}
		switch {
		case v == nil:
		case event.Kind == arch.Exit:
			e.exit(v, event)
		case event.Kind == arch.Entry:
			e.enter(v, now)
		default:
			e.within(v, event)
		}
	}
	return len(events)
}

// admit handles all that is unusual about an event. It returns the vCPU to pair it on, or nil.
func (e *Engine) admit(event *arch.Event) *vcpu {
	if event.Kind == arch.Lost {
		e.gap(event.Code)
		return nil
	}
	if event.Kind >= arch.Slept {
		e.schedule(event)
		return nil
	}
	if event.Flags&arch.Elsewhere != 0 && (e.byThread[event.Thread] == nil || e.find(event).state != outside) {
		return nil
	}
	v := e.recent[uint8(event.Thread)]
	if !v.owns(event) {
		v = e.find(event)
	}
	if e.options.Perf && (event.Kind == arch.Nested || event.Kind == arch.Refine && event.Set.Behind()) {
		return nil // perf has no rows for these.
	}
	if event.Flags&arch.Untimed != 0 {
		e.count(v, event)
		return nil
	}
	if !e.begun {
		e.begin(event.Time)
		e.begun, e.steady = true, !e.options.Perf
	} else if event.Time > e.last && event.Time-e.last > leap {
		e.Warn("some time stamps are damaged, so their events were left out")
		e.gap(0)
		return nil
	}
	e.last = max(e.last, event.Time)
	if event.Time < v.last {
		v.losses.OutOfOrder++
		v.state = unknown
	}
	e.present(v, event.Time)
	v.last = event.Time
	if e.options.Perf {
		e.likePerf(v, event)
	}
	return v
}

func (e *Engine) exit(v *vcpu, event *arch.Event) {
	e.exits++
	if v.state == outside && v.counted {
		v.losses.Unpaired++
	}
	if v.state != inside || event.Set != arch.SVM || event.Code != arch.SVMMSR {
		v.carried = 0
	}
	if v.state != inside {
		v.resumed = event.Time
	}
	if v.eventful {
		v.clearContext()
	}
	v.state, v.start, v.eventful, v.address = outside, event.Time, false, event.Address
	v.reason = codeOf(event)
	v.counted, v.opens, v.page = e.counts(event.Time), false, 0
	if e.marked {
		e.mark(v, v.reason)
	}
}

// within handles the events that lie between an exit and its entry.
func (e *Engine) within(v *vcpu, event *arch.Event) {
	if v.state != outside && event.Set != arch.MSRWrite {
		return
	}
	switch event.Kind {
	case arch.Userspace:
		e.leaveKernel(v, event)
	case arch.Wait:
		v.reason.wait = busy
		if event.Flags&arch.Idle != 0 {
			v.reason.wait = idle
		}
	case arch.Refine:
		v.reason.value, v.reason.set = event.Code, event.Set
	case arch.Nested:
		v.reason.nested = true
	case arch.Fault:
		v.page = cmp.Or(v.page, pageOf(event.Code))
	case arch.Detail:
		detail := code{value: event.Code, set: event.Set}
		if slot := slotOf(event.Set); v.carried&(1<<slot) == 0 {
			v.carried |= 1 << slot
			v.details[slot] = detail
		}
		if e.marked && v.state == outside {
			e.mark(v, detail)
		}
	}
}

func (e *Engine) enter(v *vcpu, now uint64) {
	switch {
	case v.state == outside && v.counted:
		e.finish(v, now)
	case v.state == outside && v.opens:
		e.openAt(now)
	case v.state == inside && e.counts(now):
		v.losses.Unpaired++
	}
	v.state, v.carried, v.entered, v.resumed = inside, 0, true, now
}

// finish adds the open exit to its rows.
func (e *Engine) finish(v *vcpu, now uint64) {
	took := now - v.start
	e.pairs++
	if took == 0 {
		e.zeros++
	}
	r := e.exitRow(v)
	if !e.options.Perf {
		e.addToRows(v, r, now)
	}
	if e.options.Outliers {
		e.noteOutliers(v, r, now)
	}
	if e.options.OnExit != nil && e.keeps(v) {
		e.options.OnExit(e.span(v, r, now))
	}
	if e.options.OnLong != nil && took > uint64(e.options.Long) && !r.Idle && e.keeps(v) {
		e.options.OnLong(e.describe(v, r, now))
	}
}

// addToRows adds v's exit to r, which is its own row, and to those of its details.
func (e *Engine) addToRows(v *vcpu, r *row, now uint64) {
	took := now - v.start
	r.add(took)
	r.GuestTime += v.start - min(v.start, max(v.resumed, e.start))
	e.countStep(r, v.start, 1)
	if v.eventful {
		v.endReturn(now)
		r.addContext(v, now)
	}
	for detail := range v.carries(r) {
		d := e.row(v, detail)
		d.add(took)
		if v.eventful {
			d.addContext(v, now)
		}
	}
}

// gap forgets every open exit, since its entry may be among the lost events.
func (e *Engine) gap(lost uint64) {
	e.lost += lost
	e.gaps++
	for _, v := range e.all {
		if v.state == outside && v.counted {
			v.losses.Unpaired++
		}
		v.state = unknown
		e.forgetAbsence(v)
	}
}

// AddLost counts lost events whose gaps have been marked without a number.
func (e *Engine) AddLost(lost uint64) { e.lost += lost }

// AddGap notes that events are missing, at a place and in a number that are not known.
func (e *Engine) AddGap() { e.gaps++ }

// count handles an event that cannot be paired.
func (e *Engine) count(v *vcpu, event *arch.Event) {
	c := codeOf(event)
	switch {
	case event.Kind == arch.Exit:
		e.exits++
		v.lastCounted, v.page, v.announced = e.row(v, c), 0, code{}
		v.lastCounted.untimed++
		if e.options.Outliers {
			e.sites.add(site{v.lastCounted, event.Address, 1, exitSlot})
		}
	case v.lastCounted != nil && (event.Kind == arch.Nested || event.Kind == arch.Refine && (event.Thread != 0 || event.Set.Behind())):
		c.nested = v.lastCounted.code.nested
		if event.Kind == arch.Nested {
			c = v.lastCounted.code
			c.nested = true
		}
		v.lastCounted.untimed--
		v.lastCounted = e.row(v, c)
		v.lastCounted.untimed++
	case event.Kind == arch.Fault && v.lastCounted != nil && v.page == 0 && e.options.Outliers:
		v.page = pageOf(event.Code)
		e.pages.add(site{v.lastCounted, v.page, 1, exitSlot})
	case event.Kind != arch.Detail:
	case event.Flags&arch.Early != 0:
		e.row(v, c).untimed++
		v.announced = c
	case c == v.announced:
		v.announced = code{}
	default:
		e.row(v, c).untimed++
	}
}
