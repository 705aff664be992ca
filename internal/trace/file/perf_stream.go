package file

import (
	"errors"
	"io"

	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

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
