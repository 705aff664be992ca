package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/result"
)

// causes returns the tables that say where a section's time went. Each title ends in of.
func (r *Report) causes(s *Section, of string) doc.Doc {
	event := cmp.Or(r.Options.Event, result.VMExit)
	tables := []*doc.Table{s.splitTable(event), s.takerTable(event), s.returnTable(event), s.haltTable(event)}
	var blocks doc.Doc
	for _, t := range tables {
		t.Title += of
		blocks = append(blocks, t.Cut(cmp.Or(r.Options.Top, 10), "(%d more; --top shows them)"))
	}
	return blocks
}

// splitTable divides the time of each row that is not idle, if the scheduler was traced.
func (s *Section) splitTable(event string) *doc.Table {
	t := figureTable("reason", "total", "on CPU", "kernel", "VMM", "preempted", "blocked")
	t.Title = "Where the time went"
	lines := s.Kind(event)
	slices.SortStableFunc(lines, func(a, b Line) int { return cmp.Compare(b.Total, a.Total) })
	for _, l := range lines {
		if s.Scheduled && !l.Idle {
			t.Add(l.Reason, s.briefTime(l.Total), s.briefTime(known(l.Total-l.Preempted-l.Blocked, !s.Split)),
				s.briefTime(l.Kernel), s.briefTime(l.VMM), s.briefTime(l.Preempted), s.briefTime(l.Blocked))
		}
	}
	return dropUnknown(t)
}

// cause is a portion of several rows' time.
type cause struct {
	result.Portion
	// idle is the part of Time that was in idle exits, and rows has the Count of each row.
	idle uint64
	rows []result.Portion
}

// gatherCauses adds up the portions of the rows of a kind, by falling time.
func (s *Section) gatherCauses(event string, of func(*Line) []result.Portion) []*cause {
	var causes []*cause
	index := map[result.Portion]*cause{}
	for _, l := range s.Kind(event) {
		for _, p := range of(&l) {
			key := result.Portion{Name: p.Name, Thread: p.Thread}
			if index[key] == nil {
				index[key] = &cause{Portion: key}
				causes = append(causes, index[key])
			}
			c := index[key]
			c.Count, c.Time, c.rows = c.Count+p.Count, c.Time+p.Time, append(c.rows, result.Portion{Name: l.Reason, Count: p.Count})
			if l.Idle {
				c.idle += p.Time
			}
		}
	}
	slices.SortStableFunc(causes, func(a, b *cause) int {
		return cmp.Or(cmp.Compare(b.Time-b.idle, a.Time-a.idle), cmp.Compare(b.idle, a.idle))
	})
	return causes
}

func (s *Section) takerTable(event string) *doc.Table {
	t := figureTable("task", "thread", "times", "in non-idle exits", "in halts")
	t.Title = "Tasks that took the CPU"
	for _, c := range s.gatherCauses(event, func(l *Line) []result.Portion { return l.PreemptedBy }) {
		t.Add(c.Name, id(c.Thread, 1), plain.Count(c.Count), s.briefTime(float64(c.Time-c.idle)), s.briefTime(known(float64(c.idle), c.idle > 0)))
	}
	return dropUnknown(t)
}

func (s *Section) returnTable(event string) *doc.Table {
	t := doc.NewTable("lrrrl", "reason", "returns", "in the VMM", "mean", "after the exits")
	t.Title = "Returns to the VMM"
	for _, c := range s.gatherCauses(event, func(l *Line) []result.Portion { return l.Returns }) {
		slices.SortStableFunc(c.rows, func(a, b result.Portion) int { return cmp.Compare(b.Count, a.Count) })
		const most = 3
		var exits []string
		for _, row := range c.rows[:min(most, len(c.rows))] {
			exits = append(exits, row.Name)
		}
		if len(c.rows) > most {
			exits = append(exits, "others")
		}
		t.Add(c.Name, plain.Count(c.Count), s.briefTime(float64(c.Time)), s.briefTime(float64(c.Time)/float64(c.Count)), strings.Join(exits, ", "))
	}
	return t
}

// haltTable tells the handling of idle exits from their sleep, where the trace does.
func (s *Section) haltTable(event string) *doc.Table {
	t := figureTable("reason", "total", "asleep", "preempted", "handling", "handling of one")
	t.Title = "Halts"
	for _, l := range s.Kind(event) {
		if plain.Finite(l.Slept) {
			handling := l.Total - l.Slept - float64(l.Row.Preempted)
			t.Add(strings.TrimSpace(l.Reason+" "+l.Label), s.briefTime(l.Total), s.briefTime(l.Slept), s.briefTime(l.Preempted),
				s.briefTime(handling), s.briefTime(handling/float64(l.Time.Count)))
		}
	}
	return dropUnknown(t)
}
