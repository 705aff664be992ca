package history

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/result"
)

// ends are two sets of nights, the later of which is judged against the earlier.
type ends struct{ first, latest []int }

// course is one workload over the nights.
type course struct {
	name   string
	trends []*Trend
	// sound lists the nights that can be judged.
	sound []int
	// firm are its first and latest levels. Where those leave out a night at an end of
	// the history, outer has the ends themselves, and lone says that it was an odd one.
	firm, outer ends
	lone        bool
	// aside lists the odd nights that neither has.
	aside []int
}

// stretches divides the sound nights wherever a figure changes, or else in half.
func (c *course) stretches() (all [][]int, changed bool) {
	var cuts []int
	for _, t := range c.trends {
		for _, change := range t.Changes {
			if quarter := max(2, (change.To-change.From+1)/4); change.Creep {
				cuts = append(cuts, change.From+quarter, change.To+1-quarter)
			} else {
				cuts = append(cuts, change.To)
			}
		}
	}
	changed = len(cuts) > 0
	if !changed {
		cuts = []int{c.sound[len(c.sound)/2]}
	}
	slices.Sort(cuts)
	rest := c.sound
	for _, cut := range cuts {
		if at, _ := slices.BinarySearch(rest, cut); at > 0 && at < len(rest) {
			all, rest = append(all, rest[:at]), rest[at:]
		}
	}
	return append(all, rest), changed
}

// choose finds the ends. One night that stands alone at an end does not give a level,
// unless the clock is one on which nights repeat.
func (c *course) choose(nights []Night) {
	last := len(nights) - 1
	if len(c.sound) == 0 || c.sound[0] == last {
		c.outer = ends{[]int{0}, []int{last}}
		return
	}
	all, changed := c.stretches()
	first, latest := all[0], all[len(all)-1]
	outer := c.endsOf(all)
	lab := nights[last].Outline.Origin.Clock == result.ClockInstructions
	inner := all
	if changed && len(c.sound) > 2 && len(first) == 1 && !lab {
		inner = inner[1:]
	}
	if changed && len(c.sound) > 2 && len(latest) == 1 && !lab {
		inner = inner[:len(inner)-1]
	}
	switch {
	case len(inner) == len(all) && len(all) > 1:
		c.firm = outer
	case len(inner) > 1:
		c.firm = c.endsOf(inner)
		fallthrough
	case len(all) > 1:
		c.outer, c.lone = outer, true
	}
	if c.sound[len(c.sound)-1] < last { // The latest night is judged whatever is wrong with it.
		c.outer, c.lone = ends{outer.first, []int{last}}, false
		for night := last - 1; night > max(c.sound[len(c.sound)-1], last-tuning.EndNights); night-- {
			c.outer.latest = slices.Insert(c.outer.latest, 0, night)
		}
	}
}

// endsOf returns the earliest nights of the first stretch, and the latest of the last.
func (c *course) endsOf(stretches [][]int) ends {
	first, latest := stretches[0], stretches[len(stretches)-1]
	return ends{c.calm(first[:min(len(first), tuning.EndNights)]), c.calm(latest[max(0, len(latest)-tuning.EndNights):])}
}

// calm returns some nights without the one that is far from both its neighbours. If
// several are, that is no accident, and they stay.
func (c *course) calm(nights []int) []int {
	kept := slices.DeleteFunc(slices.Clone(nights), func(night int) bool {
		return slices.ContainsFunc(c.trends, func(t *Trend) bool { return t.leads() && slices.Contains(t.fit.Spikes, night) })
	})
	if len(kept) != len(nights)-1 || len(kept) == 0 {
		return nights
	}
	c.aside = append(c.aside, slices.DeleteFunc(slices.Clone(nights), func(night int) bool { return slices.Contains(kept, night) })...)
	return kept
}

// join returns a result in which each workload has the boots of the nights that are
// chosen for it, as runs. It has the origin of the first of those, or of the latest.
func join(nights []Night, courses []*course, chosen func(*course) []int, latest bool) (*result.Result, error) {
	joined, origin := &result.Result{}, -1
	for _, c := range courses {
		var into *result.Workload
		for _, i := range chosen(c) {
			if nights[i].whole == nil {
				whole, err := result.ReadFile(nights[i].File)
				if err != nil {
					return nil, err
				}
				nights[i].whole = whole
			}
			if origin < 0 || latest == (i > origin) {
				origin, joined.Origin = i, nights[i].Outline.Origin
			}
			if w := nights[i].whole.Workload(c.name); w != nil {
				more := *w
				more.Boots = nil
				if into != nil {
					more.Boots = into.Boots
				}
				for _, boot := range w.Boots {
					boot.Run = i
					more.Boots = append(more.Boots, boot)
				}
				into = &more
			}
		}
		if into != nil {
			joined.Workloads = append(joined.Workloads, *into)
		}
	}
	return joined, nil
}

