package pair

import (
	"math"
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// route is what the engine did with one vCPU's trip of one shape, and so can do with the next
// without looking at its events.
type route struct {
	shape *tracefmt.Shape
	vcpu  *vcpu
	// took has the times that are not yet in the rows, and guest and vmm are sums that go with them.
	// One row's buckets then stay in the processor's cache for many exits.
	took       []uint32
	guest, vmm uint64
	// They all began in one step. site and fault count those of the latest address and page.
	step        steps
	site, fault site
	// A trip that takes longer than bar may be among the slowest. page is as an open exit has it.
	bar, page uint64
	// rows are its own and those of its details.
	rows []*row
	// handed is the index of the return to the VMM, or -1.
	handed   int
	returned string
}

const maxRoutes, maxBacklog = 1 << 12, 1 << 12

func (e *Engine) route(v *vcpu, shape *tracefmt.Shape) *route {
	return &e.routes[(shape.Number>>52+uint64(v.track)*37)%maxRoutes]
}

// catchUp adds a route's trips to its rows, and gives a busy one more room.
func (e *Engine) catchUp(to *route) {
	if len(to.took) == 0 {
		return
	}
	for _, r := range to.rows {
		for _, took := range to.took {
			r.add(uint64(took))
		}
		if to.handed > 0 {
			r.addReturns(uint64(len(to.took)), to.vmm, to.returned)
		}
	}
	own := to.rows[0]
	own.GuestTime += to.guest
	e.countStep(own, to.step.from, uint64(len(to.took)))
	e.sites.moveOn(&to.site, 0)
	e.pages.moveOn(&to.fault, 0)
	to.took, to.guest, to.vmm = slices.Grow(to.took[:0], min(maxBacklog, 2*len(to.took), int(own.Time.Count/16))), 0, 0
}

func (e *Engine) closeRoutes() {
	for i := range e.routes {
		e.catchUp(&e.routes[i])
	}
	e.routes = nil
}

// onlyCounts reports whether an exit does no more than add to its rows and listings.
func (e *Engine) onlyCounts() bool {
	return e.steady && !e.marked && e.options.OnExit == nil && e.options.OnLong == nil
}

// takesAnyOrder reports whether the order among different vCPUs' exits leaves no trace in the result.
// It does in a table that overflows.
func (e *Engine) takesAnyOrder() bool {
	return e.onlyCounts() && max(e.sites.used, e.pages.used) < maxSiteSlots/4 && max(e.rows[0], e.rows[1]) < maxRows/2 && len(e.all)+len(e.byThread) < maxVCPUs/2
}

// addTrips takes the trips that mark stands for as far as a time, and reports whether that was all.
// A trip that reaches beyond that time is taken event by event, since its vCPU may have run on another
// CPU within it, or events may have been lost. So is one that is new or unusual.
func (e *Engine) addTrips(mark *arch.Event, trips []tracefmt.Trip, until uint64) bool {
	for trips = trips[:mark.Code]; mark.Address < mark.Code; mark.Address, mark.Set = mark.Address+1, 0 {
		v := e.recent[uint8(mark.Thread)]
		plain := mark.Set == 0 && v.owns(mark) && v.state == inside && v.standing == running && v.carried == 0 && v.last == v.resumed && v.last > e.start &&
			e.onlyCounts() && trips[mark.Address].Start-v.last <= leap
		if plain && e.routes != nil {
			mark.Address += uint64(e.repeat(v, trips[mark.Address:], min(until, e.end)))
			if mark.Address == mark.Code {
				break
			}
		}
		for t := &trips[mark.Address]; int(mark.Set) < len(t.Shape.Events); mark.Set++ {
			event := &e.one[0]
			t.Event(int(mark.Set), mark, event)
			if event.Time > until {
				mark.Time = event.Time
				return false
			}
			if plain && event.Kind == arch.Entry {
				e.learnRoute(v, t.Shape)
			}
			e.addUntil(e.one[:], nil, until)
		}
	}
	return true
}

// learnRoute notes where v's open exit is about to go, unless it is unusual.
func (e *Engine) learnRoute(v *vcpu, shape *tracefmt.Shape) {
	if !v.counted || len(v.returns) > 0 {
		return
	}
	if e.routes == nil {
		e.routes = make([]route, maxRoutes)
	}
	to, own := e.route(v, shape), e.exitRow(v)
	if to.shape != shape || to.vcpu != v {
		e.catchUp(to)
		at := site{row: own, kind: v.kind()}
		*to = route{shape: shape, vcpu: v, rows: append(to.rows[:0], own), took: to.took, site: at, fault: at, returned: v.returned, page: v.page,
			handed: slices.IndexFunc(shape.Events, func(event arch.Event) bool { return event.Kind == arch.Userspace })}
		for detail := range v.carries(own) {
			to.rows = append(to.rows, e.row(v, detail))
		}
	}
	to.bar = v.slowBar[to.site.kind]
	if own.Idle || !e.options.Outliers {
		to.bar = math.MaxUint64
	}
}

// repeat is finish for the first trips, as far as they have routes and end in time. It returns their number.
func (e *Engine) repeat(v *vcpu, trips []tracefmt.Trip, until uint64) (n int) {
	last, outliers := v.last, e.options.Outliers
	for ; n < len(trips); n++ {
		t := &trips[n]
		to, took := e.route(v, t.Shape), uint64(t.Took)
		if to.shape != t.Shape || to.vcpu != v || t.Start+took > until || took == 0 || took > to.bar {
			break
		}
		if len(to.took) == cap(to.took) || t.Start-to.step.from >= to.step.length {
			e.catchUp(to)
			e.findStep(to.rows[0], t.Start)
			to.step = e.step
		}
		to.took, to.guest, last = append(to.took, t.Took), to.guest+t.Start-last, t.Start+took
		if to.handed > 0 {
			to.vmm += last - t.Time(to.handed)
		}
		if outliers {
			e.sites.count(&to.site, t.Address)
		}
		if outliers && to.page != 0 {
			if t.Shape.Twins > 0 {
				to.page = pageOf(t.Fault)
			}
			e.pages.count(&to.fault, to.page)
		}
	}
	e.exits, e.pairs, e.last = e.exits+uint64(n), e.pairs+uint64(n), max(e.last, last)
	v.last, v.resumed = last, last
	return n
}
