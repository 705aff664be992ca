package text

import (
	"bytes"
	"regexp"
	"strconv"
)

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
