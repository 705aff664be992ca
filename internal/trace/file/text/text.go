// Package text reads traces as ftrace, perf script and trace-cmd print them, and
// as they arrive in a mail or a bug report. The text may hold tables instead,
// which package table reads.
package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/trace/file/table"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
)

const (
	// maxWrapped is the longest text that is put together from wrapped lines.
	maxWrapped = 1 << 10
	maxThreads = 1 << 14
)

type reader struct {
	in      *pair.Input
	engine  *pair.Engine
	lines   *lineReader
	feeder  feeder
	tables  table.Parser
	symbols map[string]symbol
	named   map[int32]bool
	// table is the line of the first heading of a table.
	table int

	// line is the number of the line being read.
	line int
	// exits says that an exit has been read, which makes the text a trace.
	exits bool
	// result says that a line is from a result, which was not recognised as one.
	result bool
	// prose says that a sentence has come since the last event.
	prose bool
	// item is the event being read, and implied what follows from its fields.
	item    item
	implied implication
	held    held
	// other is the line before, if it held no event.
	other []byte
	// damaged counts the event lines that could not be read.
	damaged      uint64
	firstDamaged int
}

// Match reports whether a file's first bytes can be text. It allows a few zero
// bytes, which a serial console leaves in its log.
func Match(head []byte) bool {
	text, _ := io.ReadAll(plain.NewReader(bytes.NewReader(head))) // A cut character does not matter here.
	controls := 0
	for _, c := range text {
		if c < '\b' {
			controls++
		}
	}
	return controls <= len(text)/100
}

// Read passes the events in the text to the input's engine, or else sets its
// rows to those of the tables in the text.
func Read(in *pair.Input) error {
	r := &reader{
		in: in, engine: in.Engine, lines: newLineReader(plain.NewReader(in.Stream)), symbols: map[string]symbol{}, named: map[int32]bool{},
		feeder: feeder{engine: in.Engine, seen: map[arch.Event]sighting{}, outside: map[int32]bool{}},
	}
	if err := r.readLines(); err != nil {
		return err
	}
	r.release()
	in.Origin.Capture = "text"
	if r.result && !r.exits {
		return errors.New("it is a result with other text before it\n" + `remove what stands outside the outer "{" and "}"`)
	}
	if read, err := r.readTables(); read || err != nil {
		return err
	}
	r.feeder.finish(in)
	if r.damaged > 0 {
		r.engine.Warn(fmt.Sprintf("%s lines name a KVM event but could not be read; the first is line %d", plain.Count(r.damaged), r.firstDamaged))
	}
	if r.feeder.passed > 0 && !r.tables.Discard(r.engine.Warn) && r.table > 0 {
		r.engine.Warn(fmt.Sprintf("the table of perf kvm stat at line %d was left out, since the text also holds a trace; save it in a file of its own", r.table))
	}
	return nil
}

// readTables reads the tables in place of the events, if they tell of more exits.
// The lines beside a table are a few examples, so they give it no duration.
func (r *reader) readTables() (read bool, err error) {
	s := r.feeder.survey
	if r.feeder.decided || r.exits && !r.tables.Outweighs(uint64(s.count(func(it *item) bool { return it.Kind == arch.Exit }))) {
		return false, nil
	}
	err = r.tables.Finish(r.in)
	read = len(r.in.Rows)+len(r.in.Runs) > 0
	if i := slices.IndexFunc(s, func(it item) bool { return !it.isGap() }); i >= 0 && read {
		r.engine.Warn(fmt.Sprintf("the trace lines from line %d on were left out, since the text also holds a table; save them in a file of their own", s[i].line))
	}
	return read, err
}

// readLines reads each line, after joining those that quoted-printable mail
// broke with a "=".
func (r *reader) readLines() error {
	lines := r.lines
	var start []byte
	for line, ok := lines.next(); ok; line, ok = lines.next() {
		if len(start) > 0 {
			if hasEvent(start) && hasEvent(line) {
				r.readLine(start)
			} else if text, depth := unquote(line); depth > 0 && line[0] == '>' && start[0] == '>' {
				line = append(start, text...)
			} else {
				line = append(start, line...)
			}
			start = start[:0]
		}
		r.line++
		if text := trimRight(line); hasSuffix(text, '=') && !bytes.HasSuffix(text, []byte("===")) && !bytes.HasPrefix(text, []byte("== ")) && len(text) < maxWrapped {
			start = append(start, text[:len(text)-1]...)
		} else {
			r.readLine(line)
		}
	}
	r.readLine(start)
	if errors.Is(lines.err, io.EOF) {
		return nil
	}
	return lines.err
}

func hasEvent(line []byte) bool {
	_, _, _, ok := findEvent(line)
	return ok
}

// hole is what a crash leaves in a file. A serial console leaves single zeros.
var hole = make([]byte, 16)

func (r *reader) readLine(line []byte) {
	odd := r.lines.odd && hasOddByte(line)
	if odd && bytes.Contains(line, hole) {
		r.engine.Warn("the text has a run of zero bytes, as after a crash; the exits that span it are left out")
		r.release()
		r.feeder.gap(false, 0)
		return
	}
	text, depth := unquote(tidy(line, odd))
	before, name, body, ok := findEvent(text)
	if !ok || text[0] == '@' { // A map of bpftrace's may be named after an event.
		r.readOther(text)
		return
	}
	r.release()
	if !r.exits {
		r.in.Saw(string(name), 1)
	}
	if shapes := shapes[string(name)]; shapes != nil {
		r.readEvent(shapes, before, body, depth)
	} else if r.exits && string(name) == arch.Sleep.Name {
		r.readSleep(before, body)
	}
	r.other = r.other[:0]
}