// threshold returns a metric's threshold. Two nights at each end can see a smaller change than one.
func (o Options) threshold(m *figure.Metric, instructions bool, nights int) float64 {
	threshold := m.On(instructions)
	if !instructions && nights >= 4 {
		threshold = m.Nights
	}
	switch {
	case o.Threshold > 0 && slices.Contains([]string{figure.RoundTrip, figure.Cycles, figure.Total, figure.TrimmedMean}, m.Name):
		return o.Threshold
	case m.Like != nil:
		return max(threshold, o.Threshold)
	}
	return threshold
}

// judge has the firm ends judged, and then the outer ones.
func (h *History) judge(courses []*course, o Options, alpha float64) error {
	options := judge.Options{Policy: o.Policy, Allow: o.Allow, Alpha: alpha, Threshold: func(m *figure.Metric, instructions bool) float64 {
		return o.threshold(m, instructions, len(h.Nights))
	}}
	for _, outer := range []bool{false, true} {
		of := func(c *course) ends { return map[bool]ends{false: c.firm, true: c.outer}[outer] }
		base, err := join(h.Nights, courses, func(c *course) []int { return of(c).first }, false)
		if err != nil {
			return err
		}
		next, err := join(h.Nights, courses, func(c *course) []int { return of(c).latest }, true)
		if err != nil {
			return err
		} else if len(base.Workloads)+len(next.Workloads) == 0 {
			continue
		}
		found, err := judge.Results(base, next, options)
		if err != nil {
			return err
		}
		for _, w := range found.Workloads {
			c := &course{firm: ends{[]int{0}, []int{len(h.Nights) - 1}}}
			c.outer = c.firm
			if i := slices.IndexFunc(courses, func(c *course) bool { return c.name == w.Name }); i >= 0 {
				c = courses[i]
			}
			h.take(w, c, of(c), outer && c.lone)
		}
		for _, check := range found.Unchecked {
			h.note("Not checked: " + check + ".")
		}
	}
	return nil
}

// take gives a workload's trends the verdicts of its figures, where those are worse.
func (h *History) take(w *judge.Workload, c *course, e ends, lone bool) {
	// Broken nights are missing evidence here, and one odd night is not yet a level.
	limited := func(v judge.Verdict, f *judge.Figure) judge.Verdict {
		if v == judge.Error || v == judge.Regression && lone && (f == nil || f.Ground != judge.PastLimit) {
			return judge.Inconclusive
		}
		return v
	}
	h.Verdict = judge.Worse(h.Verdict, limited(w.Verdict, nil))
	if len(w.Problems) > 0 && w.Verdict != judge.Info {
		h.note(fmt.Sprintf("No pass for %s on the latest nights: %s.", w.Name, strings.Join(w.Problems, "; ")))
	}
	trends := map[figure.ID]*Trend{}
	for _, t := range c.trends {
		trends[t.ID] = t
	}
	for _, f := range w.Figures {
		t, verdict := trends[f.ID], limited(f.Verdict, f)
		h.Verdict = judge.Worse(h.Verdict, verdict)
		failed := judge.Worse(verdict, judge.Pass) != judge.Pass
		switch {
		case t == nil && failed:
			unknown := slices.Repeat([]float64{math.NaN()}, len(h.Nights))
			t = &Trend{ID: f.ID, Label: f.Label, Unit: f.Unit, Values: unknown, Fitted: unknown}
			c.trends = append(c.trends, t)
		case t == nil, !failed && (t.Verdict != "" || f.Threshold == 0 && f.Ground != judge.ReportOnly), failed && judge.Worse(t.Verdict, verdict) == t.Verdict:
			continue
		}
		if t.Verdict == "" {
			h.Trends = append(h.Trends, t)
		}
		t.Verdict, t.Why, t.ground, t.Threshold, t.Overall = verdict, f.Why(), f.Ground, f.Threshold, f.Change()
		t.First, t.Latest = f.Levels()
		t.from, t.to = e.first[0], e.latest[len(e.latest)-1]
		if failed && lone && f.Ground != judge.PastLimit {
			t.Why = "may be worse, but that rests on one night at an end of the history; add a night, or leave that one out"
		} else if !failed {
			t.Changes = slices.DeleteFunc(t.Changes, func(c Change) bool { return math.Abs(c.After-c.Before) < f.Allowance/2 })
		}
	}
}

func (h *History) note(text string) {
	if !slices.Contains(h.Notes, text) {
		h.Notes = append(h.Notes, text)
	}
}

func (h *History) doubt(text string) {
	h.Verdict = judge.Worse(h.Verdict, judge.Inconclusive)
	h.note(text)
}
