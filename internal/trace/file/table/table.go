// Package table reads the tables of perf kvm stat, the counts of other tools and the
// figures of benchmarks, as people paste them.
package table

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch"
)

const (
	// maxRows limits the rows of all the tables in one text.
	maxRows    = 1 << 18
	maxHeading = 256
	// examined is how many lines are matched against every pattern. After them a
	// cheap test comes first.
	examined = 1 << 12
	perfTool = "perf kvm stat"
)

// Parser gathers tables from lines of text. The zero value is ready to use.
type Parser struct {
	tables []*table
	// open is the table of perf's that rows are being added to.
	open *table
	// next holds what the lines before a heading say about its table.
	next table
	// unknown names the next row that perf calls UNKNOWN.
	unknown string
	// last is the line before, which the next may go on with, and lastRow says
	// that it gave the open table's last row.
	last    string
	lastRow bool
	// prose says that other text has come since the last part of a table.
	prose bool
	rows  int
	lost  uint64
	// sideBySide says that the rows have a column for each side of a comparison.
	sideBySide bool
	separated  bool
	// others are the outputs that were recognised and may not be usable.
	others []sighting
	counting
	tracing
	windows
	benchmarks benchmarks
}

// A sighting is the first line of an output, what that holds, and what to do if it is all.
type sighting struct {
	line          int
	holds, advice string
}

func (p *Parser) sight(s sighting) {
	const most = 16
	if len(p.others) < most && !slices.ContainsFunc(p.others, func(other sighting) bool { return other.holds == s.holds }) {
		p.others = append(p.others, s)
	}
}

type table struct {
	line    int
	tool    string
	heading string
	layout  layout
	// event is the kind of row, if the heading or a command line says.
	event string
	// clock is the time of day above one of the screens of "perf kvm stat live".
	clock time.Time
	// started says that the command line is above the table, and apart that other text is.
	started, apart bool
	vm, vcpu       int
	oneVCPU        bool
	entries        []entry
	names          map[string]bool
	// total and listed are the tool's own counts of the exits and of the rows, and
	// window is the nanoseconds that it ran. Each is 0 if the paste lacks it.
	total, listed uint64
	window        float64
	// ends are the seconds at which the lines of a log were printed.
	ends []float64
	// caveat says why something in it was not read.
	caveat string
	// cut says that something shows that rows are missing, such as a line of dots.
	cut bool
	// codes are the sets that a number in place of a name may belong to.
	codes []arch.Set
}

var (
	headingStart = lazily(`(?i)\bSamples\s+(?:Samples?%|Time)|^(?:VM-EXIT|HCALL-EVENT|Event\s+name|.*\bAccess)\s+Samples\b`)
	headingWords = lazily(`(?i)^(?:\s*(?:Min|Max|Avg|Mean|Time%?|Samples?%|\(ns\)))+$`)
	totalLine    = lazily(`(?i)\bTotal\s+Samples:\s*(\d{1,3}(?:,\d{3})+\b|\d+)`)
	lostLine     = lazily(`(?i)^Lost\s+events:\s*(\d+)`)
	titleLine    = lazily(`(?i)^Analyze\s+events\s+for\s+(?:pid\(s\)\s+(\d+),\s)?.*?(?:VCPU\s+(\d+))?:`)
	entriesLine  = lazily(`(?i)^KVM\s+event\s+statistics\s+\((\d+)\s+entries`)
	clockLine    = lazily(`^\d\d:\d\d:\d\d[.,]\d{6}$`)
	unknownLine  = lazily(`^unknown kvm exit code:(\d+) on (\w+)`)
	commandLine  = lazily(`(?:--event[= ](vmexit|hcall|mmio|ioport|msr)\b)|\bperf\s+kvm\b.*\bstat\s+live\s*$|\bperf\s+kvm\b.*\bstat\s+live\s+-`)
	eventFlag    = lazily(`--event[= ](\w+)`)
	// onlyFigures matches the end of a row that was wrapped.
	onlyFigures = lazily(`(?i)^(?:[\d\s.,%()+-]|us)+$`)
)

// Line reads one line, without its mail quoting.
func (p *Parser) Line(number int, text []byte) {
	if p.rows > maxRows || number > examined && p.tables == nil && p.benchmarks.suite == "" && p.benchmarks.series == nil && !mayMatter(text) {
		return
	}
	if p.byTool == nil {
		p.byTool, p.maps, p.lengths = map[string]*table{}, map[string]bpfMap{}, map[string]float64{}
	}
	line := string(text)
	if !strings.HasSuffix(line, ".sum=20") {
		line = strings.TrimSuffix(line, "=20") // A quoted-printable space.
	}
	p.readCommand(line)
	if p.readSides(number, line) {
		return
	}
	raw := line
	line = strings.TrimSpace(markup.Replace(line))
	if strings.HasPrefix(raw, "|") {
		raw = line
	}
	if p.readCount(number, raw) {
		p.last, p.lastRow = "", false
		return
	}
	if p.open == nil || p.prose {
		p.benchmarks.read(number, line)
	}
	if p.benchmarks.last != "" {
		p.rows++
	}
	if p.readFrame(number, line) {
		p.last, p.lastRow, p.prose = "", false, false
		return
	}
	wrapped := p.last != "" && len(p.last) < maxHeading && onlyFigures().MatchString(line)
	if wrapped {
		line = p.last + " " + line
	}
	p.last = line
	e, ok := split(line)
	switch {
	case ok && wrapped && p.lastRow:
		last := &p.open.entries[len(p.open.entries)-1]
		last.cells, last.shape, last.ended = e.cells, e.shape, e.ended
	case ok && p.isRow(&e):
		p.addRow(number, e)
		p.lastRow, p.prose = true, false
	default:
		p.lastRow, p.prose = false, p.prose || hasLetter().MatchString(line)
	}
}

