package pair

import (
	"github.com/kvmbench/kvmbench/internal/arch"
)

// Batch is exits of one vCPU that the kernel has paired, and that had the same events.
type Batch struct {
	// Events are the exit, and then the events that lay within it, any Userspace last.
	Events []arch.Event
	// Sum, Min and Max are of the Count exits' times, which are all stalls or all not.
	Count, Sum, Min, Max uint64
	// VMMTime is the part of Sum that came after a Userspace event.
	VMMTime uint64
	// DetailOnly says that another batch counts the exits themselves.
	DetailOnly bool
	// NoDetail and NoAddress say that there was no room to keep the detail's code
	// or the exit's address.
	NoDetail, NoAddress bool
}

// replay opens an exit with the given events, and returns its vCPU.
func (e *Engine) replay(events []arch.Event) *vcpu {
	v := e.find(&events[0])
	v.state = unknown
	e.exit(v, &events[0])
	for i := range events[1:] {
		e.within(v, &events[1+i])
	}
	return v
}

// AddBatch adds a batch to its rows.
func (e *Engine) AddBatch(b *Batch) {
	v := e.replay(b.Events)
	for slot := range v.details {
		if b.NoDetail {
			v.details[slot].wait = otherBusy
		}
	}
	r := e.exitRow(v)
	v.state = unknown
	for detail := range v.carries(r) {
		if r.Idle && b.NoDetail {
			detail.wait = otherIdle
		}
		e.row(v, detail).addBatch(b, v.returned)
	}
	if b.DetailOnly {
		return
	}
	r.addBatch(b, v.returned)
	e.pairs += b.Count
	if b.Max == 0 {
		e.zeros += b.Count
	}
	if e.options.Outliers {
		e.sites.add(site{r, v.address, b.Count, v.kind()})
	}
	e.sites.pruned = e.sites.pruned || e.options.Outliers && b.NoAddress
}

func (r *row) addBatch(b *Batch, returned string) {
	r.Time.AddGroup(b.Count, b.Sum, b.Min, b.Max)
	if b.Events[len(b.Events)-1].Kind == arch.Userspace {
		r.addReturns(b.Count, b.VMMTime, returned)
	}
	if b.Min > Stall && !r.Idle {
		r.Stalls += b.Count
	}
}

// AddSlow offers one exit of a batch as a slow or a long one. It begins at the time of its first event.
func (e *Engine) AddSlow(events []arch.Event, took uint64) {
	v := e.replay(events)
	r := e.exitRow(v)
	v.state = unknown
	if r.Idle {
		return
	}
	exit := e.describe(v, r, v.start+took)
	exit.VMMTime = 0 // The events have no times of their own.
	if e.options.Outliers && took > v.slowBar[v.kind()] {
		v.keepSlow(exit, v.kind())
	}
	if e.options.OnLong != nil && took > uint64(e.options.Long) && e.keeps(v) {
		e.options.OnLong(exit)
	}
}

// AddOpen counts an exit that has lasted so long when the trace ends.
func (e *Engine) AddOpen(events []arch.Event, took uint64) {
	v := e.replay(events)
	if !arch.StopsVCPU(v.returned) {
		e.addOpen(v, took)
	}
	e.abandon(v)
}

// AddUnfinished counts an exit whose thread has ended.
func (e *Engine) AddUnfinished(events []arch.Event) { e.abandon(e.replay(events)) }

// AddUnpaired counts exits and entries, of any vCPU, whose partners are missing.
func (e *Engine) AddUnpaired(count uint64) { e.rest.losses.Unpaired += count }
