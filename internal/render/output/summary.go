package output

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/result"
)

// Headline says in one sentence, without the verdict's own word, what the
// comparison found.
func Headline(c *compare.Comparison) string {
	var parts []string
	for _, kind := range []struct {
		verdict compare.Verdict
		text    string
	}{
		{compare.Regression, "regressed"}, {compare.Error, "could not be compared"},
		{compare.Inconclusive, "unsettled"}, {compare.Pass, "passed"}, {compare.Info, "not judged"},
	} {
		var names []string
		for _, w := range c.Workloads {
			if w.Verdict == kind.verdict {
				names = append(names, w.Name)
			}
		}
		switch {
		case len(names) == 0:
		case len(names) <= 3 && kind.verdict == c.Verdict && kind.verdict != compare.Pass:
			parts = append(parts, strings.Join(names, ", ")+" "+kind.text)
		default:
			parts = append(parts, plain.Plural(len(names), "workload")+" "+kind.text)
		}
	}
	return strings.Join(parts, "; ")
}

// Notable returns the findings that a reader should see first: regressions,
// inconclusive ones, changes that were let through, and improvements. Within each
// kind primary figures come first, and then the largest changes.
func Notable(workloads ...compare.Workload) []compare.Finding {
	var found []compare.Finding
	for _, w := range workloads {
		for _, f := range w.Findings {
			if rank(f) > 0 {
				found = append(found, f)
			}
		}
	}
	weight := func(f compare.Finding) int {
		if f.Primary {
			return 2*rank(f) + 1
		}
		return 2 * rank(f)
	}
	slices.SortStableFunc(found, func(a, b compare.Finding) int {
		return cmp.Or(cmp.Compare(weight(b), weight(a)), cmp.Compare(math.Abs(b.Change), math.Abs(a.Change)))
	})
	return found
}

func rank(f compare.Finding) int {
	switch {
	case f.Verdict == compare.Regression:
		return 4
	case f.Verdict == compare.Inconclusive:
		return 3
	case f.Verdict == compare.Improvement:
		return 1
	case f.Threshold > 0 && f.Change >= f.Threshold && (f.Primary || f.Verdict == compare.Info && f.Low >= f.Threshold):
		return 2
	case f.Metric == figure.Time && f.Threshold > 0 && f.Change >= 2*f.Threshold && math.IsNaN(f.Low): // Too few boots to judge it.
		return 2
	}
	return 0
}

// describe says what one side is made of.
func describe(name string, r *result.Result) string {
	fewest, most := math.MaxInt, 0
	for _, w := range r.Workloads {
		if n := len(w.Boots); n > 0 {
			fewest, most = min(fewest, n), max(most, n)
		}
	}
	boots := plain.Plural(most, "boot")
	if fewest < most {
		boots = fmt.Sprintf("%d to %s", fewest, boots)
	}
	if runs := figure.Runs(r); runs > 1 {
		boots += " from " + plain.Plural(runs, "run")
	} else {
		boots += " from a single run"
	}
	parts := []string{name, r.Origin.Kernel, boots}
	if !r.Created.IsZero() {
		parts = append(parts, r.Created.UTC().Format("2006-01-02 15:04 UTC"))
	}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ", ")
}

// notes returns the comparison's caveats, and what its units mean.
func notes(c *compare.Comparison) []string {
	all := slices.Clone(c.Notes)
	if len(c.Differences) == 0 {
		all = append(all, "Nothing that was recorded differs between the hosts.")
	}
	if c.New.Origin.Clock == result.ClockInstructions {
		all = append(all, "Times with no unit are instructions. Cycles are from published costs; the lab cannot see caches or TLBs.")
	}
	return all
}
