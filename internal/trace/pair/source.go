package pair

import (
	"bufio"
	"context"
	"io"

	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
	"github.com/kvmbench/kvmbench/result"
)

// Input is one trace being read.
type Input struct {
	// Context ends the read early. Stream and Whole already heed it.
	Context context.Context
	// Stream is the content from its first byte, decompressed. Text is not yet
	// decoded.
	Stream *bufio.Reader
	// Whole returns the same content for random access, in place of Stream.
	Whole func() (*io.SectionReader, error)
	// Parts are the further files of a recording that is a folder.
	Parts []*io.SectionReader
	// Formats, when set, returns the formats that the user gave for a recording
	// that lacks its own.
	Formats func() ([]tracefmt.Format, error)

	// Engine takes the events, in time order, and any warnings.
	Engine *Engine
	// Origin is for what the trace says of its machine.
	Origin result.Origin
	// Rows is for a source that holds finished rows, not events.
	Rows []result.Row
	// Runs has the figures of each run, for a source that is a benchmark's output.
	Runs [][]result.Figure
	// Partial lists the kinds of row of which Rows has only some.
	Partial []result.Partial
	// Window is how long the source ran, where the engine cannot tell. Excerpts
	// says that it has pieces of a trace, so that nobody can.
	Window   uint64
	Excerpts bool
	// Unusable says, if the source was recognised and gives no rows, what it holds and what to do.
	Unusable struct{ Holds, Advice string }

	others map[string]uint64
}

const maxOthers = 256

// Saw counts events of any name, so that a trace with no exits can be refused
// with a list of what it holds instead.
func (in *Input) Saw(event string, count uint64) {
	if in.others == nil {
		in.others = map[string]uint64{}
	}
	if _, ok := in.others[event]; count > 0 && (ok || len(in.others) < maxOthers) {
		in.others[event] += count
	}
}

// Seen returns the counts given to Saw.
func (in *Input) Seen() map[string]uint64 { return in.others }

// Section returns as much of a part of a file as lies within it.
func Section(file *io.SectionReader, offset, size uint64) *io.SectionReader {
	offset = min(offset, uint64(file.Size()))
	return io.NewSectionReader(file, int64(offset), int64(min(size, uint64(file.Size())-offset)))
}
