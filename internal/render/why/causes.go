package why

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/render/doc"
)

// Span spells a range of cycles.
func Span(c instruction.Cycles) string {
	return plain.Value(math.Round(c.Low), "") + " to " + plain.Value(math.Round(c.High), "")
}

// SignedSpan spells a change in cycles, with the end that is nearer to 0 first.
func SignedSpan(c instruction.Cycles) string {
	if c.High <= 0 {
		c.Low, c.High = c.High, c.Low
	}
	if math.Round(c.Low) == math.Round(c.High) {
		return signedCount(c.Low)
	}
	return signedCount(c.Low) + " to " + signedCount(c.High)
}

func signedCount(n float64) string {
	size := plain.Value(math.Abs(math.Round(n)), "")
	switch {
	case n >= 0.5:
		return "+" + size
	case n <= -0.5:
		return "-" + size
	}
	return "0"
}

// weighed reports whether the emulator made the profiles, so that they have a cost in cycles.
func (v view) weighed() bool { return v.Sides[1].Tracer == nil }

// besides says what a cause changes besides its plain instructions.
func besides(c profile.Cause) string {
	var parts []string
	if math.Abs(c.Change.Switches) >= 0.05 {
		parts = append(parts, "exits "+fine(c.Change.Switches))
	}
	for _, class := range slices.Sorted(maps.Keys(c.Change.Costly)) {
		parts = append(parts, class+" "+fine(c.Change.Costly[class]))
	}
	return strings.Join(parts, ", ")
}

// causes lists what the change would cost on hardware. A tracer's profile has only times.
func (v view) causes(all bool) *doc.Table {
	t := doc.NewTable("Rcm", "change", "cause", "through")
	t.Title = "Causes, in which renaming and inlining cancel out"
	if v.weighed() {
		_, whole := v.Work()
		t = doc.NewTable("Rrcmlm", "cycles", "instructions", "cause", "in", "also", "through")
		t.Title = fmt.Sprintf("On hardware the change would cost %s cycles. Its causes, in which renaming and inlining cancel out", SignedSpan(whole))
	}
	causes := v.Causes()
	kept, _ := shorten(v, causes, all, func(c profile.Cause) float64 { return c.Cycles.Mid() }, "cause")
	for _, c := range kept {
		if through := strings.Join(c.Through, ", "); v.weighed() {
			t.Add(SignedSpan(c.Cycles), signedCount(c.Change.Instructions), c.Name, c.Object, besides(c), through)
		} else {
			t.Add(v.signed(c.Change.Instructions), c.Name, through)
		}
	}
	if len(kept) < len(causes) {
		t.After = []string{fmt.Sprintf("and %d smaller; --all lists every cause", len(causes)-len(kept))}
	}
	return t
}

// sharedCauses lists each cause of several workloads once, by its share of their changes.
func sharedCauses(explained []*profile.Explanation, all bool) doc.Section {
	type shared struct {
		profile.Cause
		workload string
		others   int
		// weight is its share of the changes in all, and most that in the workload where it is largest.
		weight, most float64
	}
	var found []*shared
	for _, e := range explained {
		causes, whole := e.Causes(), 0.0
		for _, c := range causes {
			whole += math.Abs(c.Cycles.Mid())
		}
		for _, c := range causes {
			i := slices.IndexFunc(found, func(s *shared) bool { return s.Name == c.Name })
			if i < 0 {
				i, found = len(found), append(found, &shared{Cause: c, workload: e.Workload, others: -1})
			}
			s, share := found[i], math.Abs(c.Cycles.Mid())/max(1, whole)
			s.others, s.weight = s.others+1, s.weight+share
			if share > s.most {
				s.Cause, s.most, s.workload = c, share, e.Workload
			}
		}
	}
	slices.SortStableFunc(found, func(a, b *shared) int { return cmp.Compare(b.weight, a.weight) })
	t := doc.NewTable("Rcml", "cycles", "cause", "through", "workloads")
	for _, s := range found {
		where := s.workload
		if s.others > 0 {
			where += fmt.Sprintf(" and %d more", s.others)
		}
		t.Add(SignedSpan(s.Cycles), s.Name, cmp.Or(s.Through...), where)
	}
	if !all {
		t = t.Cut(maxShared, "and %d more")
	}
	return doc.Titled("Causes, with their cost on hardware in an operation of the workload that is named", t)
}
