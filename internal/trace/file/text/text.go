// Package text reads traces as ftrace, perf script and trace-cmd print them, and
// as they arrive in a mail or a bug report. The text may hold tables instead,
// which package table reads.
package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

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

var (
	// stampedEvent finds the name of an event of any kind after its time stamp.
	stampedEvent = regexp.MustCompile(`\d\.\d{6}(?:\d{3})?:\s+(?:\d+\s+)?([\w:-]*\w):(?:\s|$)`)
	// lossMarker matches what ftrace, trace-cmd and perf print where events are missing.
	lossMarker = regexp.MustCompile(`CPU:\s*\d+\s+\[(?:LOST\s+)?(\d+)?\s*EVENTS(?:\s+DROPPED)?\]|PERF_RECORD_LOST\s+lost\s+(\d+)`)
	// perfComplaint matches the losses that perf reports apart from the events.
	perfComplaint = regexp.MustCompile(`Processed \d+ \w+ and lost [\d.]+(?:%| chunks)|\d+ out of order events recorded`)
	bufferCounts  = regexp.MustCompile(`entries-written:\s*(\d+)/(\d+)`)
	// ellipsis matches a line that stands for lines left out.
	ellipsis = regexp.MustCompile(`^(?i)[\[<(\s-]*(?:\.{2,}|…|\. \. \.|snip(?:ped)?)[\]>).\s-]*$|` +
		`^[\[<(.…-].*\b(?:snip(?:ped)?|omitted|elided|skipped|trimmed|truncated|removed|cut|more)\b.*[\]>).…-]$|^\[(?:\.{2,}|…).*\]$|^(?:\.{3}|…).*(?:\.{3}|…)$|^--$`)
	// sentence matches prose or a command, and not the end of an event that was wrapped.
	sentence = regexp.MustCompile(`^\W*[A-Z][a-z]*,? [a-z]|[a-z]:$|^[(\[<$#=-].*[a-z]{3} |[^\x00-\x7f]{4}`)
)

// lookedAt is how many lines are searched for the names of other events.
const lookedAt = 100_000

// readOther reads a line that names no KVM event. A trace can be mostly such
// lines, so cheap tests guard the patterns.
func (r *reader) readOther(text []byte) {
	r.other = r.other[:0]
	if len(text) > maxWrapped && !r.feeder.decided && !r.exits { // kvm_stat's log has hundreds of columns.
		r.tables.Line(r.line, text)
	}
	if len(text) > maxWrapped || r.extend(text) || len(text) == 0 {
		return
	}
	if r.exits {
		r.readSched(text)
	}
	const short = 64
	switch {
	case bytes.Contains(text, []byte("EVENTS")) || bytes.Contains(text, []byte("_LOST")):
		if match := lossMarker.FindSubmatch(text); match != nil {
			lost, _ := decimal(append(match[1][:len(match[1]):len(match[1])], match[2]...))
			r.release()
			r.feeder.gap(true, lost)
		}
	case text[0] == '#':
		r.readHeader(text)
	case len(text) < short && !isWord(text[len(text)-1]) || bytes.HasSuffix(text, []byte("snip")):
		if ellipsis.Match(text) {
			r.release()
			r.feeder.add(&item{cut: true})
			r.tables.Cut()
			return
		}
	}
	if bytes.Contains(text, []byte(" and lost ")) || bytes.Contains(text, []byte(" of order ")) {
		if match := perfComplaint.Find(text); match != nil {
			r.engine.Warn("perf said " + strconv.Quote(string(match)) + ", and the text does not show where; give kvmbench the perf.data itself")
			if bytes.Contains(match, []byte("lost")) {
				r.engine.AddGap()
			}
		}
	}
	if r.table == 0 && bytes.Contains(text, []byte("Time%")) {
		r.table = r.line
	}
	if !r.feeder.decided {
		r.survey(text)
	}
	r.other = append(r.other, text...)
}

// survey looks for tables, prose and other events in the first part of a text.
func (r *reader) survey(text []byte) {
	var event [][]byte
	if r.line <= lookedAt {
		event = stampedEvent.FindSubmatch(text)
		r.prose = r.prose || event == nil && len(r.feeder.survey) > 0 && sentence.Match(text)
	}
	if event != nil {
		r.in.Saw(string(event[1]), 1)
		return
	}
	r.tables.Line(r.line, text)
	r.result = r.result || bytes.Contains(text, []byte(`"kvmbench-result"`))
}

// readHeader reads a comment of ftrace's or of "perf script --header".
func (r *reader) readHeader(text []byte) {
	if match := bufferCounts.FindSubmatch(text); match != nil {
		kept, _ := decimal(match[1])
		if written, _ := decimal(match[2]); written > kept {
			r.feeder.gap(true, written-kept)
		}
	}
	if bytes.Contains(text, []byte("buffer started")) {
		r.release()
		r.feeder.gap(false, 0)
	}
	key, value, _ := bytes.Cut(text[1:], []byte(" : "))
	switch value := string(trimLeft(value)); string(trimLeft(key)) {
	case "hostname":
		r.in.Origin.Host = value
	case "os release":
		r.in.Origin.Kernel = value
	case "cpudesc":
		r.in.Origin.CPU = value
	}
}
