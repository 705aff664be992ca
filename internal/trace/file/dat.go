package file

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/kvmbench/kvmbench/internal/base/decompress"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// The options that matter here.
const (
	optionDone     = 0
	optionCPUStats = 2
	optionBuffer   = 3
	optionClock    = 4
	optionUname    = 5
	optionTSC      = 14
	optionHeaders  = 16
	optionFtrace   = 17
	optionFormats  = 18
	optionCommands = 21
)

const (
	maxCPUs    = 1 << 13
	maxBuffers = 1 << 8
	maxOptions = 1 << 16
)

// datFile is a trace.dat being read.
type datFile struct {
	*pair.Input
	tracefmt.Metadata
	whole *io.SectionReader
	unpacker
	buffers []buffer
	// commands has a line for each thread: its id and its name.
	commands string
	// multiplier and shift turn the counts of a TSC clock into nanoseconds.
	multiplier, shift uint64
	// dropped counts events that a full buffer refused, which leave no mark.
	dropped uint64
	// overrun counts those overwritten, and marked those that the pages tell of.
	overrun, marked uint64
	options         int
}

// buffer is the trace of one tracefs instance.
type buffer struct {
	name, clock string
	pageSize    int
	compressed  bool
	cpus        []extent
}

type extent struct{ offset, size uint64 }

// isDat reports whether a file begins as trace.dat does.
func isDat(head []byte) bool { return bytes.HasPrefix(head, []byte(tracefmt.Magic)) }

// readDat reads a trace.dat file.
func readDat(in *pair.Input) error {
	whole, err := in.Whole()
	if err != nil {
		return err
	}
	f := &datFile{Input: in, whole: whole}
	in.Origin.Capture = "tracefs"
	s := f.at(0)
	switch version := f.ReadStart(s); {
	case version == "6":
		f.readVersion6(s)
	case version == "7":
		f.readVersion7(s)
	case s.Err == nil:
		return fmt.Errorf(`trace.dat version %.10q is not 6 or 7; convert it with "trace-cmd convert", or to text with "trace-cmd report -t"`, version)
	}
	if s.Err != nil {
		return fmt.Errorf("cannot read the trace.dat's header: %w; copy the file or record again", s.Err)
	}
	return f.readEvents()
}

func (f *datFile) at(offset uint64) *tracefmt.Scanner {
	return tracefmt.NewScanner(pair.Section(f.whole, offset, uint64(f.whole.Size())), f.Order)
}

// nextOption reads an option, takes those that both versions share, and returns
// a scanner of its content.
func (f *datFile) nextOption(s *tracefmt.Scanner, id uint64) *tracefmt.Scanner {
	f.options++
	if f.options > maxOptions || len(f.buffers) > maxBuffers {
		s.Fail(errors.New("it has too many options"))
	}
	data := s.Bytes(s.Number(4))
	text, content := strings.TrimRight(string(data), "\x00"), tracefmt.NewScanner(bytes.NewReader(data), f.Order)
	switch id {
	case optionUname:
		if words := strings.Fields(strings.ToValidUTF8(text, "?")); len(words) >= 3 {
			f.Origin.Host, f.Origin.Kernel = words[1], words[2]
		}
	case optionTSC:
		f.multiplier, f.shift = content.Number(4), content.Number(4)
	case optionCPUStats:
		for _, match := range lossLine.FindAllStringSubmatch(text, -1) {
			n, _ := strconv.ParseUint(match[2], 10, 64) // The pattern admits only short numbers.
			if match[1] == "overrun" {
				f.overrun += n
			} else {
				f.dropped += n
			}
		}
	}
	return content
}

var (
	lossLine    = regexp.MustCompile(`(?m)^(overrun|dropped events): (\d{1,18})`)
	chosenClock = regexp.MustCompile(`\[([\w-]+)\]`)
)

