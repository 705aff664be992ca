package tracefmt

import (
	"encoding/binary"
	"math/bits"

	"github.com/kvmbench/kvmbench/internal/arch"
)

// Order is a byte order. Unlike an interface, it lets reads be inlined.
type Order struct{ Big bool }

// Native is this machine's byte order.
var Native = Order{Big: binary.NativeEndian.Uint16([]byte{0, 1}) == 1}

// U16 reads a 16-bit number.
func (o Order) U16(b []byte) uint16 {
	n := binary.LittleEndian.Uint16(b)
	if o.Big {
		return bits.ReverseBytes16(n)
	}
	return n
}

// U32 reads a 32-bit number.
func (o Order) U32(b []byte) uint32 {
	n := binary.LittleEndian.Uint32(b)
	if o.Big {
		return bits.ReverseBytes32(n)
	}
	return n
}

// U64 reads a 64-bit number.
func (o Order) U64(b []byte) uint64 {
	n := binary.LittleEndian.Uint64(b)
	if o.Big {
		return bits.ReverseBytes64(n)
	}
	return n
}

// window reads a field without a branch on its size, as the 8 bytes at an
// offset, shifted and masked. The zero window reads 0.
type window struct {
	offset int
	shift  uint8
	mask   uint64
}

// An event is read through windows only if it has at least this many bytes.
const windowSize = 8

func (o Order) window(f Field) window {
	if f.Size < 1 || f.Size > windowSize {
		return window{}
	}
	// The window ends with the field where it can, so that it stays in the event.
	offset := max(0, f.Offset+f.Size-windowSize)
	below := f.Offset - offset
	if o.Big {
		below = windowSize - f.Size - below
	}
	return window{offset, uint8(8 * below), 1<<(8*f.Size) - 1}
}

func (o Order) read(raw []byte, w *window) uint64 {
	return o.U64(raw[w.offset:w.offset+windowSize]) >> (w.shift & 63) & w.mask
}

// Sample is one event as the kernel wrote it.
type Sample struct {
	Time                 uint64
	CPU, Process, Thread int32
	Raw                  []byte
}

// rule decodes the events of one format. Its Kind is 0 for a tracepoint that
// plays no part in exits.
type rule struct {
	arch.Tracepoint
	size                             int
	code, aux, address, vcpu, thread window
	// noVCPU is -1 if the format has no vCPU field.
	noVCPU int32
	seen   uint64
}

// Decoder turns binary events into [arch.Event] values.
type Decoder struct {
	// Arch is the architecture that the formats belong to, or nil.
	Arch *arch.Arch
	// Damaged counts events that are shorter than their format, or have none.
	Damaged uint64

	order Order
	rules []*rule
}

// NewDecoder returns a decoder for events of the given formats.
func NewDecoder(order Order, formats []Format) *Decoder {
	d := &Decoder{order: order}
	for _, format := range formats {
		r := &rule{size: windowSize, noVCPU: -1}
		tracepoint, owner := arch.Find(format.Name, func(field string) bool { return format.Fields[field].Size > 0 })
		if tracepoint != nil {
			r.Tracepoint = *tracepoint
			if tracepoint.Kind == arch.Exit {
				d.Arch = owner
			}
		}
		r.Name = format.Name
		locate := func(field string) window {
			w := order.window(format.Fields[field])
			r.size = max(r.size, w.offset+windowSize)
			return w
		}
		r.code, r.aux, r.address = locate(r.Code), locate(r.Aux), locate(r.Address)
		r.thread, r.vcpu = locate("common_pid"), locate(r.VCPU)
		if r.vcpu.mask != 0 {
			r.noVCPU = 0
		}
		if missing := int(format.ID) + 1 - len(d.rules); missing > 0 {
			d.rules = append(d.rules, make([]*rule, missing)...)
		}
		d.rules[format.ID] = r
	}
	return d
}

// Decode fills all of event but its Time and Process. It returns false for an
// event that plays no part in exits.
func (d *Decoder) Decode(raw []byte, event *arch.Event) bool {
	var r *rule
	o := d.order
	if len(raw) >= windowSize {
		if id := int(o.U16(raw)); id < len(d.rules) {
			r = d.rules[id]
		}
	}
	if r == nil || len(raw) < r.size {
		d.Damaged++
		return false
	}
	if r.seen++; r.Kind == 0 {
		return false
	}
	event.Kind, event.Set, event.Flags = r.Kind, r.Set, r.Flags
	event.Thread = int32(o.read(raw, &r.thread))
	event.VCPU = max(-1, int32(o.read(raw, &r.vcpu))|r.noVCPU)
	event.Code, event.Address = o.read(raw, &r.code), o.read(raw, &r.address)
	if r.Adjust != nil {
		r.Adjust(event, o.read(raw, &r.aux))
	}
	return true
}

// Seen reports how many events of each name have been decoded.
func (d *Decoder) Seen(report func(name string, count uint64)) {
	for _, r := range d.rules {
		if r != nil {
			report(r.Name, r.seen)
		}
	}
}
