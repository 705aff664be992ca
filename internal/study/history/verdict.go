package history

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
)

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
		t.Verdict, t.Why, t.ground, t.Threshold, t.change = verdict, f.Why(), f.Ground, f.Threshold, f.Change()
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
