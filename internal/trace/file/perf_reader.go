package file

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/base/decompress"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// The records that matter here. Any other is skipped.
const (
	recordLost        = 2
	recordComm        = 3
	recordExit        = 4
	recordSample      = tracefmt.RecordSample
	recordLostSamples = 13
	recordAttr        = 64
	recordTracingData = 66
	recordRound       = 68
	recordAuxTrace    = 71
	recordFeature     = 80
	recordCompressed  = 81
	recordCompressed2 = 83
)

// batch is how many records are read from one file of a folder at a time.
const batch = 1024

// perfReader is a perf.data being read.
type perfReader struct {
	in      *pair.Input
	order   tracefmt.Order
	sorter  *pair.Sorter
	decoder *tracefmt.Decoder
	err     error

	attrs []*attr
	byID  map[uint64]*attr
	// first serves for every sample, unless the events are of mixed layouts.
	first *attr
	mixed bool
	// sizes holds the size of each event whose format was borrowed.
	sizes map[uint16]int

	unfinished, untimed bool
	progress
	// perf tells of the same losses twice: in records, and then in samples.
	lostRecords, lostSamples, damaged uint64
}

// part is the data of one file.
type part struct {
	// records is outer, or else what is compressed within it.
	outer, records *stream
	now            uint64
}

// readData reads all records, always from the file that is furthest behind.
func (r *perfReader) readData(data io.Reader) error {
	var parts []*part
	add := func(data io.Reader) {
		s := newStream(data, r.order)
		parts = append(parts, &part{outer: s, records: s, now: r.now})
	}
	add(data)
	for _, file := range r.in.Parts {
		add(file)
	}
	for len(parts) > 0 && r.err == nil {
		p := slices.MinFunc(parts, func(a, b *part) int { return cmp.Compare(a.now, b.now) })
		r.now = p.now
		if !r.readBatch(p) {
			r.end(p)
			parts = slices.DeleteFunc(parts, func(other *part) bool { return other == p })
		}
		p.now = r.now
		r.err = cmp.Or(r.err, r.in.Context.Err())
	}
	if r.err == nil {
		r.finish()
	}
	return r.err
}

// readBatch returns false at the end of the part.
func (r *perfReader) readBatch(p *part) bool {
	for range batch {
		if r.usual() && len(p.records.rest) >= span && r.order.U32(p.records.rest) == recordSample {
			chunk := r.sorter.NewChunk()
			p.records.rest = r.usualSamples(&r.first.layout, r.decoder, p.records.rest, chunk)
			r.sorter.Add(chunk)
			if len(r.in.Parts) > 0 && r.now != p.now {
				return true
			}
		}
		record := p.records.next()
		if record == nil || r.err != nil {
			return false
		}
		if r.order.U32(record) == recordSample {
			r.sample(record)
		} else if data, compressed := payload(r.order, record); !compressed {
			r.record(p.records, record)
		} else if p.records == p.outer {
			decoder, err := decompress.Zstd(&payloads{r, p.outer, data})
			p.records, r.err = newStream(decoder, r.order), err
		}
	}
	return true
}

// end looks at why a part ended.
func (r *perfReader) end(p *part) {
	err := p.outer.err
	// perf never ends its zstd stream.
	if inner := p.records.err; err == nil || errors.Is(err, io.EOF) && !errors.Is(inner, io.ErrUnexpectedEOF) {
		err = inner
	}
	var failed *fs.PathError
	switch {
	case errors.As(err, &failed):
		r.err = err
	case err != nil && !errors.Is(err, io.EOF) && (!r.unfinished || !errors.Is(err, errCut)):
		r.in.Engine.Warn(fmt.Sprintf("the recording could not be read to its end (%v); only the part before that is counted", err))
	}
}

