package tracefmt

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch"
)

// Sample is one event as the kernel wrote it.
type Sample struct {
	Time                 uint64
	CPU, Process, Thread int32
	Raw                  []byte
}

// view is the start of a little-endian event, and whatever follows it in
// memory. A window of 8 bytes at any one-byte offset fits in it, so a field is
// read with no branch on its size and no bounds check.
type view [viewSize]byte

const viewSize = math.MaxUint8 + 8

// window locates a field. The zero window reads 0.
type window struct {
	mask   uint64
	offset uint8
}

func (v *view) read(w *window) uint64 {
	return binary.LittleEndian.Uint64(v[w.offset:int(w.offset)+8]) & w.mask
}

// rule decodes the events of one format. Its Kind is 0 for a tracepoint that
// plays no part in exits.
type rule struct {
	// fault is the code of the twin.
	code, aux, address, vcpu, thread, fault window
	// noVCPU is -1 if the format has no vCPU field.
	noVCPU int32
	// size is the least that holds all of fields, and whole those of the twin too.
	size, whole int
	seen        uint64
	arch.Tracepoint
	fields []Field
	// comm is the offset of a task's name, or 0.
	comm int
	twin *rule
}

// newRule finds a tracepoint's fields in a format.
func newRule(tracepoint *arch.Tracepoint, fields map[string]Field) *rule {
	r := &rule{Tracepoint: *tracepoint}
	r.code, r.aux, r.address = r.locate(fields[r.Code]), r.locate(fields[r.Aux]), r.locate(fields[r.Address])
	r.thread, r.vcpu = r.locate(fields["common_pid"]), r.locate(fields[r.VCPU])
	if r.vcpu.mask == 0 {
		r.noVCPU = -1
	}
	if comm := fields[r.Comm]; comm.Size == commSize {
		r.comm, r.size = comm.Offset, max(r.size, comm.Offset+commSize)
	}
	if t := tracepoint.Twin; t != nil && (t.Code == "" || fields[t.Code].Size > 0) {
		r.twin = newRule(t, fields)
		r.fault, r.whole = r.twin.code, r.twin.size
	}
	r.whole = max(r.whole, r.size)
	return r
}

const commSize = 16

// locate returns the window of a field, and notes that the rule uses it.
func (r *rule) locate(f Field) window {
	if f.Size < 1 {
		return window{}
	}
	r.size = max(r.size, f.Offset+f.Size)
	if f.Size > 8 || f.Offset > math.MaxUint8 {
		r.size = math.MaxInt // No KVM event has such a field, so none will decode.
		return window{}
	}
	r.fields = append(r.fields, f)
	return window{1<<(8*f.Size) - 1, uint8(f.Offset)}
}

// Decoder turns binary events into [arch.Event] values.
type Decoder struct {
	// Arch is the architecture that the formats belong to, or nil.
	Arch *arch.Arch
	// Damaged counts events that are shorter than their format, or have none.
	Damaged uint64

	order   Order
	rules   []*rule
	entry   *rule
	exited  bool
	scratch view
	shapes  *shapes
	// recent is a cache of shapes, by their numbers.
	recent [1 << 11]*Shape
	walk   walk
}

// NewDecoder returns a decoder for events of the given formats.
func NewDecoder(order Order, formats []Format) *Decoder {
	d := &Decoder{order: order, shapes: &shapes{all: map[step]*Shape{}}}
	for _, format := range formats {
		tracepoint, owner := format.Tracepoint()
		r := newRule(cmp.Or(tracepoint, &arch.Tracepoint{}), format.Fields)
		r.Name = format.Name
		switch r.Kind {
		case arch.Exit:
			d.Arch = owner
		case arch.Entry:
			d.entry = r
		}
		d.rules = append(d.rules, make([]*rule, max(0, int(format.ID)+1-len(d.rules)))...)
		d.rules[format.ID] = r
	}
	return d
}

// Fork returns a decoder for another goroutine, which keeps no counts for Seen.
func (d *Decoder) Fork() *Decoder {
	return &Decoder{order: d.order, rules: d.rules, entry: d.entry, exited: true, shapes: d.shapes}
}

// Exited reports whether an exit has been decoded.
func (d *Decoder) Exited() bool { return d.exited }

// Decode writes the events of a sample to into, and returns their number. That is 0 for a
// tracepoint that plays no part in exits.
func (d *Decoder) Decode(s *Sample, into *[2]arch.Event) int {
	var r *rule
	if len(s.Raw) >= 2 && int(d.order.U16(s.Raw)) < len(d.rules) {
		r = d.rules[d.order.U16(s.Raw)]
	}
	if r == nil || len(s.Raw) < r.size {
		d.Damaged++
		return 0
	}
	if !d.exited {
		r.seen++
		d.exited = r.Kind == arch.Exit
	}
	if r.Kind == 0 {
		return 0
	}
	d.apply(r, s, &into[0])
	if into[0].Flags&arch.Twin == 0 || r.twin == nil || len(s.Raw) < r.whole {
		return 1
	}
	d.apply(r.twin, s, &into[1])
	return 2
}

func (d *Decoder) apply(r *rule, s *Sample, event *arch.Event) {
	raw := s.Raw
	v := &d.scratch
	if cap(raw) >= len(v) && !d.order.Big {
		v = (*view)(raw[:len(v)])
	} else {
		d.fillScratch(raw, r)
	}
	event.Kind, event.Set, event.Flags = r.Kind, r.Set, r.Flags
	event.Time, event.Process, event.Thread = s.Time, s.Process, s.Thread
	if s.Thread <= 0 { // A thread outside the recorder's pid namespace has the ids 0.
		event.Process, event.Thread = 0, int32(v.read(&r.thread))
	}
	event.VCPU = max(int32(v.read(&r.vcpu))|r.noVCPU, -1)
	event.Code, event.Address = v.read(&r.code), v.read(&r.address)
	if r.comm != 0 {
		name := arch.NewTaskName(raw[r.comm:][:commSize])
		event.Code, event.Address = name[0], name[1]
	}
	if r.Adjust != nil {
		r.Adjust(event, v.read(&r.aux))
	}
}

func (d *Decoder) fillScratch(raw []byte, r *rule) {
	for _, f := range r.fields {
		field := d.scratch[f.Offset:][:f.Size]
		copy(field, raw[f.Offset:])
		if d.order.Big {
			slices.Reverse(field)
		}
	}
}

// Seen reports how many events of each name came before the first exit.
func (d *Decoder) Seen(report func(name string, count uint64)) {
	for _, r := range d.rules {
		if r != nil {
			report(r.Name, r.seen)
		}
	}
}
