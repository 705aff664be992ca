package tracefmt

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/kvmbench/kvmbench/internal/arch"
)

// Nearly every exit of a perf.data lies in one piece with its entry, and is like many before it.
// Such an exit is not decoded. Its fields lead to a Shape, which was decoded once.

const (
	// maxWithin is how many samples may lie between a trip's exit and its entry.
	maxWithin = 3
	maxShapes = 1 << 14
	// Span is the size of an array in which a sample's fields need no bounds checks.
	Span = 2 * viewSize
	// RecordSample is the kind of a perf.data's record that holds a sample.
	RecordSample = 9
)

// SampleLayout says where the fields of a perf.data's samples lie. Raw is the place of the event's size.
type SampleLayout struct{ IDs, Time, CPU, Raw uint8 }

// Trip is an exit with its entry and all that lay between them on one CPU, which was one vCPU's.
type Trip struct {
	Shape *Shape
	// Start and Address are the exit's, and Fault is the Code of its twin.
	Start, Address, Fault uint64
	// The entry came Took after Start, and the samples in between came Within after it.
	Took   uint32
	Within [maxWithin]uint32
}

// Shape is what like trips have in common. It never changes.
type Shape struct {
	step
	// Number tells most shapes apart.
	Number uint64
	// Events run from the exit to the entry. A VCPU of 0 stands for the trip's.
	Events []arch.Event
	// Twins is 1 if the second event is the exit's twin.
	Twins int
}

// step leads from a shape, or from none, to that with one more sample.
type step struct {
	from *Shape
	// rest has the sample's Aux above the id of its format.
	code, rest uint64
}

// shapes are those that a decoder and its forks have met. A step that no trip may take leads to nil.
type shapes struct {
	sync.Mutex
	all map[step]*Shape
}

// Event writes one of a trip's events as it would have been decoded. It takes the ids from who.
func (t *Trip) Event(n int, who, event *arch.Event) {
	like := &t.Shape.Events[n]
	*event = *like
	event.Time, event.Process, event.Thread, event.VCPU = t.Time(n), who.Process, who.Thread, like.VCPU|who.VCPU
	switch n {
	case 0:
		event.Address = t.Address
	case t.Shape.Twins:
		event.Code = t.Fault
	}
}

// End returns the time of the entry.
func (t *Trip) End() uint64 { return t.Start + uint64(t.Took) }

// Time returns the time of one of a trip's events.
func (t *Trip) Time(n int) uint64 {
	switch {
	case n <= t.Shape.Twins:
		return t.Start
	case n == len(t.Shape.Events)-1:
		return t.End()
	}
	return t.Start + uint64(t.Within[n-t.Shape.Twins-1])
}

// walk is the state of Trips. It is not in variables, of which the compiler would spill most.
type walk struct {
	SampleLayout
	ids, cpu, vcpu, last uint64
	n, size, within      int
	// forms are those of the last samples, by the low byte of their format's id.
	forms [1 << 8]form
}

// form is a sample's first word and its event's size and id, which have been found to fit its rule.
type form struct {
	head, tag uint64
	*rule
}

// Trips reads the trips that follow an entry on its CPU, in time order, as far as into has room.
// The little-endian records begin with the entry's. It returns how many trips, and where they end.
func (d *Decoder) Trips(l SampleLayout, records []byte, vcpu int32, into *[256]Trip) (n, size int) {
	order, w := binary.LittleEndian, &d.walk
	w.SampleLayout, w.ids, w.cpu, w.vcpu = l, order.Uint64(records[l.IDs:]), order.Uint64(records[l.CPU:]), uint64(uint32(vcpu))
	w.last, w.n, w.size = order.Uint64(records[l.Time:]), 0, 0
	var shape *Shape
	for at := uint(order.Uint16(records[6:])); at+Span <= uint(len(records)); {
		head := (*[Span]byte)(records[at : at+Span])
		word := func(at uint8) uint64 { return order.Uint64(head[at : int(at)+8]) }
		tag, now, v := word(w.Raw)<<16, word(w.Time), (*view)(head[int(w.Raw)+4:])
		f := &w.forms[uint8(tag>>48)]
		if (f.head != word(0) || f.tag != tag || f.rule == nil) && !d.learnForm(f, word(0), tag) {
			break
		}
		// No step takes over a second, so that the times within a trip fit their fields.
		if (word(w.IDs)^w.ids)|(word(w.CPU)^w.cpu)|(v.read(&f.vcpu)^w.vcpu)&f.vcpu.mask|(now-w.last)>>30 != 0 {
			break
		}
		at, w.last = at+uint(f.head>>48), now
		t, next := &into[uint8(w.n)], step{shape, 0, tag >> 48}
		if shape == nil {
			t.Start, t.Address, t.Fault, w.within = now, v.read(&f.address), v.read(&f.fault), 0
		} else if f.rule == d.entry {
			t.Shape, t.Took = shape, uint32(now-t.Start)
			w.n, w.size, shape = w.n+1, int(at), nil
			if w.n == len(into) {
				break
			}
			continue
		} else if w.within < maxWithin {
			t.Within[w.within], w.within = uint32(now-t.Start), w.within+1
		} else {
			break
		}
		next.code, next.rest = v.read(&f.code), next.rest|v.read(&f.aux)<<16
		number := (next.code + next.rest<<32) * 0x9e3779b97f4a7c15
		if shape != nil {
			number += shape.Number * 3
		}
		shape = d.recent[number>>53]
		if shape == nil || shape.step != next {
			shape = d.shape(next, number, v[:])
			if shape == nil {
				break
			}
		}
	}
	return w.n, w.size
}

// learnForm fills in a form, unless no trip may have such a record.
func (d *Decoder) learnForm(f *form, head, tag uint64) bool {
	size, rawSize, id := head>>48, tag>>16&math.MaxUint32, int(tag>>48)
	if uint32(head) != RecordSample || size > Span || uint64(d.walk.Raw)+4+rawSize > size || id >= len(d.rules) || d.rules[id] == nil ||
		int(min(rawSize, viewSize)) < d.rules[id].whole {
		return false
	}
	*f = form{head, tag, d.rules[id]}
	return true
}

// shape returns the shape that a step leads to, given the event that makes the step.
func (d *Decoder) shape(s step, number uint64, raw []byte) *Shape {
	d.shapes.Lock()
	defer d.shapes.Unlock()
	found, known := d.shapes.all[s]
	if !known && len(d.shapes.all) < maxShapes {
		found = d.newShape(s, number, raw)
		d.shapes.all[s] = found
	}
	d.recent[number>>53] = found
	return found
}

func (d *Decoder) newShape(s step, number uint64, raw []byte) *Shape {
	var events [2]arch.Event
	n, r := d.Decode(&Sample{Raw: raw}, &events), d.rules[uint16(s.rest)]
	if n == 0 || r.Kind >= arch.Lost || r.Kind == arch.Entry || (r.Kind == arch.Exit) != (s.from == nil) ||
		r.aux.mask>>48 != 0 || n == 2 && events[1].Kind != arch.Fault {
		return nil
	}
	events[0].VCPU = r.noVCPU
	shape := &Shape{step: s, Number: number, Twins: n - 1}
	if s.from != nil {
		shape.Events, shape.Twins = s.from.Events[:len(s.from.Events)-1], s.from.Twins
	}
	shape.Events = slices.Concat(shape.Events, events[:n], []arch.Event{{Kind: arch.Entry, Flags: d.entry.Flags, VCPU: d.entry.noVCPU}})
	return shape
}
