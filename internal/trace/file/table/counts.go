package table

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/result"
)

const (
	kvmStat  = "kvm_stat"
	debugfs  = "debugfs"
	domstats = "virsh domstats"
	perfStat = "perf stat"
	kvmexit  = "bcc's kvmexit"
	bpftrace = "bpftrace"

	exitEvent = `(?:kvm_exit|kvm_guest_exit|kvm_s390_sie_exit)`
	grouped   = `(?P<count>\d{1,3}(?:[,.' ]\d{3}){1,4}|\d{1,18})`
	number    = `-?(?:\d{1,3}(?:,\d{3}){1,5}|\d{1,28})`
)

// A counter is a tool that prints a name and a number on each line.
type counter struct {
	tool string
	// title starts a new output. The groups of row are the counter's name or the exit's
	// reason, the count, and where the tool has them its rate, the mean time, the VM, the
	// vCPU, and who, which tells apart the rows of one name.
	title, row pattern
	// plain says that a row could be any text, unless its name is known or it follows the title or a row.
	plain bool
}

var counters = []counter{
	{tool: kvmexit, title: lazily(`(?i)\bKVM_EXIT_REASON\s+(?:COUNT|STAT)`), plain: true,
		row: lazily(`^(?:\^C)?\s*(?P<who>(?:(?P<vm>\d+)\s+)?\d+\s+)?(?:b?'.*'\s+|.*/KVM\s+|qemu\S*\s+)?(?:EC_)?(?P<reason>[A-Z][A-Z_/]\w+)\s+(?P<count>` + number + `)(?:\s+(?P<mean>[\d.]+))?$`)},
	{tool: kvmStat, title: lazily(`(?i)^kvm\s+statistics|^Event\s+Total\b`), plain: true,
		row: lazily(`(?i)^(?P<name>[a-z]\w*(?:\(.+\)|\s))\s*(?P<count>` + number + `)(?:\s+-?\d+[.,]\d%?)?(?:\s+(?P<rate>` + number + `))?(?:\s+<.*)?$`)},
	{tool: domstats, title: lazily(`(?i)\bvirsh\b.*\bdomstats\b`),
		row: lazily(`(?i)^(?:vm|(?P<who>vcpu\.(?P<vcpu>\d+)))\.(?P<name>\w+)\.(?:sum|cur|max)\s*=\s*(?P<count>\d{1,19}|yes|no)$`)},
	{tool: debugfs, title: lazily(`/debug/kvm\b[^:]*\D$|\bgrep\b.* \. `), plain: true,
		row: lazily(`^(?P<who>(?:\S*?/)??(?:(?P<vm>\d+)-\d+/)?)(?P<name>[a-z]\w*)\s*[:=\s]\s*(?P<count>\d{1,19})$`)},
	{tool: perfStat, title: lazily(`(?i)^Performance\s+counter\s+stats`),
		row: lazily(`(?i)^(?:(?P<who>\d+\.\d{9}(?:[\s,;]+CPU\d+)?|CPU\d+|.*-\d+)[\s,;]+)?` + grouped + `[\s,;]+kvm\w*:(?P<name>\w+)(?:[\s,;]|$)`)},
}

// counting is the state of reading such tools' output.
type counting struct {
	// byTool has the table that each tool's rows are being added to.
	byTool map[string]*table
	// within is the tool whose title or row the last line was, and counted the table that it added to.
	within  string
	counted *table
	// domain is the VM that virsh last named, and file the statistic that is about to be printed.
	domain, file string
	// titled is the first tool whose title has come.
	titled string
	// timed says that kvmexit's heading has a column of mean times.
	timed bool
	// columns names those of kvm_stat's log.
	columns []string
}

var (
	elapsedLine = lazily(`(?i)^(\d+)[.,](\d+)(?:\s+\+-\s+[\d.,]+)?\s+seconds\s+time\s+elapsed`)
	domainLine  = lazily(`(?i)^Domain:\s*(.+)`)
	// fileLine is how head, tail, cat and a shell's loop name a file whose number is on the next line.
	fileLine = lazily(`^(?:==> |.*\bcat )?(\S+?)(?: <==|:)?$`)
	// notStatistic matches the settings and histograms that lie among KVM's statistics.
	notStatistic = lazily(`(?:^|/)(?:vcpu\d+|parameters)/|_hist$|^total$`)
	stamp        = lazily(`^\d+\.\d{9}`)
)

