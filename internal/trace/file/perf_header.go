package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
	"github.com/kvmbench/kvmbench/internal/trace/tracefs"
)

const (
	magic          = 0x32454c4946524550 // PERFILE2, in little-endian order
	headerSize     = 104
	pipeHeaderSize = 16

	// maxHeldPerf is how many events may wait to be sorted. A folder has no rounds
	// to release them, but its files are read in step.
	maxHeldPerf   = 4 << 20
	maxHeldFolder = 1 << 19
	maxAttrs      = 1 << 14
	maxIDs        = 1 << 22
)

// The features that matter here.
const (
	featureTracingData = 1
	featureHostname    = 3
	featureOSRelease   = 4
	featureVersion     = 5
	featureArch        = 6
	featureCPUs        = 7
	featureCPUName     = 8
	featureCPUID       = 9
	featureEventNames  = 12
)

// isPerf reports whether a file begins as perf.data does.
func isPerf(head []byte) bool {
	return len(head) >= 8 && slices.Contains([]string{"PERFILE2", "2ELIFREP", "PERFFILE"}, string(head[:8]))
}

// readPerf reads a perf.data file, stream or folder.
func readPerf(in *pair.Input) error {
	head, _ := in.Stream.Peek(pipeHeaderSize) // A short read is caught below.
	switch {
	case len(head) < pipeHeaderSize:
		return errors.New("the perf.data ends within its header; record again")
	case bytes.HasPrefix(head, []byte("PERFFILE")):
		return errors.New(`this perf.data is in the format of before 2012; convert it to text with "perf script"`)
	}
	held := maxHeldPerf
	if len(in.Parts) > 0 {
		held = maxHeldFolder
	}
	r := &perfReader{in: in, order: tracefmt.Order{Big: head[0] == '2'}, sorter: pair.NewFileSorter(in.Engine, held),
		byID: map[uint64]*attr{}}
	defer r.sorter.Flush()
	in.Origin.Capture = "perf_event"
	if r.order.U64(head[8:]) == pipeHeaderSize {
		_, _ = in.Stream.Discard(pipeHeaderSize) // They have been peeked at.
		return r.readData(in.Stream)
	}
	file, err := in.Whole()
	if err != nil {
		return err
	}
	start, size, err := r.readHeader(file)
	if err != nil {
		return err
	}
	done := r.readBlocks(io.NewSectionReader(file, start, size))
	return r.readData(io.NewSectionReader(file, start+done, size-done))
}

// section returns a scanner of part of a file, which may lie past its end.
func (r *perfReader) section(file *io.SectionReader, offset, size uint64) *tracefmt.Scanner {
	return tracefmt.NewScanner(pair.Section(file, offset, size), r.order)
}

// readHeader reads the attributes and features, and returns where the data lies.
func (r *perfReader) readHeader(file *io.SectionReader) (start, size int64, err error) {
	s := r.section(file, pipeHeaderSize, headerSize)
	entrySize, attrsAt, attrsSize, dataAt, dataSize := s.Number(8), s.Number(8), s.Number(8), s.Number(8), s.Number(8)
	s.Skip(16)
	flags := s.Bytes(32)
	end := uint64(file.Size())
	if s.Err != nil || entrySize < minAttrSize+16 || entrySize > 4096 || dataAt > end {
		return 0, 0, errors.New("the perf.data header is cut short or damaged; copy the file again")
	}
	s = r.section(file, attrsAt, attrsSize)
	for left := attrsSize / entrySize; left > 0 && s.Err == nil; left-- {
		if entry := s.Bytes(entrySize); entry != nil {
			ids := r.section(file, r.order.U64(entry[entrySize-16:]), end)
			s.Fail(r.addAttr(entry, ids.Bytes(r.order.U64(entry[entrySize-8:]))))
			s.Fail(ids.Err)
		}
	}
	if s.Err != nil {
		return 0, 0, fmt.Errorf("cannot read the perf.data's list of events: %w; copy the file again", s.Err)
	}
	if dataSize == 0 || dataSize > end-dataAt {
		r.unfinished = true
		r.in.Engine.Warn("the recording was killed or cut short; it was read up to its last whole record")
		return int64(dataAt), int64(end - dataAt), nil
	}
	s = r.section(file, dataAt+dataSize, end)
	for features := r.featureBits(flags); features != 0; features &= features - 1 {
		if offset, size := s.Number(8), s.Number(8); s.Err == nil {
			r.readFeature(uint64(bits.TrailingZeros64(features)), r.section(file, offset, size))
		}
	}
	return int64(dataAt), int64(dataSize), nil
}

// featureBits reads the start of a bitmap made of the recording machine's
// longs. The host's name is always there, which tells their size.
func (r *perfReader) featureBits(flags []byte) uint64 {
	features := r.order.U64(flags)
	if r.order.Big && features&(1<<featureHostname) == 0 {
		return bits.RotateLeft64(features, 32)
	}
	return features
}

// readFeature takes what it can of a feature. Without the formats, the first
// sample fails.
func (r *perfReader) readFeature(feature uint64, s *tracefmt.Scanner) {
	text := func() string {
		value, _, _ := strings.Cut(string(s.Bytes(s.Number(4))), "\x00")
		return strings.TrimSpace(strings.ToValidUTF8(value[:min(len(value), 256)], "?"))
	}
	switch origin := &r.in.Origin; feature {
	case featureTracingData:
		var m tracefmt.Metadata
		m.ReadStart(s)
		m.ReadFormats(s)
		if s.Err == nil {
			r.decoder = tracefmt.NewDecoder(r.order, m.Formats)
		}
	case featureHostname:
		origin.Host = text()
	case featureOSRelease:
		origin.Kernel = text()
	case featureVersion:
		// A PerfWriter gives the method of capture and the clock here.
		if words := strings.Fields(text()); len(words) == 4 && words[0] == writerName {
			origin.Capture = words[2]
			if words[3] == "instructions" {
				origin.Clock = words[3]
			}
		}
	case featureArch:
		if a := arch.ByName(text()); a != nil {
			origin.Arch = a.Name
		}
	case featureCPUs:
		s.Skip(4)
		origin.CPUs = int(s.Number(4))
	case featureCPUName:
		origin.CPU = text()
	}
}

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