func (r *perfReader) finish() {
	engine := r.in.Engine
	r.sorter.Flush()
	engine.AddLost(cmp.Or(r.lostSamples, r.lostRecords))
	for _, a := range r.attrs {
		r.in.Saw(a.describe(), a.samples)
	}
	if r.decoder != nil {
		engine.Arch = cmp.Or(r.decoder.Arch, engine.Arch)
		r.decoder.Seen(r.in.Saw)
		if r.sizes == nil {
			r.damaged += r.decoder.Damaged
		}
	}
	if r.damaged > 0 {
		engine.Warn(fmt.Sprintf("%d damaged samples were left out", r.damaged))
	}
	if r.untimed {
		engine.Warn("the samples have no time stamps, so exits are counted but not timed")
	}
}

func (r *perfReader) sample(record []byte) {
	o, a := r.order, r.first
	if r.mixed && a.id != 0 && len(record) >= a.id+8 {
		a = r.byID[o.U64(record[a.id:])]
	}
	if a == nil || len(record) < a.fixed {
		r.skip()
		return
	}
	if a.kind != typeTracepoint || a.fields&sampleRaw == 0 {
		a.samples++
		return
	}
	at := a.fixed
	if a.fields&(sampleRead|sampleCallchain) != 0 {
		at = a.rawAt(o, record)
	}
	if at+4 > len(record) || uint64(o.U32(record[at:])) > uint64(len(record)-at-4) {
		r.skip()
		return
	}
	raw := record[at+4:][:o.U32(record[at:])]
	if (r.decoder == nil || r.sizes != nil) && !r.checkBorrowed(raw) {
		return
	}
	sample, events := tracefmt.Sample{Time: r.now, Raw: raw}, r.sorter.Next()
	if a.tid != 0 {
		sample.Process, sample.Thread = int32(o.U32(record[a.tid:])), int32(o.U32(record[a.tid+4:]))
	}
	if a.time != 0 {
		sample.Time = o.U64(record[a.time:])
	}
	n := r.decoder.Decode(&sample, events)
	if n == 0 {
		return
	}
	r.now = sample.Time
	if a.time == 0 {
		events[0].Flags, events[1].Flags, r.untimed = events[0].Flags|arch.Untimed, events[1].Flags|arch.Untimed, true
	}
	if a.cpu != 0 {
		r.onCPU[o.U32(record[a.cpu:])%uint32(len(r.onCPU))] = r.now
	}
	r.sorter.Keep(n)
}

// skip leaves out a damaged sample, and lets nothing pair across it.
func (r *perfReader) skip() {
	r.damaged++
	r.lostRecords++
	r.sorter.Gap(0, r.now, 0)
}

func (r *perfReader) checkBorrowed(raw []byte) bool {
	if r.decoder == nil {
		r.err = r.borrowFormats()
	}
	if r.err == nil && !r.fitsFormat(raw) {
		r.err = errOtherFormats
	}
	return r.err == nil
}

// record handles any record of s that is not compressed.
func (r *perfReader) record(s *stream, record []byte) {
	o, body := r.order, record[8:]
	switch kind := o.U32(record); {
	case kind == recordSample:
		r.sample(record)
	case kind == recordRound && len(r.in.Parts) == 0:
		r.sorter.Round()
	case kind == recordLost && len(body) >= 16:
		r.lost(record)
	case kind == recordLostSamples && len(body) >= 8:
		const filteredOut = 1 << 15
		if o.U16(record[4:])&filteredOut == 0 {
			r.lostSamples += o.U64(body)
		}
	case kind == recordComm && len(body) > 8:
		name, _, _ := bytes.Cut(body[8:], []byte{0})
		r.in.Engine.NameThread(int(int32(o.U32(body[4:]))), string(name))
	case kind == recordExit && len(body) >= 12:
		r.in.Engine.WillEnd(int32(o.U32(body[8:])))
	case kind == recordAttr && len(body) >= minAttrSize:
		size := min(max(uint64(o.U32(body[4:])), minAttrSize), uint64(len(body)))
		r.err = r.addAttr(body, body[size:])
	case kind == recordFeature && len(body) >= 8:
		r.readFeature(o.U64(body), tracefmt.NewScanner(bytes.NewReader(body[8:]), o))
	case kind == recordTracingData && len(body) >= 4:
		data := io.LimitReader(s, int64(o.U32(body)))
		r.readFeature(featureTracingData, tracefmt.NewScanner(data, o))
		_, _ = io.Copy(io.Discard, data) // The next record meets the same error.
	case kind == recordAuxTrace && len(body) >= 8:
		_, _ = io.CopyN(io.Discard, s, int64(o.U64(body))) // The next record meets the same error.
	}
}

