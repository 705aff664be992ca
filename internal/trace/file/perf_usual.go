package file

import (
	"encoding/binary"
	"math"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// usual reports whether every sample is laid out as "perf kvm stat record" lays
// it out on a little-endian machine.
func (r *reader) usual() bool {
	const needed = sampleTID | sampleTime | sampleCPU | sampleRaw
	a := r.first
	return a != nil && !r.mixed && !r.order.Big && r.decoder != nil && r.sizes == nil &&
		a.kind == typeTracepoint && a.fields&(needed|sampleRead|sampleCallchain) == needed
}

// span is the size of an array into which one-byte offsets need no bounds checks.
const span = math.MaxUint8 + 8

// progress is how far in time the samples have come.
type progress struct {
	// now is the time of the last sample, and onCPU that of the last on each CPU.
	now   uint64
	onCPU [1 << 12]uint64
}

// usualSamples is sample for the usual layout, in a loop. Nearly all of a long
// read is spent here. It decodes the whole samples at the start of records into
// space, and returns the number of events and the records that are left.
func (p *progress) usualSamples(l *layout, decoder *tracefmt.Decoder, records []byte, space []arch.Event) (int, []byte) {
	order := binary.LittleEndian
	tidAt, timeAt, cpuAt, rawAt := int(uint8(l.tid)), int(uint8(l.time)), int(uint8(l.cpu)), int(uint8(l.fixed))
	at, n := 0, 0
	for len(records)-at >= span && n+1 < len(space) {
		head := (*[span]byte)(records[at:])
		next, end := at+int(order.Uint16(head[6:])), at+rawAt+4+int(order.Uint32(head[rawAt:rawAt+4])&math.MaxInt32)
		if order.Uint32(head[:]) != recordSample || next > len(records) || end > next {
			break
		}
		if event, raw := &space[n], records[at+rawAt+4:end]; decoder.Decode(raw, event) {
			now, ids := order.Uint64(head[timeAt:timeAt+8]), order.Uint64(head[tidAt:tidAt+8])
			event.Time, event.Process = now, 0
			if int32(ids>>32) > 0 {
				event.Process, event.Thread = int32(ids), int32(ids>>32)
			}
			p.now, p.onCPU[order.Uint32(head[cpuAt:cpuAt+4])%uint32(len(p.onCPU))] = now, now
			n++
			if decoder.DecodeTwin(raw, event, &space[n]) {
				n++
			}
		}
		at = next
	}
	return n, records[at:]
}
