package table

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/arch/alias"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/result"
)

// Outweighs reports whether a table gives the reasons of more exits than that.
func (p *Parser) Outweighs(exits uint64) bool {
	p.separate()
	return slices.ContainsFunc(p.tables, func(t *table) bool {
		return t.named() && t.kind() != "" && t.event != result.Counter && t.samples() > exits
	})
}

// separate parts the exits from the counters in the tables of other tools, once.
func (p *Parser) separate() {
	if p.separated {
		return
	}
	var tables []*table
	// Beside a histogram, bpftrace prints the maps that held each thread's state.
	timed := slices.ContainsFunc(p.tables, (*table).isHistogram)
	for _, t := range p.tables {
		if timed && t.tool == bpftrace && !t.isHistogram() {
			continue
		}
		if t.tool == perfTool {
			tables = append(tables, t)
			continue
		}
		if t.ends != nil {
			t.closeLog()
		}
		exits, rest := t.separate()
		if exits.samples() > 0 || rest.samples() == 0 {
			tables = append(tables, exits)
		}
		if rest.samples() > 0 {
			tables = append(tables, rest)
		}
	}
	p.tables, p.separated = tables, true
}

func (t *table) isHistogram() bool {
	return slices.ContainsFunc(t.entries, func(e entry) bool { return e.buckets != nil })
}

// Discard warns of each table, for a text that is read as a trace. It reports
// whether there was one.
func (p *Parser) Discard(warn func(string)) bool {
	for _, t := range p.tables {
		warn(t.String() + " was left out, since the text also holds a trace; save it in a file of its own")
	}
	if p.benchmarks.runs(func(string) {}) != nil {
		warn("a benchmark's figures were left out, since the text also holds a trace; save them in a file of their own")
	}
	return len(p.tables) > 0
}

// Finish sets the input's rows to those of the tables. If it can use none, it
// tells the input what the text holds instead.
func (p *Parser) Finish(in *pair.Input) error {
	if p.rows > maxRows {
		return fmt.Errorf("the tables have more than %d rows\ngive kvmbench the recording itself", maxRows)
	}
	p.separate()
	var caveats []string
	note := func(caveat string) { caveats = append(caveats, caveat) }
	for _, t := range p.tables {
		if caveat := t.settle(); caveat != "" {
			note(caveat)
		}
	}
	tables := p.choose(note)
	in.Runs = p.benchmarks.runs(note)
	if len(in.Runs) > 1 && len(tables) > 0 {
		note(tables[0].String() + " was left out, since nothing says which of the benchmark's runs it is of; save it in a file of its own")
		tables = nil
	}
	if len(tables)+len(in.Runs) == 0 {
		in.Unusable.Holds, in.Unusable.Advice = p.refusal()
		return nil
	}
	machine, warn := cmp.Or(architecture(tables), arch.ByName(suiteArch[p.benchmarks.suite])), in.Engine.Warn
	in.Origin.Capture, in.Engine.Arch = "table", machine
	// Where the tables took different times, each row has its own rate.
	shared := !slices.ContainsFunc(tables, func(t *table) bool { return t.window != tables[0].window })
	for _, t := range tables {
		t.explain(machine, warn)
		in.Rows = append(in.Rows, t.rows(machine, shared)...)
		if shared {
			in.Window = uint64(t.window)
		}
	}
	in.Partial = partial(tables, warn)
	if p.lost > 0 {
		warn(fmt.Sprintf("perf reported losing events %d times, so the counts are too low", p.lost))
	}
	for _, caveat := range caveats {
		warn(caveat)
	}
	for _, s := range p.others {
		warn(fmt.Sprintf("line %d was left out: it starts %s", s.line, s.holds))
	}
	return nil
}