// lost marks the gap from a CPU's last sample to the record that tells of it.
func (r *perfReader) lost(record []byte) {
	r.lostRecords += r.order.U64(record[16:])
	start, end := uint64(0), r.now
	if a := cmp.Or(r.byID[r.order.U64(record[8:])], r.first); a != nil {
		if time := a.trailing(record, sampleTime); time != nil {
			end = r.order.U64(time)
		}
		if cpu := a.trailing(record, sampleCPU); cpu != nil {
			start = r.onCPU[r.order.U32(cpu)%uint32(len(r.onCPU))]
		}
	}
	r.sorter.Gap(start, end, 0)
}

// streamBuffer holds any record, and stays in the processor's cache.
const streamBuffer = 128 << 10

var (
	errCut     = errors.New("the last record is cut short")
	errDamaged = errors.New("a record is damaged")
)

// stream splits bytes into records.
type stream struct {
	source io.Reader
	order  tracefmt.Order
	buffer []byte
	// rest is the part of buffer that is yet to be returned.
	rest []byte
	err  error
}

func newStream(source io.Reader, order tracefmt.Order) *stream {
	return &stream{source: source, order: order, buffer: make([]byte, streamBuffer)}
}

// next returns a record that is good until the next call, or nil with s.err set.
func (s *stream) next() []byte {
	for {
		if len(s.rest) >= 8 {
			size := int(s.order.U16(s.rest[6:]))
			if size < 8 {
				s.rest, s.err = nil, errDamaged
			} else if size <= len(s.rest) {
				record := s.rest[:size]
				s.rest = s.rest[size:]
				return record
			}
		}
		if s.err != nil {
			if len(s.rest) > 0 && errors.Is(s.err, io.EOF) {
				s.err = errCut
			}
			return nil
		}
		s.fill()
	}
}

// fill adds to rest, unless the source has ended.
func (s *stream) fill() bool {
	if s.err != nil {
		return false
	}
	kept := copy(s.buffer, s.rest)
	var n int
	n, s.err = s.source.Read(s.buffer[kept:])
	s.rest = s.buffer[:kept+n]
	return true
}

// reset starts on another source.
func (s *stream) reset(source io.Reader) { s.source, s.rest, s.err = source, nil, nil }

// Read gives the bytes that follow a record, as some records have.
func (s *stream) Read(p []byte) (int, error) {
	if len(s.rest) == 0 {
		return s.source.Read(p)
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}

// payloads joins the payloads of a stream's compressed records, which together
// are one zstd stream. It hands the records between them to the reader.
type payloads struct {
	reader *perfReader
	outer  *stream
	rest   []byte
}

func (p *payloads) Read(into []byte) (int, error) {
	for len(p.rest) == 0 {
		record := p.outer.next()
		if record == nil || p.reader.err != nil {
			return 0, io.EOF
		}
		var compressed bool
		p.rest, compressed = payload(p.outer.order, record)
		if !compressed {
			p.reader.record(p.outer, record)
		}
	}
	n := copy(into, p.rest)
	p.rest = p.rest[n:]
	return n, nil
}

func payload(order tracefmt.Order, record []byte) (data []byte, compressed bool) {
	switch kind := order.U32(record); {
	case kind == recordCompressed:
		return record[8:], true
	case kind == recordCompressed2 && len(record) >= 16:
		return record[16:][:min(order.U64(record[8:]), uint64(len(record)-16))], true
	}
	return nil, false
}
