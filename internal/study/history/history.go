// Package history finds the steps and the creep in a series of results.
package history

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/judge/policy"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/result"
)

// Options adjust an analysis.
type Options struct {
	Policy *policy.Policy
	// Threshold, as a fraction, replaces the default of round trips, totals and
	// trimmed means.
	Threshold float64
	// Allow names the kinds of difference that do not stop the analysis.
	Allow []string
	// Workloads restricts the analysis to these.
	Workloads []string
}

// History is one configuration over its nights.
type History struct {
	// Cell is the cell of a plan that the nights are of, if they are.
	Cell   string
	Nights []Night
	Trends []*Trend
	// Verdict is Regression, Inconclusive or Pass.
	Verdict judge.Verdict
	Notes   []string
	// gaps counts the nights on which the cell, or one of its workloads, gave nothing.
	gaps int
}

// Of reads and analyses the sources, which share one allowance of false alarms.
func Of(ctx context.Context, sources []Source, o Options, line *progress.Line) ([]*History, error) {
	var histories []*History
	unseen := slices.Clone(o.Workloads)
	for _, source := range sources {
		nights, err := source.load(ctx, line)
		if err != nil {
			return nil, err
		}
		h, err := analyse(source, nights, o, tuning.FalseAlarms/float64(len(sources)))
		if err != nil {
			return nil, err
		}
		for _, night := range h.Nights {
			unseen = slices.DeleteFunc(unseen, func(name string) bool { return night.points[name] != nil })
		}
		if len(h.Trends) > 0 || len(o.Workloads) == 0 || h.Verdict != judge.Pass {
			histories = append(histories, h)
		}
	}
	if len(unseen) > 0 {
		return nil, fmt.Errorf("no result has a usable boot of the workload %q", unseen[0])
	}
	if !slices.ContainsFunc(histories, func(h *History) bool { return len(h.Nights) > 1 }) {
		return nil, errors.New("a history needs at least two results that are not copies of each other")
	}
	return histories, nil
}

// analyse divides the nights, which are in order, and has their ends judged.
func analyse(source Source, nights []Night, o Options, alpha float64) (*History, error) {
	h := &History{Cell: source.Cell, Verdict: judge.Pass}
	seen := map[[sha256.Size]byte]bool{}
	for _, night := range nights {
		if seen[night.mark] && len(night.points) > 0 {
			h.note("Some results are copies of one night, and each set of copies counts as one.")
			continue
		}
		seen[night.mark], h.Nights = true, append(h.Nights, night)
	}
	if err := h.admit(o); err != nil {
		return nil, err
	}
	courses, figures := h.courses(o.Workloads), 0
	for _, c := range courses {
		figures += len(c.trends)
	}
	var aside []string
	for _, c := range courses {
		for _, t := range c.trends {
			t.explain(alpha / float64(figures))
		}
		c.choose(h.Nights)
		for _, night := range c.aside {
			aside = append(aside, h.Nights[night].File)
		}
	}
	if aside != nil {
		slices.Sort(aside)
		h.note("Odd for one night only, and set aside: " + plain.Some(slices.Compact(aside), 5) + ".")
	}
	h.noteGaps(source, courses)
	if len(h.Nights) == 1 {
		h.note("One night can show no change.")
	}
	return h, h.judge(courses, o, alpha)
}

// courses returns the workloads that some night could run, among the chosen ones.
func (h *History) courses(chosen []string) (all []*course) {
	index := map[string]*course{}
	for i, night := range h.Nights {
		for _, w := range night.Outline.Workloads {
			if w.Unsupported != "" || len(chosen) > 0 && !slices.Contains(chosen, w.Name) {
				continue
			}
			if index[w.Name] == nil {
				index[w.Name] = &course{name: w.Name, trends: trendsOf(w.Name, h.Nights)}
				all = append(all, index[w.Name])
			}
			if len(w.Boots) > 0 {
				index[w.Name].sound = append(index[w.Name].sound, i)
			}
		}
	}
	return all
}

// noteGaps counts the nights that gave nothing, and doubts a cell that has mostly such
// nights, or whose latest is one.
func (h *History) noteGaps(source Source, courses []*course) {
	h.gaps = len(source.Broken)
	for _, night := range h.Nights {
		if slices.ContainsFunc(courses, func(c *course) bool {
			w := night.Outline.Workload(c.name)
			return w != nil && w.Unsupported == "" && len(w.Boots) == 0
		}) {
			h.gaps++
		}
	}
	if len(source.Broken) > 0 {
		h.note("The cell broke or did not run in " + plain.Some(source.Broken, 5) + ".")
	}
	if n := len(h.Nights); 2*h.gaps >= max(1, n+len(source.Broken)) || n > 0 && source.brokenAfter(h.Nights[n-1].File) {
		h.doubt("The latest night, or half of the nights, gave no usable result. Repair the runs, or choose others with --cell and --workload.")
	}
}

// admit refuses a night that is unlike the first, or unlike a workload's first.
func (h *History) admit(o Options) error {
	allowed, err := likeness.Allow(o.Allow...)
	if err != nil || len(h.Nights) == 0 {
		return err
	}
	whole := &result.Result{Origin: h.Nights[0].Outline.Origin}
	for _, night := range h.Nights {
		if _, err := allowed.Check(whole, night.Outline, o.Workloads...); err != nil {
			return fmt.Errorf("%s is unlike the results before it, so %w", night.File, err)
		}
		for _, w := range night.Outline.Workloads {
			if len(w.Boots) > 0 && whole.Workload(w.Name) == nil {
				whole.Workloads = append(whole.Workloads, w)
			}
		}
	}
	return nil
}

// Event is the figures that stepped on one night, or all those that crept.
type Event struct {
	Creep bool
	// From and To index the nights on either side.
	From, To int
	Moves    []Move
	// Host is what changed in the host between those nights.
	Host []likeness.Difference
}

// Move is one figure's part in an event.
type Move struct {
	*Trend
	Change
}

// Events returns the steps in order, and then the creep.
func (h *History) Events() []Event {
	var events []Event
	for _, t := range h.Trends {
		for _, c := range t.Changes {
			i := slices.IndexFunc(events, func(e Event) bool { return e.Creep == c.Creep && (c.Creep || e.To == c.To) })
			if i < 0 {
				i, events = len(events), append(events, Event{Creep: c.Creep, From: c.From, To: c.To})
			}
			e := &events[i]
			e.From, e.To, e.Moves = min(e.From, c.From), max(e.To, c.To), append(e.Moves, Move{t, c})
		}
	}
	for i, e := range events {
		events[i].Host = h.between(e.From, e.To)
	}
	place := func(e Event) int {
		if e.Creep {
			return len(h.Nights)
		}
		return e.To
	}
	slices.SortFunc(events, func(a, b Event) int { return cmp.Compare(place(a), place(b)) })
	return events
}

func (h *History) between(from, to int) []likeness.Difference {
	return likeness.Between(h.Nights[from].Outline.Origin, h.Nights[to].Outline.Origin)
}
