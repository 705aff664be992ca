package table

import (
	"cmp"
	"fmt"
	"slices"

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