func (f *datFile) readVersion6(s *tracefmt.Scanner) {
	f.ReadFormats(s)
	s.Skip(s.Number(4)) // symbols
	s.Skip(s.Number(4)) // printk formats
	f.commands = s.Text()
	cpus := s.Number(4)
	f.buffers = []buffer{{}}
	hasClock := false
	readBuffer := func(s *tracefmt.Scanner, label string) buffer {
		if label != "flyrecord" || cpus > maxCPUs {
			s.Fail(errors.New("it holds no binary events, as when it is a latency trace"))
		}
		b := buffer{pageSize: f.PageSize}
		for i := uint64(0); i < cpus && s.Err == nil; i++ {
			b.cpus = append(b.cpus, extent{s.Number(8), s.Number(8)})
		}
		if hasClock {
			if match := chosenClock.FindStringSubmatch(s.Text()); match != nil {
				b.clock = match[1]
			}
		}
		return b
	}
	label := s.Name()
	instances := map[int]uint64{}
	if label == "options  " {
		for id := s.Number(2); id != optionDone; id = s.Number(2) {
			content := f.nextOption(s, id)
			hasClock = hasClock || id == optionClock
			if id == optionBuffer {
				instances[len(f.buffers)] = content.Number(8)
				f.buffers = append(f.buffers, buffer{name: content.Name()})
			}
		}
		label = s.Name()
	}
	f.buffers[0] = readBuffer(s, label)
	for i, offset := range instances {
		instance, name := f.at(offset), f.buffers[i].name
		f.buffers[i] = readBuffer(instance, instance.Name())
		f.buffers[i].name = name
	}
}

func (f *datFile) readVersion7(s *tracefmt.Scanner) {
	f.algorithm = s.Name()
	s.Name()
	for next := s.Number(8); next != 0 && s.Err == nil; {
		options := f.open(next)
		for next = 0; options.Err == nil; {
			id := options.Number(2)
			content := f.nextOption(options, id)
			if id == optionDone {
				next = content.Number(8)
				break
			}
			options.Fail(f.readOption(id, content))
		}
		s.Fail(options.Err)
	}
}

// open returns the content of the version 7 section at an offset.
func (f *datFile) open(offset uint64) *tracefmt.Scanner {
	s, compressed := f.sectionHeader(offset)
	if !compressed {
		return s
	}
	data := f.unpack(s, nil, maxSection)
	content := tracefmt.NewScanner(bytes.NewReader(data), f.Order)
	content.Fail(s.Err)
	return content
}

func (f *datFile) sectionHeader(offset uint64) (s *tracefmt.Scanner, compressed bool) {
	s = f.at(offset)
	s.Skip(2)
	compressed = s.Number(2)&1 != 0
	s.Skip(4 + 8)
	return s, compressed
}

func (f *datFile) readOption(id uint64, s *tracefmt.Scanner) error {
	switch id {
	case optionHeaders:
		s = f.open(s.Number(8))
		f.ReadHeaders(s)
	case optionFtrace:
		s = f.open(s.Number(8))
		f.ReadSystem(s, "ftrace")
	case optionFormats:
		s = f.open(s.Number(8))
		f.ReadSystems(s)
	case optionCommands:
		s = f.open(s.Number(8))
		f.commands = s.Text()
	case optionBuffer:
		_, compressed := f.sectionHeader(s.Number(8))
		b := buffer{compressed: compressed, name: s.Name(), clock: s.Name(), pageSize: int(s.Number(4))}
		for count := s.Number(4); count > 0 && s.Err == nil && len(b.cpus) < maxCPUs; count-- {
			s.Skip(4)
			b.cpus = append(b.cpus, extent{s.Number(8), s.Number(8)})
		}
		f.buffers = append(f.buffers, b)
	}
	return s.Err
}

const maxSection = 64 << 20

// unpacker decompresses the blocks of a version 7 file.
type unpacker struct {
	algorithm string
	zstd      *zstd.Decoder
}

// unpack reads a block of at most limit bytes, reusing the memory of into.
func (u *unpacker) unpack(s *tracefmt.Scanner, into []byte, limit uint64) []byte {
	packedSize, size := s.Number(4), s.Number(4)
	if size > limit {
		s.Fail(fmt.Errorf("a compressed block claims %d bytes, and the limit is %d", size, limit))
	}
	packed := s.Bytes(packedSize)
	if s.Err != nil {
		return nil
	}
	r, err := u.reader(bytes.NewReader(packed))
	if err == nil {
		into = slices.Grow(into[:0], int(size))[:size]
		_, err = io.ReadFull(r, into)
	}
	s.Fail(err)
	if err != nil {
		return nil
	}
	return into
}

func (u *unpacker) reader(packed io.Reader) (r io.Reader, err error) {
	switch {
	case u.algorithm == "zlib":
		return zlib.NewReader(packed)
	case u.algorithm != "zstd":
		return nil, fmt.Errorf("its compression, %.20q, is neither zstd nor zlib", u.algorithm)
	case u.zstd == nil:
		u.zstd, err = decompress.Zstd(packed)
		return u.zstd, err
	}
	return u.zstd, u.zstd.Reset(packed)
}
