package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/chart"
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

const (
	allExits = "all exits"
	// A rate over time needs leastExits to have a shape. A file may claim more than mostSteps.
	leastExits, mostSteps = 100, 64
)

// series is the exits a second of one reason in each step of a recording.
type series struct {
	reason string
	rates  []float64
	exits  uint64
}

// overTime returns all exits' series, and then each reason's by its falling peak.
// Only a section of one recording has any.
func (s *Section) overTime() (all []*series, steps result.Steps) {
	if len(s.Workload.Boots) != 1 || s.Window == 0 {
		return nil, steps
	}
	steps = s.Workload.Boots[0].Steps
	if steps.Length == 0 || steps.End <= steps.Start || (steps.End-steps.Start)/steps.Length > mostSteps {
		return nil, steps
	}
	// A last step of under half the length joins the one before, since its rate would be noise.
	n := max(1, int(math.Round(float64(steps.End-steps.Start)/float64(steps.Length))))
	lengths := slices.Repeat([]float64{float64(steps.Length)}, n)
	lengths[n-1] = float64(steps.End - steps.Start - uint64(n-1)*steps.Length)
	all = []*series{{reason: allExits, rates: make([]float64, n)}}
	byReason := map[string]*series{}
	for _, row := range s.Workload.Boots[0].Rows {
		for i, count := range row.OverTime {
			if byReason[row.Reason] == nil {
				byReason[row.Reason] = &series{reason: row.Reason, rates: make([]float64, n)}
				all = append(all, byReason[row.Reason])
			}
			for _, into := range []*series{all[0], byReason[row.Reason]} {
				into.rates[min(i, n-1)] += float64(count) * 1e9 / lengths[min(i, n-1)]
				into.exits += count
			}
		}
	}
	if all[0].exits < leastExits || n < 2 {
		return nil, steps
	}
	slices.SortStableFunc(all[1:], func(a, b *series) int {
		return cmp.Or(cmp.Compare(slices.Max(b.rates), slices.Max(a.rates)), cmp.Compare(b.exits, a.exits))
	})
	return all, steps
}

// rateTable draws the first rows' rates over time in text, each on its own scale.
func (r *Report) rateTable(s *Section, of string) *doc.Table {
	t := doc.NewTable("llrr", "reason", "first step to last", "peak/s", "half of it from (s)")
	all, steps := s.overTime()
	for _, one := range all[:min(len(all), 1+cmp.Or(r.Options.Top, 5))] {
		peak, levels := slices.Max(one.rates), []rune("·▁▂▃▄▅▆▇█")
		if peak == 0 {
			continue
		}
		var drawing []rune
		for _, rate := range one.rates {
			drawing = append(drawing, levels[int(math.Ceil(rate/peak*8))])
		}
		rise := slices.IndexFunc(one.rates, func(rate float64) bool { return rate >= peak/2 })
		t.Add(one.reason, string(drawing), plain.Rate(peak), stamp(steps.Start+uint64(rise)*steps.Length))
	}
	t.Title = fmt.Sprintf("Rate over time%s, from %s s in steps of %s", of, stamp(steps.Start), plain.BriefTime(float64(steps.Length), false))
	return t
}

// rateChart draws the reasons with the highest peaks on one scale.
func (s *Section) rateChart() doc.Section {
	all, steps := s.overTime()
	if all == nil {
		return doc.Section{}
	}
	var groups []chart.Group
	for _, one := range all[1:min(len(all), 5)] {
		groups = append(groups, chart.Group{Name: one.reason, Values: one.rates})
	}
	since := func(ns float64) string { return "+" + plain.BriefTime(ns, false) }
	return doc.Titled("Rate over time", doc.Notes{fmt.Sprintf("Exits a second, since %s s on the trace's clock.", stamp(steps.Start))},
		doc.Wide(chart.Steps(since, plain.Rate, float64(steps.Length), float64(steps.End-steps.Start), groups...)))
}

// stamp spells a time on the trace's clock in seconds, as --time takes it.
func stamp(ns uint64) string { return fmt.Sprintf("%d.%09d", ns/1e9, ns%1e9) }