// readSides keeps the outputs of two sides apart. It reports whether line is a row
// that holds both, which only a comparison can read.
func (p *Parser) readSides(number int, line string) bool {
	if _, cells, ok := RowOf(line); p.sideBySide && ok {
		if cells != nil {
			p.sight(sighting{number, "a table with a column for each side", `give it to "kvmbench compare FILE"`})
		}
		return true
	}
	_, p.sideBySide = ColumnsOf(line)
	if _, labelled := LabelOf(line); labelled {
		maps.DeleteFunc(p.byTool, func(tool string, _ *table) bool { return tool != kvmexit })
	}
	return false
}

// Cut notes a line that stands for lines left out.
func (p *Parser) Cut() {
	if p.open != nil && !p.prose {
		p.open.cut = true
	}
	if p.counted != nil {
		p.counted.cut = true
	}
	p.last, p.lastRow = "", false
}

func mayMatter(text []byte) bool {
	return len(text) == len("15:04:05.000000") || bytes.IndexByte(text, '%') >= 0 || bytes.IndexByte(text, '@') >= 0 ||
		bytes.Contains(text, []byte("event")) || bytes.Contains(text, []byte("exit")) || bytes.Contains(text, []byte("EXIT")) ||
		bytes.Contains(text, []byte("kvm")) || bytes.Contains(text, []byte("Test")) || bytes.HasPrefix(text, []byte("enabling apic")) || bytes.HasPrefix(text, []byte("Timer Freq"))
}

// isRow tells a row from prose with numbers in it.
func (p *Parser) isRow(e *entry) bool {
	_, known := kindOf(e.name)
	switch {
	case strings.HasPrefix(e.shape, "n%%u") || strings.HasPrefix(e.shape, "n%n%"):
		return true
	case p.open != nil && e.shape == p.open.layout.shape:
		return known || len(e.shape) > 2 || !p.prose && e.name == strings.ToUpper(e.name)
	case p.open != nil && !p.prose:
		return len(e.shape) > 2 || len(e.shape) == 2 && known
	}
	return known && (strings.HasPrefix(e.shape, "n%%") || strings.HasPrefix(e.shape, "n%n"))
}

// addRow adds a row to the open table, or starts one with no heading if the row
// cannot be of that table.
func (p *Parser) addRow(number int, e entry) {
	if e.name == "UNKNOWN" && p.unknown != "" {
		e.name = p.unknown
	}
	if t := p.open; t == nil {
		p.start(number, "")
	} else if t.names[e.name] && e.name != "UNKNOWN" || p.prose && len(t.entries) > 0 && !t.admits(&e) {
		p.start(number, "")
		p.open.layout = t.layout
	}
	e.line, p.unknown = number, ""
	p.open.add(e)
	p.rows++
}

func (t *table) add(e entry) {
	if t.names == nil {
		t.names = map[string]bool{}
	}
	t.entries, t.names[e.who+e.name] = append(t.entries, e), true
}

func (p *Parser) start(number int, heading string) {
	t := p.next
	t.line, t.tool, t.window, t.apart, p.next = number, perfTool, p.stated(perfTool), t.apart || p.prose, table{}
	t.setHeading(heading)
	p.open, p.tables = &t, append(p.tables, &t)
	p.rows++
}

func (t *table) setHeading(heading string) {
	t.heading = strings.Join(strings.Fields(strings.ToLower(heading)), " ")
	t.layout = layoutOf(t.heading)
}

// readFrame reads the lines around a table's rows, and reports whether line is one.
func (p *Parser) readFrame(number int, line string) bool {
	var match []string
	is := func(wanted pattern) bool {
		match = wanted().FindStringSubmatch(line)
		return match != nil
	}
	count := func(i int) uint64 {
		n, _ := strconv.ParseUint(strings.ReplaceAll(match[i], ",", ""), 10, 48)
		return n
	}
	switch t := p.open; {
	case is(totalLine) && t != nil:
		t.total, p.open = count(1), nil
	case is(lostLine):
		p.lost = max(p.lost, count(1))
	case is(clockLine):
		p.next.clock, _ = time.Parse(time.TimeOnly, line)
		p.next.apart, p.open = p.prose, nil
	case is(titleLine):
		p.next.vm, p.next.vcpu, p.next.oneVCPU, p.open = int(count(1)), int(count(2)), match[2] != "", nil
	case is(entriesLine):
		p.next.listed, p.open = count(1), nil
	case is(unknownLine):
		p.unknown = map[string]arch.Set{"VMX": arch.VMX, "SVM": arch.SVM}[match[2]].Name(count(1))
	case is(commandLine):
		p.next.started = true
		if is(eventFlag) && slices.ContainsFunc(headings, func(h heading) bool { return h.event == match[1] }) {
			p.next.event = match[1]
		}
	case is(headingStart):
		p.start(number, line)
	case t != nil && len(t.entries) == 0 && len(t.heading) < maxHeading && is(headingWords):
		t.setHeading(t.heading + " " + line)
	default:
		return false
	}
	return true
}

// pattern is a regular expression that is compiled when first used. Compiling all of this
// package's would take a third of the time in which kvmbench, and so each small VMM, starts.
type pattern func() *regexp.Regexp

func lazily(expression string) pattern {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
