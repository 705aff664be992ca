package tracefmt

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Magic begins a trace.dat file, and the tracing data in a perf.data file.
const Magic = "\x17\x08\x44tracing"

const (
	maxText    = 16 << 20
	maxFormats = 1 << 16
)

// Metadata is what a recording needs for its events to be decoded.
type Metadata struct {
	Order              Order
	LongSize, PageSize int
	// HeaderPage and HeaderEvent describe the ring buffer.
	HeaderPage, HeaderEvent string
	Formats                 []Format
}

// Scanner reads the numbers and strings that metadata is made of. After an
// error every read gives a zero value.
type Scanner struct {
	Order Order
	Err   error
	r     *bufio.Reader
}

// NewScanner returns a scanner of r.
func NewScanner(r io.Reader, order Order) *Scanner {
	return &Scanner{Order: order, r: bufio.NewReader(r)}
}

// Fail stops the scanner, unless it has stopped already.
func (s *Scanner) Fail(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("it ends too soon")
	}
	if s.Err == nil {
		s.Err = err
	}
}

// Bytes reads size bytes.
func (s *Scanner) Bytes(size uint64) []byte {
	if size > maxText {
		s.Fail(fmt.Errorf("a part claims %d bytes, and the limit is %d", size, maxText))
	}
	if s.Err != nil {
		return nil
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(s.r, data); err != nil {
		s.Fail(err)
		return nil
	}
	return data
}

// Number reads a number of 1, 2, 4 or 8 bytes.
func (s *Scanner) Number(size uint64) uint64 {
	data := s.Bytes(size)
	if !s.Order.Big {
		slices.Reverse(data)
	}
	var n uint64
	for _, b := range data {
		n = n<<8 | uint64(b)
	}
	return n
}

// Name reads a string that ends in a zero byte.
func (s *Scanner) Name() string {
	if s.Err != nil {
		return ""
	}
	text, err := s.r.ReadSlice(0)
	if err != nil {
		s.Fail(err)
		return ""
	}
	return string(text[:len(text)-1])
}

// Text reads a string that follows its 64-bit length.
func (s *Scanner) Text() string { return string(s.Bytes(s.Number(8))) }

// Skip passes over size bytes.
func (s *Scanner) Skip(size uint64) {
	if s.Err == nil {
		_, err := s.r.Discard(int(min(size, 1<<31-1)))
		s.Fail(err)
	}
}

// ReadStart reads from the magic to the page size, and returns the version.
func (m *Metadata) ReadStart(s *Scanner) string {
	if string(s.Bytes(uint64(len(Magic)))) != Magic {
		s.Fail(errors.New("the tracing data does not begin with its magic number"))
	}
	version := s.Name()
	m.Order.Big = s.Number(1) != 0
	s.Order = m.Order
	m.LongSize, m.PageSize = int(s.Number(1)), int(s.Number(4))
	return version
}

// ReadHeaders reads the descriptions of the ring buffer.
func (m *Metadata) ReadHeaders(s *Scanner) {
	s.Name()
	m.HeaderPage = s.Text()
	s.Name()
	m.HeaderEvent = s.Text()
}

// ReadSystem reads the formats of one system of events.
func (m *Metadata) ReadSystem(s *Scanner, system string) {
	for count := s.Number(4); count > 0 && s.Err == nil; count-- {
		format, err := Parse(system, s.Text())
		s.Fail(err)
		if len(m.Formats) >= maxFormats {
			s.Fail(fmt.Errorf("it describes more than %d events", maxFormats))
		}
		format.Text = ""
		m.Formats = append(m.Formats, format)
	}
}

// ReadSystems reads the formats of every system but ftrace's own.
func (m *Metadata) ReadSystems(s *Scanner) {
	for count := s.Number(4); count > 0 && s.Err == nil; count-- {
		m.ReadSystem(s, s.Name())
	}
}

// ReadFormats reads what follows the start when it is all in one piece.
func (m *Metadata) ReadFormats(s *Scanner) {
	m.ReadHeaders(s)
	m.ReadSystem(s, "ftrace")
	m.ReadSystems(s)
}

// Encode returns m as tracing data of the given version.
func (m *Metadata) Encode(version string) []byte {
	order := m.Order.Appender()
	text := func(b []byte, s string) []byte { return append(order.AppendUint64(b, uint64(len(s))), s...) }
	b := append([]byte(Magic+version), 0, 0, byte(m.LongSize))
	if m.Order.Big {
		b[len(b)-2] = 1
	}
	b = order.AppendUint32(b, uint32(m.PageSize))
	b = text(append(b, "header_page\x00"...), m.HeaderPage)
	b = text(append(b, "header_event\x00"...), m.HeaderEvent)
	b = order.AppendUint32(b, 0) // ftrace's own formats
	// A system may be listed many times, so each format is one.
	b = order.AppendUint32(b, uint32(len(m.Formats)))
	for _, format := range m.Formats {
		b = text(order.AppendUint32(append(b, format.System+"\x00"...), 1), format.Text)
	}
	// The symbols, printk formats and command names are empty.
	return append(b, make([]byte, 4+4+8)...)
}

// Order is a byte order. Unlike an interface, it lets reads be inlined.
type Order struct{ Big bool }

// Native is this machine's byte order.
var Native = Order{Big: binary.NativeEndian.Uint16([]byte{0, 1}) == 1}

// U16 reads a 16-bit number.
func (o Order) U16(b []byte) uint16 {
	if o.Big {
		return binary.BigEndian.Uint16(b)
	}
	return binary.LittleEndian.Uint16(b)
}

// U32 reads a 32-bit number.
func (o Order) U32(b []byte) uint32 {
	if o.Big {
		return binary.BigEndian.Uint32(b)
	}
	return binary.LittleEndian.Uint32(b)
}

// U64 reads a 64-bit number.
func (o Order) U64(b []byte) uint64 {
	if o.Big {
		return binary.BigEndian.Uint64(b)
	}
	return binary.LittleEndian.Uint64(b)
}

// Appender returns the order as encoding/binary has it.
func (o Order) Appender() binary.AppendByteOrder {
	if o.Big {
		return binary.BigEndian
	}
	return binary.LittleEndian
}