// readCount reports whether line is a title or a row of one of the counters.
func (p *Parser) readCount(at int, line string) bool {
	if line == "" {
		return false
	}
	within, file := p.within, p.file
	p.within, p.file, p.counted = "", "", nil
	if match := fileLine().FindStringSubmatch(line); match != nil && hasLetter().MatchString(line) {
		p.within, p.file = within, match[1]
	} else if file != "" && wholeCell().MatchString(line) {
		line = file + ":" + line
	}
	if match := elapsedLine().FindStringSubmatch(line); match != nil && p.byTool[perfStat] != nil {
		seconds, _ := strconv.ParseFloat(match[1]+"."+match[2], 64)
		p.byTool[perfStat].window, p.byTool[perfStat] = min(seconds, 1e9)*1e9, nil
		return true
	}
	if match := domainLine().FindStringSubmatch(line); match != nil {
		p.domain = match[1]
	}
	for i := range counters {
		c := &counters[i]
		if e, ok := p.match(c, line, within); ok {
			e.line, p.within = at, c.tool
			if !notStatistic().MatchString(e.who + e.name) {
				p.count(c.tool, c.tool, e)
			}
			return true
		}
		if c.title().MatchString(line) {
			p.within = c.tool
			if c.tool != debugfs { // Its files may be printed one command at a time.
				p.byTool[c.tool] = nil
			}
			p.timed = c.tool == kvmexit && strings.Contains(line, "_TIME")
			p.titled = cmp.Or(p.titled, c.tool)
		}
	}
	return p.readLog(at, line) || p.readMap(at, line)
}

// match reads a line as one of c's rows.
func (p *Parser) match(c *counter, line, within string) (e entry, ok bool) {
	match := c.row().FindStringSubmatch(line)
	if match == nil {
		return e, false
	}
	part := func(name string) string {
		if i := c.row().SubexpIndex(name); i >= 0 {
			return strings.TrimSpace(match[i])
		}
		return ""
	}
	name, filter, filtered := strings.Cut(part("name"), "(")
	known := arch.IsStatistic(name) || strings.EqualFold(name, "kvm_exit") || strings.HasPrefix(part("reason"), "EXIT_REASON_")
	if _, titled := p.byTool[kvmexit]; c.plain && !known && within != c.tool && (c.tool != kvmexit || !titled || within != "") {
		return e, false
	}
	e = entry{name: strings.ToLower(name), who: part("who"), digits: part("count"), cells: []float64{digitsOf(part("count"))}, shape: bare}
	if filtered {
		e.name += "(" + filter
	}
	if reason := part("reason"); reason != "" {
		e.name = allExits + "(" + reason + ")"
	}
	e.vm, _ = strconv.Atoi(part("vm")) // What is not there is 0.
	if vcpu, err := strconv.Atoi(part("vcpu")); err == nil {
		e.vcpu = &vcpu
	}
	if part("rate") != "" {
		e.rate = new(digitsOf(part("rate")))
	}
	if mean, err := strconv.ParseFloat(part("mean"), 64); err == nil && p.timed {
		e.mean = &mean
	}
	if strings.EqualFold(e.digits, "yes") {
		e.cells[0] = 1
	}
	if c.tool == domstats {
		e.who = p.domain + " " + e.who
	}
	return e, true
}

// count adds an entry to the table that is open under key. One that the table has
// already starts the next.
func (p *Parser) count(tool, key string, e entry) {
	t := p.byTool[key]
	if t == nil || t.names[e.who+e.name] && !strings.Contains(e.name, "(N/A)") {
		t = &table{line: e.line, tool: tool, event: result.Counter, window: p.stated(tool)}
		p.byTool[key], p.tables = t, append(p.tables, t)
	}
	t.add(e)
	p.counted = t
	p.rows++
}

// allExits stands for the exit tracepoint of any architecture. kvm_stat puts a reason in parentheses after it.
const allExits = "kvm_exit"

var exitCounter = lazily(`^` + exitEvent + `(?:\((.+)\))?$`)