// refusal says what the text holds and what to do, or is empty if nothing was recognised.
func (p *Parser) refusal() (holds, advice string) {
	const asPrinted = "paste it as the tool printed it, with a guest running"
	switch i := slices.IndexFunc(p.tables, func(t *table) bool { return len(t.entries) > 0 }); {
	case i >= 0:
		return fmt.Sprintf("it holds %s, but nothing says what its rows are", p.tables[i]), sayKind
	case len(p.tables) > 0:
		return p.tables[0].String() + " has no rows that can be read", asPrinted
	case len(p.others) > 0:
		return "it holds " + p.others[0].holds, p.others[0].advice
	case p.titled != "":
		return "it holds the heading of " + p.titled + ", and no counts of KVM's", asPrinted
	}
	return "", ""
}

func (t *table) rows(machine *arch.Arch, sharesWindow bool) (rows []result.Row) {
	peaks := map[string]int{}
	for i := range t.entries {
		row := t.row(&t.entries[i])
		row.Idle = arch.IsIdle(row.Reason) || row.Reason == alias.PowerSleep
		if set, code, ok := access(t.event, row.Reason); ok {
			row.Label = set.Label(machine, code)
		}
		if t.window > 0 && !sharesWindow {
			row.Rate = new(float64(row.Time.Count) * 1e9 / t.window)
		}
		switch {
		case t.timesGuest(machine):
			row.GuestTime, row.Time, row.Lacks = row.Time.Sum, result.Distribution{Count: row.Time.Count}, "time"
		case t.event == result.Counter:
			row.Label = arch.CounterLabel(row.Reason)
		case t.tool == kvmStat && row.Reason == "UNKNOWN" && machine != nil && machine.Name == "arm64":
			row.Label = "with the interrupts"
		}
		if first, seen := peaks[row.Reason]; seen {
			rows[first].Time.Count = max(rows[first].Time.Count, row.Time.Count)
			continue
		}
		if t.event == result.Counter && arch.IsPeak(row.Reason) {
			peaks[row.Reason] = len(rows)
		}
		rows = append(rows, row)
	}
	return rows
}

func (t *table) timesGuest(machine *arch.Arch) bool {
	return t.tool == perfTool && t.event == result.VMExit && machine != nil && alias.PerfTimesGuest(machine.Name)
}

const recordInstead = `record the guest with "kvmbench record" or "perf kvm stat record"`

// explain warns of what a table cannot tell.
func (t *table) explain(machine *arch.Arch, warn func(string)) {
	first := &t.entries[0]
	if first.rate != nil {
		warn("kvm_stat's totals cover an unknown time, so the rates are those that it states for its last interval")
	}
	switch {
	case t.caveat != "":
		warn(t.caveat)
	case t.event == result.Counter:
	case first.buckets != nil:
		warn("a histogram gives each percentile only to within its bucket, and no exact total, mean, minimum or maximum")
	case !t.named():
		warn(t.String() + " gives the number of exits, but not their reasons or times; for those, " + recordInstead)
	case t.tool != perfTool && first.mean == nil:
		warn(t.String() + " gives counts and no times; for those, " + recordInstead)
	case t.window > 0 || t.tool != perfTool:
		warn(t.String() + " gives no percentiles; for those, give kvmbench a recording")
	default:
		warn("a table of perf kvm stat gives no percentiles, and no rates unless --window says how long it took; the perf.data gives both")
	}
	if t.tool != perfTool {
		return
	}
	if t.timesGuest(machine) {
		warn("on " + machine.Name + " perf times the guest's run before each exit, so the table gives no exit's time; the perf.data does")
	}
	if t.names[alias.PowerSleep] {
		warn(alias.PowerSleep + " holds a POWER guest's sleep, which a table does not tell from its other exits, so the whole row counts as idle")
	}
	if t.event != result.VMExit {
		warn("perf's " + t.event + " table times only a part of each exit")
	}
	for i := range t.entries {
		e := &t.entries[i]
		if t.row(e).Lacks == "time" && (len(e.shape) > len("n%%") || e.shape != t.layout.shape) {
			warn(fmt.Sprintf("the times in line %d are cut, or do not fit the heading, so only the counts of such rows were read", e.line))
			break
		}
	}
}

