package table

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/result"
)

const kvmStatLog = "kvm_stat's log"

var (
	logTitle = regexp.MustCompile(`^[a-z]\w*(?:\(\w*\)?)?$`)
	logRow   = regexp.MustCompile(`^(?:(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d))?((?:[\s,;]*-?\d{1,18}\b)+)[\s,;]*$`)
)

func logFields(line string) []string {
	return strings.FieldsFunc(line, func(r rune) bool { return r <= ' ' || r == ',' || r == ';' })
}

// readLog reports whether line is the heading or a row of "kvm_stat -l" or -c, which
// have a column for each counter and a line for each interval.
func (p *Parser) readLog(at int, line string) bool {
	line = strings.ReplaceAll(line, `"`, "")
	match := logRow.FindStringSubmatch(line)
	if match == nil {
		titles := slices.DeleteFunc(logFields(line), func(title string) bool { return title == "timestamp" })
		known := slices.ContainsFunc(titles, func(title string) bool { return arch.IsStatistic(strings.Split(title, "(")[0]) })
		if !known || slices.ContainsFunc(titles, func(title string) bool { return !logTitle.MatchString(title) }) {
			return false
		}
		if !slices.Equal(titles, p.columns) {
			p.columns, p.byTool[kvmStatLog] = titles, nil
		}
		return len(titles) > 1
	}
	values, t := logFields(match[3]), p.byTool[kvmStatLog]
	ended, unstamped := time.Parse(time.DateTime, match[1]+" "+match[2])
	if len(values) != len(p.columns) || unstamped != nil && len(values) < 2 {
		if p.columns != nil && unstamped == nil {
			p.sight(sighting{at, "a line of kvm_stat's log that does not fit its heading", "attach the log as a file, so that nothing wraps or cuts its lines"})
		}
		return false
	}
	if t == nil {
		t = &table{line: at, tool: kvmStatLog, event: result.Counter, window: p.stated(kvmStatLog), cut: true}
		for _, title := range p.columns {
			t.add(entry{line: at, name: title, cells: []float64{0}, shape: bare})
		}
		p.byTool[kvmStatLog], p.tables = t, append(p.tables, t)
	}
	end := float64(len(t.ends)) // The first version had no stamps, and a fixed second.
	if unstamped == nil {
		end = float64(ended.Unix())
	} else {
		t.window = 1e9
	}
	t.ends = append(t.ends, end)
	for i, value := range values {
		if e := &t.entries[i]; value[0] != '-' {
			e.cells[0] += digitsOf(value)
		}
	}
	p.rows++
	return true
}

// closeLog works out a log's window, where so far it holds the delay that was stated.
func (t *table) closeLog() {
	step, last := t.window/1e9, len(t.ends)-1
	if last > 0 && step == 0 {
		// Stamps are whole seconds, and -z leaves gaps between them.
		step = (t.ends[last] - t.ends[0]) / float64(last)
		for i := range last {
			if gap := t.ends[i+1] - t.ends[i]; gap >= 1 && gap < step-1 {
				step = gap
			}
		}
	}
	t.window = spanned(t.ends, step)
	seen := map[string]int{}
	for _, e := range t.entries {
		seen[e.name]++
	}
	// Titles that were cut short cannot be told apart, and a level's growth is not the level.
	t.entries = slices.DeleteFunc(t.entries, func(e entry) bool {
		return seen[e.name] > 1 || strings.Count(e.name, "(") > strings.Count(e.name, ")") || arch.IsLevel(e.name)
	})
}
