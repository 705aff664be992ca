package file

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
	"github.com/kvmbench/kvmbench/internal/trace/tracefs"
)

// The fields that a sample can have.
const (
	sampleIP = 1 << iota
	sampleTID
	sampleTime
	sampleAddr
	sampleRead
	sampleCallchain
	sampleID
	sampleCPU
	samplePeriod
	sampleStreamID
	sampleRaw
	sampleIdentifier = 1 << 16
)

const (
	minAttrSize    = 64
	typeHardware   = 0
	typeSoftware   = 1
	typeTracepoint = 2
	configDummy    = 9
	sampleIDAllBit = 18
)

// attr is one recorded event.
type attr struct {
	layout
	kind    uint32
	config  uint64
	samples uint64
}

// layout says where a sample's fields lie. An offset of 0 is a missing field.
type layout struct {
	fields, readFormat uint64
	id, tid, time, cpu int
	// fixed is the size of the fields that come before any of varying size.
	fixed int
	// trailer says that other records end in the sample's identifying fields.
	trailer bool
}

func (r *perfReader) addAttr(entry, ids []byte) error {
	if len(r.attrs) >= maxAttrs || len(r.byID)+len(ids)/8 > maxIDs {
		return fmt.Errorf("it has more than %d events or %d ids", maxAttrs, maxIDs)
	}
	a := &attr{kind: r.order.U32(entry), config: r.order.U64(entry[8:])}
	a.fields, a.readFormat, a.fixed = r.order.U64(entry[24:]), r.order.U64(entry[32:]), 8
	flags := r.order.U64(entry[40:])
	if r.order.Big {
		flags = bits.Reverse64(flags) // Bit fields are laid out from the other end.
	}
	a.trailer = flags>>sampleIDAllBit&1 != 0
	offsets := map[uint64]*int{sampleIdentifier: &a.id, sampleID: &a.id, sampleTID: &a.tid, sampleTime: &a.time, sampleCPU: &a.cpu}
	for _, field := range []uint64{sampleIdentifier, sampleIP, sampleTID, sampleTime, sampleAddr, sampleID, sampleStreamID, sampleCPU, samplePeriod} {
		if a.fields&field != 0 {
			if offset := offsets[field]; offset != nil && *offset == 0 {
				*offset = a.fixed
			}
			a.fixed += 8
		}
	}
	for id := range slices.Chunk(ids[:len(ids)&^7], 8) {
		r.byID[r.order.U64(id)] = a
	}
	r.attrs = append(r.attrs, a)
	switch {
	case a.kind == typeSoftware && a.config == configDummy: // It has no samples.
	case r.first == nil:
		r.first = a
	case a.layout != r.first.layout || a.kind != r.first.kind:
		r.mixed = true
	}
	return nil
}

// rawAt returns the offset of a sample's raw data, past its counts and call
// chain. It is beyond the record if those are damaged.
func (l *layout) rawAt(order tracefmt.Order, record []byte) int {
	at := l.fixed
	count := func() int {
		at += 8
		if at > len(record) {
			return 0
		}
		return int(min(order.U64(record[at-8:]), 1<<16))
	}
	if l.fields&sampleRead != 0 {
		const times, perValue, group = 1<<0 | 1<<1, 1<<2 | 1<<4, 1 << 3
		values := 1
		if l.readFormat&group != 0 {
			values = count()
		}
		at += 8 * (bits.OnesCount64(l.readFormat&times) + values*(1+bits.OnesCount64(l.readFormat&perValue)))
	}
	if l.fields&sampleCallchain != 0 {
		frames := count()
		at += 8 * frames
	}
	return at
}

// trailing returns one field from the end of a record that is not a sample.
func (l *layout) trailing(record []byte, field uint64) []byte {
	end := len(record)
	for _, f := range []uint64{sampleIdentifier, sampleCPU, sampleStreamID, sampleID, sampleTime} {
		if !l.trailer || l.fields&f == 0 {
			continue
		}
		end -= 8
		if f == field && end >= 8 {
			return record[end:]
		}
	}
	return nil
}

func (a *attr) describe() string {
	switch {
	case a.kind == typeHardware && a.config == 0:
		return "cycles"
	case a.kind == typeSoftware && a.config == 0:
		return "cpu-clock"
	case a.kind == typeTracepoint:
		return fmt.Sprintf("tracepoint %d without its fields", a.config)
	}
	return fmt.Sprintf("perf event %d:%#x", a.kind, a.config)
}

const formatsFix = "on the machine that recorded it, before that reboots, run: cat /sys/kernel/tracing/events/kvm*/*/format > formats.txt, and give that file with --formats"

var errOtherFormats = errors.New("the recording has no event formats, as when perf is killed, and those of --formats or of the running kernel do not match it; " + formatsFix)

// borrowFormats finds formats for a recording that has none. A tracepoint's id
// changes between boots, so they are checked against the recording.
func (r *perfReader) borrowFormats() error {
	find := r.in.Formats
	if find == nil {
		find = tracefs.KVMFormats
	}
	formats, err := find()
	if err != nil && r.in.Formats != nil {
		return err
	} else if len(formats) == 0 {
		return errors.New("the recording has no event formats, as when perf is killed; " + formatsFix)
	}
	r.sizes = map[uint16]int{}
	for _, format := range formats {
		for _, field := range format.Fields {
			r.sizes[format.ID] = max(r.sizes[format.ID], field.Offset+field.Size)
		}
	}
	recorded := slices.DeleteFunc(slices.Clone(formats), func(format tracefmt.Format) bool {
		return !slices.ContainsFunc(r.attrs, func(a *attr) bool { return a.kind == typeTracepoint && a.config == uint64(format.ID) })
	})
	r.decoder = tracefmt.NewDecoder(r.order, recorded)
	if r.decoder.Arch == nil {
		return errOtherFormats
	}
	if r.in.Formats == nil {
		r.in.Engine.Warn("the recording has no event formats, so the running kernel's were used; they are right only if it was made here since the last boot")
	}
	return nil
}

// fitsFormat reports whether raw data has the size that its borrowed format
// gives it, apart from padding.
func (r *perfReader) fitsFormat(raw []byte) bool {
	const padding = 16
	if len(raw) < 2 {
		return true
	}
	size, known := r.sizes[r.order.U16(raw)]
	return !known || size <= len(raw) && len(raw) < size+padding
}