func (t *table) String() string { return fmt.Sprintf("the table of %s at line %d", t.tool, t.line) }

// named reports whether the table gives reasons, and not only a total.
func (t *table) named() bool { return len(t.entries) > 0 && t.entries[0].name != result.UnknownReason }

// choose returns the tables to use: of each kind the first, and with the first
// screen of "perf kvm stat live" the rest of its session, since their counts restart.
// It warns of each other table that says something else.
func (p *Parser) choose(warn func(string)) (used []*table) {
	var kinds []string
	byKind := map[string][]*table{}
	for _, t := range p.tables {
		switch {
		case len(t.entries) == 0:
			warn(t.String() + " was left out, as it has no rows that can be read")
		case t.event == "":
			warn(t.String() + " was left out, as nothing says what its rows are; " + sayKind)
		default:
			if byKind[t.event] == nil {
				kinds = append(kinds, t.event)
			}
			byKind[t.event] = append(byKind[t.event], t)
		}
	}
	for _, kind := range kinds {
		tables := distinct(byKind[kind])
		first := max(0, slices.IndexFunc(tables, (*table).named))
		end := first + session(tables[first:])
		used = append(used, tables[first:end]...)
		for _, t := range slices.Concat(tables[:first], tables[end:]) {
			if t.clock.IsZero() || tables[first].clock.IsZero() {
				warn(fmt.Sprintf("only the first %s table, at line %d, was read, and not %s; %s", kind, tables[first].line, t, compareThem))
				continue
			}
			warn(fmt.Sprintf("the screens from %s on, at line %d, seem to be of another session of perf kvm stat live, so only the first session was read; %s",
				t.clock.Format(time.TimeOnly), t.line, compareThem))
			break
		}
	}
	return used
}

const sayKind = `put perf's flag, such as "--event=msr", on a line above it`

// distinct drops each table that only quotes another, whole or in part.
func distinct(tables []*table) (kept []*table) {
	const searched = 64
	for _, t := range tables {
		recent := kept[max(0, len(kept)-searched):]
		if slices.ContainsFunc(recent, t.quotes) {
			continue
		}
		if i := slices.IndexFunc(recent, func(earlier *table) bool { return earlier.quotes(t) }); i >= 0 {
			recent[i] = t
		} else {
			kept = append(kept, t)
		}
	}
	return kept
}

// quotes reports whether t's rows are all among other's, in the same order.
func (t *table) quotes(other *table) bool {
	if !t.clock.IsZero() && !t.clock.Equal(other.clock) {
		return false
	}
	rest := other.entries
	for _, e := range t.entries {
		i := slices.IndexFunc(rest, func(o entry) bool { return o.name == e.name && slices.Equal(o.cells, e.cells) })
		if i < 0 {
			return false
		}
		rest = rest[i+1:]
	}
	return true
}

// session returns how many of the tables are screens of the same run of "perf kvm
// stat live" as the first. Such screens come at a steady pace, by default one a second.
func session(tables []*table) int {
	const day = 24 * time.Hour
	step := func(i int) time.Duration { return (tables[i].clock.Sub(tables[i-1].clock) + day) % day }
	for i := 1; i < len(tables); i++ {
		t, before := tables[i], tables[i-1]
		pace := time.Second
		switch {
		case i > 1:
			pace = step(1)
		case len(tables) > 2 && (step(2)-step(1)).Abs() < time.Second/2 && !t.apart, step(1) <= 10*time.Second && !t.apart:
			pace = step(1)
		}
		if t.clock.IsZero() || before.clock.IsZero() || t.started || t.vm != before.vm || t.vcpu != before.vcpu || step(i) > pace*3/2 {
			return i
		}
	}
	return len(tables)
}
