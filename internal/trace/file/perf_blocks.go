package file

import (
	"encoding/binary"
	"io"
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// A file is decoded a block at a time, on several cores. Only the record before it says
// where a record begins, so a worker guesses, and its block counts if the guess was right.

const (
	blockSize = 1 << 20
	span      = tracefmt.Span
	// maxWorkers can keep the one goroutine that pairs busy.
	maxWorkers = 4
)

// block is the records from start up to end, decoded.
type block struct {
	start, end int64
	chunk      *pair.Chunk
	// names are the records that name threads.
	names   [][]byte
	damaged uint64
	progress
}

// worker decodes every so many blocks.
type worker struct {
	layout  layout
	decoder *tracefmt.Decoder
	sorter  *pair.Sorter
	stream  *stream
	// The reader has one of the blocks while the worker fills the other.
	blocks [2]block
	done   chan *block
}

// readBlocks reads data for as long as it is of the usual kind, and returns how far that was.
func (r *perfReader) readBlocks(data *io.SectionReader) (at int64) {
	if !r.usual() || len(r.in.Parts) > 0 {
		return 0
	}
	var running sync.WaitGroup
	defer running.Wait()
	stop := make(chan struct{})
	defer close(stop)
	blocks := data.Size() / blockSize
	workers := make([]*worker, min(int64(runtime.GOMAXPROCS(0)), maxWorkers, blocks))
	for i := range workers {
		w := &worker{layout: r.first.layout, decoder: r.decoder.Fork(), sorter: r.sorter, stream: newStream(nil, r.order), done: make(chan *block)}
		workers[i] = w
		running.Go(func() {
			for turn, n := 0, int64(i); n < blocks; turn, n = turn+1, n+int64(len(workers)) {
				b := &w.blocks[turn%2]
				w.decode(data, n*blockSize, b)
				select {
				case w.done <- b:
				case <-stop:
					return
				}
			}
		})
	}
	between := newStream(nil, r.order)
	for n := range blocks {
		b := <-workers[n%int64(len(workers))].done
		at = r.readBetween(between, data, at, b.start)
		if at < b.start || r.in.Context.Err() != nil {
			break
		}
		// Until its first exit, the reader's own decoder keeps a list of what the file holds.
		if at == b.start && r.decoder.Exited() {
			r.adopt(b)
			at = b.end
		}
	}
	return at
}

// standsAlone reports whether a kind of record has no data after it, and leaves the decoding as it is.
func standsAlone(kind uint32) bool {
	return !slices.Contains([]uint32{recordAttr, recordTracingData, recordAuxTrace, recordFeature, recordCompressed, recordCompressed2}, kind)
}

// readBetween reads the records that begin from at up to until, and returns where it stopped.
func (r *perfReader) readBetween(s *stream, data *io.SectionReader, at, until int64) int64 {
	s.reset(io.NewSectionReader(data, at, data.Size()-at))
	for at < until {
		record := s.next()
		if record == nil || !standsAlone(r.order.U32(record)) {
			break
		}
		r.record(s, record)
		at += int64(len(record))
	}
	return at
}

func (r *perfReader) adopt(b *block) {
	for _, record := range b.names {
		r.record(nil, record)
	}
	r.decoder.Damaged += b.damaged
	for cpu, now := range &b.onCPU {
		if now != 0 {
			r.now, r.onCPU[cpu] = b.now, now
		}
	}
	r.sorter.Add(b.chunk)
}

// decode fills b with the records that begin in the block at from, up to any that only the reader can handle.
func (w *worker) decode(data *io.SectionReader, from int64, b *block) {
	s, limit := w.stream, from+blockSize
	s.reset(io.NewSectionReader(data, from, blockSize+2*span))
	s.fill()
	skipped := w.firstSample(s.rest)
	s.rest = s.rest[skipped:]
	*b = block{start: from + int64(skipped), end: from + int64(skipped), chunk: w.sorter.NewChunk()}
	w.decoder.Damaged = 0
	for b.end < limit {
		// No sample that begins at or after the limit has span bytes here.
		records := s.rest[:min(int64(len(s.rest)), limit-b.end+span-1)]
		used := len(records) - len(b.usualSamples(&w.layout, w.decoder, records, b.chunk))
		s.rest, b.end = s.rest[used:], b.end+int64(used)
		if used == 0 && !w.advance(b) {
			break
		}
	}
	b.damaged = w.decoder.Damaged
}

// advance gets past what usualSamples stopped at, or returns false.
func (w *worker) advance(b *block) bool {
	s := w.stream
	if len(s.rest) < span || len(s.rest) < int(s.order.U16(s.rest[6:])) {
		return s.fill()
	}
	kind := s.order.U32(s.rest)
	if kind == recordSample || kind == recordLost || kind == recordLostSamples || !standsAlone(kind) {
		return false
	}
	record := s.next()
	switch {
	case record == nil:
		return false
	case kind == recordRound:
		b.chunk.Round()
	case kind == recordComm, kind == recordExit:
		b.names = append(b.names, slices.Clone(record))
	}
	b.end += int64(len(record))
	return true
}

// firstSample returns the first place in data that looks like the start of a sample.
func (w *worker) firstSample(data []byte) (at int) {
	order, rawAt := binary.LittleEndian, w.layout.fixed
	for ; at+span <= len(data); at += 8 {
		head := data[at:]
		if order.Uint32(head) == recordSample && int(order.Uint16(head[6:])) == rawAt+4+int(order.Uint32(head[rawAt:])) {
			break
		}
	}
	return at
}

// usual reports whether every sample is laid out as "perf kvm stat record" lays
// it out on a little-endian machine.
func (r *perfReader) usual() bool {
	const needed = sampleTID | sampleTime | sampleCPU | sampleRaw
	a := r.first
	return a != nil && !r.mixed && !r.order.Big && r.decoder != nil && r.sizes == nil &&
		a.kind == typeTracepoint && a.fields&(needed|sampleRead|sampleCallchain) == needed
}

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
