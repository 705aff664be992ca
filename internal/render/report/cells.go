package report

import (
	"cmp"
	"io"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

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

// Summarise writes a line for each workload of a run to out, and its warnings to errOut.
// next is the command that shows the rest.
func Summarise(out, errOut io.Writer, r *result.Result, next string) error {
	report, err := New(r, Options{})
	if err != nil {
		return err
	}
	t := doc.NewTable("lrrrl", "workload", "boots", "round trip", "exits/op", "mostly")
	var skipped []string
	for i := range r.Workloads {
		w := &r.Workloads[i]
		if w.Unsupported != "" {
			skipped = append(skipped, w.Name+" is unsupported: "+w.Unsupported)
			continue
		}
		if why := failure(w); why != "" {
			skipped = append(skipped, w.Name+" failed: "+why)
		}
		t.Add(summaryOf(w, r.Origin.Clock)...)
	}
	if r.Origin.Clock == result.ClockInstructions {
		skipped = append(skipped, "Times are instructions.")
	}
	return report.Write(out, errOut, func(_ *Report, w io.Writer) error {
		return doc.Doc{t, doc.Notes(skipped), doc.Command{Purpose: "To see every distribution and figure", Line: next}}.WriteText(w)
	})
}

// failure says why a test first failed, if it did.
func failure(w *result.Workload) (why string) {
	for i := range w.Boots {
		why = cmp.Or(why, w.Boots[i].Failure)
	}
	return firstLine(why)
}

// summaryOf gives a workload's first figure of its own, or else its dearest exit.
func summaryOf(w *result.Workload, clock string) []string {
	var ops, exits float64
	var trips []float64
	for _, b := range w.Boots {
		ops += float64(b.Ops)
		if b.RoundTrip > 0 {
			trips = append(trips, b.RoundTrip)
		}
	}
	rows := slices.DeleteFunc(w.Rows(), func(row result.Row) bool { return !row.IsExit() || row.Time.Count == 0 })
	for _, row := range rows {
		exits += float64(row.Time.Count)
	}
	busy := func(row result.Row) uint64 { return map[bool]uint64{false: row.Time.Sum}[row.Idle] }
	var mostly []string
	if len(rows) > 0 {
		most := slices.MaxFunc(rows, func(a, b result.Row) int { return cmp.Compare(busy(a), busy(b)) })
		mostly = append(mostly, most.Reason+", median "+plain.Value(most.Time.Quantile(0.5), clock))
	}
	if len(w.Boots) > 0 && len(w.Boots[0].Figures) > 0 && len(trips) == 0 {
		f := w.Boots[0].Figures[0]
		mostly = []string{f.Name + " " + plain.Value(f.Value, f.UnitOn(clock))}
	}
	if failure(w) != "" {
		mostly = []string{"FAILED"}
	}
	if w.Error != "" {
		mostly = append(mostly, "stopped short")
	}
	trip := math.NaN()
	if len(trips) > 0 {
		trip = stat.Mean(trips, nil)
	}
	return []string{w.Name, plain.Count(uint64(len(w.Boots))), plain.Value(trip, clock), plain.Value(exits/ops, ""), strings.Join(mostly, "; ")}
}
