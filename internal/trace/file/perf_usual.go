package file

import (
	"encoding/binary"
	"math"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// usual reports whether every sample is laid out as "perf kvm stat record" lays
// it out on a little-endian machine.
func (r *perfReader) usual() bool {
	const needed = sampleTID | sampleTime | sampleCPU | sampleRaw
	a := r.first
	return a != nil && !r.mixed && !r.order.Big && r.decoder != nil && r.sizes == nil &&
		a.kind == typeTracepoint && a.fields&(needed|sampleRead|sampleCallchain) == needed
}

const span = tracefmt.Span

// progress is how far in time the samples have come.
type progress struct {
	// now is the time of the last sample, and onCPU that of the last on each CPU.
	now   uint64
	onCPU [1 << 12]uint64
}

// usualSamples is sample for the usual layout, in a loop that leaves most exits to
// [tracefmt.Decoder.Trips]. It adds the whole samples at the start of records to a chunk,
// and returns the records that are left.
func (p *progress) usualSamples(l *layout, decoder *tracefmt.Decoder, records []byte, chunk *pair.Chunk) []byte {
	order, places := binary.LittleEndian, tracefmt.SampleLayout{IDs: uint8(l.tid), Time: uint8(l.time), CPU: uint8(l.cpu), Raw: uint8(l.fixed)}
	var events [2]arch.Event
	var trips [256]tracefmt.Trip
	for len(records) >= span {
		size, end := int(order.Uint16(records[6:])), l.fixed+4+int(order.Uint32(records[l.fixed:])&math.MaxInt32)
		if order.Uint32(records) != recordSample || size > len(records) || end > size {
			break
		}
		sample := tracefmt.Sample{Time: order.Uint64(records[l.time:]), Raw: records[l.fixed+4 : end],
			Process: int32(order.Uint32(records[l.tid:])), Thread: int32(order.Uint32(records[l.tid+4:]))}
		if n := decoder.Decode(&sample, &events); n > 0 {
			chunk.Append(events[:n])
			if events[0].Kind == arch.Entry && sample.Thread > 0 && decoder.Exited() {
				if n, end := decoder.Trips(places, records, events[0].VCPU, &trips); n > 0 {
					sample.Time, size = chunk.AppendTrips(trips[:n]), end
				}
			}
			p.now, p.onCPU[order.Uint32(records[l.cpu:])%uint32(len(p.onCPU))] = sample.Time, sample.Time
		}
		records = records[size:]
	}
	return records
}