// separate divides a counter's table into one of exits and one of everything else.
func (t *table) separate() (exits, rest *table) {
	t.mend()
	of := func(event string) *table {
		return &table{line: t.line, tool: t.tool, event: event, window: t.window, cut: t.cut, codes: t.codes, caveat: t.caveat}
	}
	exits, rest = of(result.VMExit), of(result.Counter)
	var totals, statistics []entry
	for _, e := range t.entries {
		switch match := exitCounter().FindStringSubmatch(e.name); {
		case match != nil && match[1] != "":
			e.name = match[1]
			exits.add(e)
		case match != nil:
			totals = append(totals, e)
		case e.name == "exits":
			statistics = append(statistics, e)
		default:
			rest.add(e)
		}
	}
	if totals == nil {
		totals, statistics = statistics, nil
	}
	rest.entries = append(rest.entries, statistics...)
	reasons := exits.samples() > 0
	for _, e := range totals {
		exits.total += uint64(e.cells[0])
		if reasons {
			rest.add(e)
		} else {
			e.name = result.UnknownReason
			exits.add(e)
		}
	}
	// Without the line of all exits, nothing shows that kvm_stat's other lines are all there.
	exits.cut = exits.cut || t.tool == kvmStat
	return exits, rest
}

// mend applies what only a whole table shows.
func (t *table) mend() {
	rated := slices.ContainsFunc(t.entries, func(e entry) bool { return e.rate != nil })
	perVM := slices.ContainsFunc(t.entries, func(e entry) bool { return e.vm != 0 })
	var stamps []float64
	for i := range t.entries {
		e := &t.entries[i]
		const width = 10 // Of each number of "kvm_stat -1", which leaves no space between them.
		if n := len(e.digits) - width; rated && e.rate == nil && n > 0 && e.digits[n] != '0' && strings.HasSuffix(e.name, "_ns") {
			e.cells[0], e.rate = digitsOf(e.digits[:n]), new(digitsOf(e.digits[n:]))
		} else if rated {
			e.rate = cmp.Or(e.rate, new(0.0)) // Older versions leave a rate of zero blank.
		}
		if at, err := strconv.ParseFloat(stamp().FindString(e.who), 64); err == nil && t.tool == perfStat {
			stamps = append(stamps, at)
		}
	}
	t.entries = slices.DeleteFunc(t.entries, func(e entry) bool {
		// A negative total tells nothing, and the top of debugfs repeats the sum of the VMs.
		return strings.HasPrefix(e.digits, "-") || e.cells[0] > math.MaxInt64 || t.tool == debugfs && perVM && e.vm == 0
	})
	if stamps = slices.Compact(stamps); len(stamps) == 1 {
		t.window = 0 // One interval of many.
	} else if len(stamps) > 1 {
		t.window = spanned(stamps, stamps[1]-stamps[0])
	}
}

// spanned returns the nanoseconds that intervals cover, given the seconds at which each ended.
func spanned(ends []float64, first float64) float64 {
	return max(0, ends[len(ends)-1]-ends[0]+first) * 1e9
}

const kvmStatLog = "kvm_stat's log"

var (
	logTitle = lazily(`^[a-z]\w*(?:\(\w*\)?)?$`)
	logRow   = lazily(`^(?:(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d))?((?:[\s,;]*-?\d{1,18}\b)+)[\s,;]*$`)
)

func logFields(line string) []string {
	return strings.FieldsFunc(line, func(r rune) bool { return r <= ' ' || r == ',' || r == ';' })
}

// readLog reports whether line is the heading or a row of "kvm_stat -l" or -c, which
// have a column for each counter and a line for each interval.
func (p *Parser) readLog(at int, line string) bool {
	line = strings.ReplaceAll(line, `"`, "")
	match := logRow().FindStringSubmatch(line)
	if match == nil {
		titles := slices.DeleteFunc(logFields(line), func(title string) bool { return title == "timestamp" })
		known := slices.ContainsFunc(titles, func(title string) bool { return arch.IsStatistic(strings.Split(title, "(")[0]) })
		if !known || slices.ContainsFunc(titles, func(title string) bool { return !logTitle().MatchString(title) }) {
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
