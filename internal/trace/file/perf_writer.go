package file

import (
	"bufio"
	"encoding/binary"
	"io"
	"math/bits"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
	"github.com/kvmbench/kvmbench/result"
)

const (
	writerName    = "kvmbench"
	writtenFields = sampleIdentifier | sampleTID | sampleTime | sampleCPU | samplePeriod | sampleRaw
)

// perfFile is what a PerfWriter writes to. The header is filled in last.
type perfFile interface {
	io.Writer
	io.WriterAt
}

// PerfWriter writes a perf.data file that perf reads. An event's id in the file is
// its tracepoint's.
type PerfWriter struct {
	file     perfFile
	out      *bufio.Writer
	metadata *tracefmt.Metadata
	order    binary.AppendByteOrder
	record   []byte
	// dataAt is where the records begin, and at where the next byte goes.
	dataAt, at uint64
	// roundAt is where the last round ended.
	roundAt uint64
}

// NewPerfWriter returns a writer to an empty file. Begin must come first.
func NewPerfWriter(file perfFile) *PerfWriter {
	return &PerfWriter{file: file, out: bufio.NewWriterSize(file, 1<<20)}
}

// write leaves errors to the buffer, which keeps the first.
func (w *PerfWriter) write(data []byte) {
	_, _ = w.out.Write(data)
	w.at += uint64(len(data))
}

func (w *PerfWriter) numbers(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = w.order.AppendUint64(b, n)
	}
	return b
}

func (w *PerfWriter) pair(b []byte, first, second int32) []byte {
	return w.order.AppendUint32(w.order.AppendUint32(b, uint32(first)), uint32(second))
}

// Begin writes the list of events.
func (w *PerfWriter) Begin(m *tracefmt.Metadata) {
	w.metadata, w.order = m, m.Order.Appender()
	b := make([]byte, headerSize)
	idsAt := uint64(headerSize + len(m.Formats)*(minAttrSize+16))
	for i, format := range m.Formats {
		b = w.numbers(w.attr(b, format), idsAt+8*uint64(i), 8)
	}
	for _, format := range m.Formats {
		b = w.numbers(b, uint64(format.ID))
	}
	w.write(b)
	w.dataAt, w.roundAt = w.at, w.at
}

func (w *PerfWriter) attr(b []byte, format tracefmt.Format) []byte {
	const period = 1
	flags := uint64(1 << sampleIDAllBit)
	if w.metadata.Order.Big {
		flags = bits.Reverse64(flags)
	}
	return w.numbers(w.pair(b, typeTracepoint, minAttrSize), uint64(format.ID), period, writtenFields, 0, flags, 0, 0)
}

// start begins a record whose body has the given size.
func (w *PerfWriter) start(kind uint32, size int) []byte {
	const kernelMode = 1
	return w.order.AppendUint16(w.order.AppendUint16(w.order.AppendUint32(w.record[:0], kind), kernelMode), uint16(8+size))
}

// other writes a record that is not a sample, with the fields that identify it.
func (w *PerfWriter) other(kind uint32, body []byte, process, thread, cpu int32, time uint64) {
	b := w.pair(append(w.start(kind, len(body)+32), body...), process, thread)
	w.write(w.numbers(w.pair(w.numbers(b, time), cpu, 0), uint64(w.metadata.Formats[0].ID)))
}

// Thread writes a thread's name.
func (w *PerfWriter) Thread(process, thread int32, name string) {
	padded := make([]byte, len(name)&^7+8)
	copy(padded, name)
	w.other(recordComm, append(w.pair(nil, process, thread), padded...), process, thread, 0, 0)
}

// Sample writes one event.
func (w *PerfWriter) Sample(s *tracefmt.Sample) {
	const fixed, period = 40, 1
	size := (4+len(s.Raw)+7)&^7 - 4
	b := w.numbers(w.start(recordSample, fixed+4+size), uint64(w.metadata.Order.U16(s.Raw)))
	b = w.numbers(w.pair(b, s.Process, s.Thread), s.Time)
	b = w.order.AppendUint32(w.numbers(w.pair(b, s.CPU, 0), period), uint32(size))
	w.record = append(append(b, s.Raw...), make([]byte, size-len(s.Raw))...)
	w.write(w.record)
}

// Lost writes that a CPU lost events before the given time.
func (w *PerfWriter) Lost(cpu int32, time, count uint64) {
	w.other(recordLost, w.numbers(nil, uint64(w.metadata.Formats[0].ID), count), 0, 0, cpu, time)
}

// Round ends a round, and returns any error so far.
func (w *PerfWriter) Round() error {
	if w.at != w.roundAt {
		w.write(w.start(recordRound, 0))
		w.roundAt = w.at
	}
	_, err := w.out.Write(nil)
	return err
}

// Finish writes the features and the header. perf picks its names for exits by
// the vendor that cpuid begins with.
func (w *PerfWriter) Finish(origin result.Origin, cpuid string) error {
	text := func(b []byte, value string) []byte {
		padded := make([]byte, len(value)&^63+64)
		copy(padded, value)
		return append(w.order.AppendUint32(b, uint32(len(padded))), padded...)
	}
	formats := w.metadata.Formats
	names := w.pair(nil, int32(len(formats)), minAttrSize)
	for _, format := range formats {
		names = w.numbers(text(w.order.AppendUint32(w.attr(names, format), 1), format.System+":"+format.Name), uint64(format.ID))
	}
	machine := origin.Arch
	if a := arch.ByName(machine); a != nil && len(a.Machines) > 0 {
		machine = a.Machines[0]
	}
	features := [][]byte{
		featureTracingData: w.metadata.Encode("0.6"),
		featureHostname:    text(nil, origin.Host),
		featureOSRelease:   text(nil, origin.Kernel),
		featureVersion:     text(nil, writerName+" "+origin.Tool+" "+origin.Capture+" "+origin.Clock),
		featureArch:        text(nil, machine),
		featureCPUs:        w.pair(nil, int32(origin.CPUs), int32(origin.CPUs)),
		featureCPUName:     text(nil, origin.CPU),
		featureCPUID:       text(nil, cpuid),
		featureEventNames:  names,
	}
	// perf takes a file without records for a killed one.
	w.write(w.start(recordRound, 0))
	dataSize := w.at - w.dataAt
	var present uint64
	for feature, content := range features {
		if content != nil {
			present |= 1 << feature
		}
	}
	at := w.at + 16*uint64(bits.OnesCount64(present))
	for _, content := range features {
		if content != nil {
			w.write(w.numbers(nil, at, uint64(len(content))))
			at += uint64(len(content))
		}
	}
	for _, content := range features {
		w.write(content)
	}
	if err := w.out.Flush(); err != nil {
		return err
	}
	const entrySize = minAttrSize + 16
	_, err := w.file.WriteAt(w.numbers(nil, magic, headerSize, entrySize, headerSize, uint64(len(formats))*entrySize, w.dataAt, dataSize, 0, 0, present), 0)
	return err
}
