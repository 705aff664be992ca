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
