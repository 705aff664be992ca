package report

import (
	"fmt"
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/result"
)

// ownLines gives the figures that a workload reports of itself the form of lines, labelled with their units.
func (s *Section) ownLines() (lines []Line) {
	var figures []result.Figure
	values := map[string][]float64{}
	for _, boot := range s.Workload.Boots {
		for _, f := range boot.Figures {
			if values[f.Name] == nil {
				figures = append(figures, f)
			}
			values[f.Name] = append(values[f.Name], f.Value)
		}
	}
	for _, f := range figures {
		lines = append(lines, bootLine(result.Row{Key: result.Key{Event: "guest", Reason: f.Name}, Label: f.UnitOn(s.clock())}, values[f.Name]))
	}
	return lines
}

// ownTable lists the workloads' own figures.
func (r *Report) ownTable() *doc.Table {
	t := doc.NewTable("llrrr", "workload", "own figure", "median", "least", "most")
	for _, s := range r.Sections {
		for _, l := range s.ownLines() {
			if r.Options.shows(l.Event) {
				t.Add(s.Name, l.Reason, plain.Value(l.P50, l.Label), plain.Value(l.Min, l.Label), plain.Value(l.Max, l.Label))
			}
		}
	}
	return t
}

// bootFigure is something measured once in each boot.
type bootFigure struct {
	result.Key
	title string
	of    func(*result.Boot) float64
}

var bootFigures = []bootFigure{
	{result.Key{Event: "guest", Reason: "round-trip"}, "round trip", func(b *result.Boot) float64 { return b.RoundTrip }},
	{result.Key{Event: "host", Reason: "cpu-time"}, "host CPU", func(b *result.Boot) float64 { return float64(b.HostCPU) }},
	{result.Key{Event: "host", Reason: "vm-start"}, "VM start", func(b *result.Boot) float64 { return float64(b.Start) }},
}

// values returns the figure of each boot that measured it, in rising order.
func (f bootFigure) values(s *Section) []float64 {
	var values []float64
	for i := range s.Workload.Boots {
		if value := f.of(&s.Workload.Boots[i]); value > 0 {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values
}

// bootLines gives each figure that is measured once a boot the form of a line,
// whose samples are the boots.
func (s *Section) bootLines() []Line {
	var lines []Line
	for _, figure := range bootFigures {
		if values := figure.values(s); len(values) > 0 {
			lines = append(lines, bootLine(result.Row{Key: figure.Key}, values))
		}
	}
	return append(lines, s.ownLines()...)
}

func bootLine(row result.Row, values []float64) Line {
	slices.Sort(values)
	row.Time.Count = uint64(len(values))
	l := blankLine(row)
	l.Total, l.Min, l.Max, l.Mean = floats.Sum(values), values[0], values[len(values)-1], stat.Mean(values, nil)
	l.P50, l.P90, l.P99 = quantile(0.5, values, nil), quantile(0.9, values, nil), quantile(0.99, values, nil)
	return l
}

// costlyLines gives each class of costly instructions or calls the form of a line,
// whose samples are their number in the timed operations of all boots.
func (s *Section) costlyLines() (lines []Line) {
	totals, ops := map[string]uint64{}, uint64(0)
	for _, b := range s.Workload.Boots {
		if b.Profile != nil {
			ops += b.Profile.Ops
			for class, n := range b.Profile.CostlyTotal {
				totals[class] += n
			}
		}
	}
	for _, class := range slices.Sorted(maps.Keys(totals)) {
		row := result.Row{
			Key: result.Key{Event: result.Costly, Reason: class}, Time: result.Distribution{Count: totals[class]},
			Label: fmt.Sprintf("in %d timed operations", ops),
		}
		lines = append(lines, blankLine(row))
	}
	return lines
}
