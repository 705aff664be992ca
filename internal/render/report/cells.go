package report

import (
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/result"
)

// Headings names the cells that [Section.Cells] returns.
var Headings = []string{"samples", "share", "rate/s", "time", "min", "p50", "p90", "p99", "max", "mean", "VMM"}

// Cells spells a line's figures for a person.
func (s *Section) Cells(l *Line) []string {
	cells := []string{plain.Count(l.Time.Count), plain.Percent(l.Share / 100), plain.Rate(l.Rate), plain.Percent(l.TimeShare / 100)}
	if l.Idle {
		cells[3] = "idle"
	}
	for _, figure := range []float64{l.Min, l.P50, l.P90, l.P99, l.Max, l.Mean} {
		cells = append(cells, s.briefTime(figure))
	}
	return append(cells, plain.Known("%.0f%%", 100*l.VMM/l.Total))
}

func (s *Section) time(ns float64) string { return plain.Time(ns, s.Instructions) }

func (s *Section) briefTime(ns float64) string { return plain.BriefTime(ns, s.Instructions) }

// summary has a row for each section, without the columns
// that no section has.
func (r *Report) summary() *doc.Table {
	heading := []string{"workload", "boots"}
	for _, figure := range bootFigures {
		heading = append(heading, figure.title)
	}
	t := figureTable(append(heading, "window", "exits", "per op", "idle", "in guest", "halted", "overhead", "kernel", "VMM", "preempted", "blocked")...)
	for _, s := range r.Sections {
		if s.Workload.Unsupported != "" {
			continue
		}
		totals, boots := s.Totals(), len(s.Workload.Boots)
		row := []string{s.Name, plain.Known("%.0f", known(float64(boots), boots != 1 || !s.Workload.IsRecording()))}
		for _, figure := range bootFigures {
			row = append(row, s.time(quantile(0.5, figure.values(&s), nil)))
		}
		exits := count(totals.Exits)
		if len(s.Lines) == 0 && boots > 0 && r.Origin.Capture != "table" {
			exits = "0"
		}
		t.Add(append(row, s.time(known(float64(s.Window), s.Window > 0 && s.Ops == 0)),
			exits, plain.Known("%.2f", float64(totals.Exits)/float64(s.Ops)), count(totals.IdleExits),
			s.time(totals.Guest), s.time(known(totals.Idle, totals.Idle > 0 && s.timesGuest)),
			s.time(totals.Overhead), s.time(totals.Kernel), s.time(totals.VMM), s.time(totals.Preempted), s.time(totals.Blocked))...)
	}
	if !r.Options.Causes {
		t.Drop("in guest", "halted")
	}
	dropUnknown(t)
	if len(t.Rows[0]) == 1 && t.Len() == 1 {
		t.Rows = t.Rows[:1] // A name alone says nothing.
	}
	return t
}

// count spells a count, leaving none blank.
func count(n uint64) string {
	if n == 0 {
		return plain.Unknown
	}
	return plain.Count(n)
}

// figureTable starts a table of names, each followed by its figures.
func figureTable(heading ...string) *doc.Table {
	return doc.NewTable("l"+strings.Repeat("r", len(heading)-1), heading...)
}

// dropUnknown removes the columns that say nothing below their heading.
func dropUnknown(t *doc.Table) *doc.Table {
	var empty []string
	for column, heading := range t.Rows[0] {
		if column > 0 && !slices.ContainsFunc(t.Rows[1:], func(row []doc.Span) bool { return column < len(row) && row[column].Text != plain.Unknown }) {
			empty = append(empty, heading.Text)
		}
	}
	return t.Drop(empty...)
}

// Describe says in one line where the result was measured.
func Describe(o result.Origin) string {
	var parts []string
	for _, part := range [][2]string{{"", o.Arch}, {"", o.CPU}, {"kernel ", o.Kernel}, {"QEMU ", o.QEMU}} {
		if part[1] != "" {
			parts = append(parts, part[0]+part[1])
		}
	}
	if o.Lab != "" {
		parts = append(parts, "in the lab")
	}
	return strings.Join(parts, ", ")
}

// of names a section in a title, unless it is the only one.
func (r *Report) of(name string) string {
	if len(r.Sections) == 1 {
		return ""
	}
	return " of " + name
}

// legend explains the summary's units.
func (r *Report) legend() string {
	var parts []string
	if slices.ContainsFunc(r.Sections, func(s Section) bool { return s.Instructions }) {
		parts = append(parts, "Times with no unit are instructions.")
	}
	if slices.ContainsFunc(r.Sections, func(s Section) bool { return len(s.Workload.Boots) > 1 && len(s.bootLines()) > 0 }) {
		parts = append(parts, "Round trip, host CPU and VM start are medians of boots; the rest is summed.")
	}
	return strings.Join(parts, " ")
}
