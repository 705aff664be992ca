package table

import (
	"fmt"
	"slices"
	"time"

	"github.com/kvmbench/kvmbench/result"
)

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
