package report

import (
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/result"
)

// ownFigure is a figure that a workload reports of itself, with each boot's value in rising order.
type ownFigure struct {
	name, unit string
	values     []float64
}

func (s *Section) ownFigures() []*ownFigure {
	var all []*ownFigure
	byName := map[string]*ownFigure{}
	for _, boot := range s.Workload.Boots {
		for _, f := range boot.Figures {
			if byName[f.Name] == nil {
				byName[f.Name] = &ownFigure{name: f.Name, unit: f.UnitOn(s.clock())}
				all = append(all, byName[f.Name])
			}
			byName[f.Name].values = append(byName[f.Name].values, f.Value)
		}
	}
	for _, f := range all {
		slices.Sort(f.values)
	}
	return all
}

// ownLines gives the workload's own figures the form of lines, labelled with their units.
func (s *Section) ownLines() (lines []Line) {
	for _, f := range s.ownFigures() {
		line := bootLine(result.Key{Event: "guest", Reason: f.name}, f.values)
		line.Label = f.unit
		lines = append(lines, line)
	}
	return lines
}

// ownTable lists the workloads' own figures.
func (r *Report) ownTable() *doc.Table {
	t := doc.NewTable("llrrr", "workload", "own figure", "median", "least", "most")
	for _, s := range r.Sections {
		for _, f := range s.ownFigures() {
			t.Add(s.Name, f.name, plain.Value(quantile(0.5, f.values, nil), f.unit), plain.Value(f.values[0], f.unit), plain.Value(slices.Max(f.values), f.unit))
		}
	}
	if !r.Options.shows("guest") {
		t.Rows = t.Rows[:1]
	}
	return t
}

// benchUnit returns a figure's unit as one word.
func benchUnit(f result.Figure, clock string) string {
	unit := strings.Join(strings.Fields(plain.Line(f.UnitOn(clock))), "_")
	if unit == "" || unit[0] == '/' {
		return "count" + unit
	}
	return unit
}
