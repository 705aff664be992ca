// Package bisect places versions between a good and a bad result, and finds the
// first bad one.
package bisect

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/result"
)

// Answer is what git bisect calls a version.
type Answer string

// The answers.
const (
	Good    Answer = "good"
	Bad     Answer = "bad"
	Skipped Answer = "skip"
)

// Finding is an answer and its reason.
type Finding struct {
	Answer Answer
	Why    string
	// Partial is true for a version that is well away from both results.
	Partial bool
}

// ErrNoRegression means that there is nothing to search for.
var ErrNoRegression = errors.New("no regression to search for")

// Judge places results on the way from a good one to a bad one.
type Judge struct {
	good *result.Result
	// regressed has, for each workload that regressed, the figures that show it best.
	regressed [][]compare.Finding
	cut       float64
	allow     []string
}

// NewJudge finds what regressed from good to bad. A version is bad from cut, a
// fraction, of the way between them.
func NewJudge(good, bad *result.Result, options compare.Options, cut float64) (*Judge, error) {
	c, err := compare.Results(good, bad, options)
	if err != nil {
		return nil, err
	}
	j := &Judge{good: good, cut: cut, allow: options.Allow}
	for _, w := range c.Workloads {
		if figures := telling(w, good); len(figures) > 0 {
			if bad.Workload(w.Name).IsRecording() {
				return nil, fmt.Errorf("%s is a recording, which cannot be run again; measure both ends with \"kvmbench run\"", w.Name)
			}
			j.regressed = append(j.regressed, figures)
		}
	}
	if len(j.regressed) == 0 {
		return nil, fmt.Errorf("%w: from good to bad, %s; check their order, measure more boots, or lower the threshold with --policy", ErrNoRegression, output.Headline(c))
	}
	return j, nil
}

// telling returns the round trip if that regressed, since it does not move with
// tracepoints; or else the primary figures that did; or else any.
func telling(w compare.Workload, good *result.Result) []compare.Finding {
	for _, wanted := range []func(compare.Finding) bool{
		func(f compare.Finding) bool { return f.Metric == figure.RoundTrip },
		func(f compare.Finding) bool { return f.Primary },
		func(compare.Finding) bool { return true },
	} {
		found := slices.DeleteFunc(slices.Clone(w.Findings), func(f compare.Finding) bool {
			return f.Verdict != compare.Regression || !(figure.Lookup(f.Metric).Sign()*(f.New-f.Base) > 0) || !wanted(f) || good.Workload(w.Name) == nil
		})
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

// Workloads returns those that a version must be measured with.
func (j *Judge) Workloads() (names []string) {
	for _, figures := range j.regressed {
		names = append(names, figures[0].Workload)
	}
	return names
}

// Repeats reports whether one boot is enough: whether every figure is the round
// trip of a loop, on the instruction clock.
func (j *Judge) Repeats() bool {
	return j.good.Origin.Clock == result.ClockInstructions && !slices.ContainsFunc(j.regressed, func(figures []compare.Finding) bool {
		return figures[0].Metric != figure.RoundTrip || !j.good.Workload(figures[0].Workload).Loop
	})
}

// Place judges a version's result. It is bad if any workload is, and good if all
// are. An error means that no version measured like this could be judged.
func (j *Judge) Place(r *result.Result) (Finding, error) {
	c, err := compare.Results(j.good, r, compare.Options{Workloads: j.Workloads(), Allow: j.allow})
	if err != nil {
		return Finding{}, err
	}
	var worst Finding
	order := []Answer{Good, Skipped, Bad}
	for _, figures := range j.regressed {
		i := slices.IndexFunc(c.Workloads, func(w compare.Workload) bool { return w.Name == figures[0].Workload })
		if found := j.place(figures, c.Workloads[i]); slices.Index(order, found.Answer) > slices.Index(order, worst.Answer) {
			worst = found
		}
	}
	return worst, nil
}

// place goes by the middle one of a workload's figures.
func (j *Judge) place(figures []compare.Finding, w compare.Workload) Finding {
	if w.Problem != "" {
		return Finding{Answer: Skipped, Why: w.Name + ": " + w.Problem}
	}
	type point struct {
		ends, here compare.Finding
		way        float64
	}
	var points []point
	for _, ends := range figures {
		here := compare.Finding{New: math.NaN()}
		if i := slices.IndexFunc(w.Findings, func(f compare.Finding) bool {
			return f.Event == ends.Event && f.Reason == ends.Reason && f.Metric == ends.Metric
		}); i >= 0 {
			here = w.Findings[i]
		} else if ends.Base == 0 { // The row is in neither this result nor the good one.
			here.New = 0
		}
		if way := (here.New - ends.Base) / (ends.New - ends.Base); !math.IsNaN(way) {
			points = append(points, point{ends, here, way})
		}
	}
	if len(points) == 0 {
		return Finding{Answer: Skipped, Why: fmt.Sprintf("%s has no %s", w.Name, output.Name(figures[0]))}
	}
	slices.SortFunc(points, func(a, b point) int { return cmp.Compare(a.way, b.way) })
	p := points[len(points)/2]
	value := func(v float64) string { return plain.Value(v, p.ends.Unit) }
	found := Finding{Answer: Good, Partial: p.way > 0.25 && p.way < 0.75, Why: fmt.Sprintf("%s %s is %s, %d%% of the way from good (%s) to bad (%s)",
		w.Name, output.Name(p.ends), value(p.here.New), int(math.Round(100*p.way)), value(p.ends.Base), value(p.ends.New))}
	// The standard error of this version's figure, as a part of the way.
	noise := stat.StdErr(stat.StdDev(p.here.NewBoots, nil), float64(len(p.here.NewBoots))) / math.Abs(p.ends.New-p.ends.Base)
	switch {
	case len(p.here.NewBoots) == 1 && j.good.Origin.Clock != result.ClockInstructions:
		found.Answer, found.Why = Skipped, found.Why+", but one boot shows nothing on a wall clock; raise --boots"
	case noise > 0.1 && math.Abs(p.way-j.cut) < 2*noise:
		found.Answer, found.Why = Skipped, found.Why+", but its boots differ too much to tell; raise --boots"
	case p.way >= j.cut:
		found.Answer = Bad
	}
	return found
}
