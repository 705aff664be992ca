package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/chart"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/result"
)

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
