// Package compare judges a new result against a base.
//
// A pass claims that the guest lost no more time than before, and a regression
// that it lost more. Each boot gives one value of each figure. A figure's
// change has an interval, which allows for the noise between boots and the drift
// between runs, and a threshold. docs/verdict.md has the rules.
package compare

import (
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/result"
)

// Verdict is the judgement of a figure, a workload or a whole comparison.
type Verdict string

// A finding is never Error. A whole comparison is never Improvement or Info.
const (
	Pass         Verdict = "pass"
	Regression   Verdict = "regression"
	Improvement  Verdict = "improvement"
	Inconclusive Verdict = "inconclusive"
	// Info is shown and not judged.
	Info Verdict = "info"
	// Error means that a workload is missing or broke.
	Error Verdict = "error"
)

// Options adjusts a comparison. The zero value gives the defaults.
type Options struct {
	// Policy overrides thresholds, sets limits and accepts known regressions.
	Policy *Policy
	// Allow names the differences that do not stop the comparison, among arch,
	// cpu, clock, capture, workload and vcpus.
	Allow []string
	// Workloads restricts the comparison to these.
	Workloads []string
	// Alpha is the significance level over all figures. Zero means 0.01. A caller
	// that looks twice at growing results should give each look half.
	Alpha float64
	// Interleaved says that the two sides' boots were taken in turn on one host, so
	// that its drift cannot explain a difference.
	Interleaved bool
}

// Comparison is the outcome of [Results].
type Comparison struct {
	// Verdict is the first of Regression, Error, Inconclusive and Pass that a
	// workload has. It is Inconclusive when none was judged.
	Verdict   Verdict    `json:"verdict"`
	Workloads []Workload `json:"workloads"`
	// Differences lists how the two hosts differ.
	Differences []Difference `json:"differences"`
	// Unchecked names the checks that were not made, and so are no part of a pass.
	Unchecked []string `json:"unchecked,omitempty"`
	// Notes are caveats about the evidence.
	Notes []string `json:"notes"`
	// Base and New are the results that were compared. Being large, they are left
	// out of the JSON.
	Base, New *result.Result `json:"-"`
}

// Workload is the judgement of one workload.
type Workload struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	// Problem says what evidence is missing, or why the workload was not judged.
	Problem  string    `json:"problem,omitempty"`
	Findings []Finding `json:"findings"`
	// Cycles is set where the lab has a profile of both sides.
	Cycles *Cycles `json:"cycles,omitempty"`
}

// Cycles is how much longer an operation would take on hardware, as a range that
// spans the processors that servers have.
type Cycles struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// Finding is the judgement of one figure. A number that is not known is NaN.
type Finding struct {
	Workload, Event, Reason, Metric string
	// Label describes a well-known address, port or MSR.
	Label string
	// Unit is ns, instructions or exits, alone or followed by /op, /s (for each vCPU) or /boot.
	Unit string
	// Base and New are means over boots, without the highest and the lowest fifth of
	// each run's. For the metric max they are the largest value. For cycles Base is 0
	// and New the change, and Change, Low and High are shares of the operation's cost.
	Base, New float64
	// BaseBoots and NewBoots are the figure in each boot.
	BaseBoots, NewBoots []float64
	// Change is New over Base less 1, and is infinite from a Base of 0. Low and
	// High bound its 95% interval, which is not adjusted for the number of figures.
	Change, Low, High float64
	// P is the one-sided p-value of a rise, multiplied by the number of figures
	// that were tested.
	P float64
	// Threshold is the change that fails, or 0 for a figure that is not gated.
	Threshold float64
	// Primary marks the figures whose evidence a pass needs.
	Primary bool
	Verdict Verdict
	// Why is the reason for the verdict in plain words.
	Why string
	// BootsNeeded is the boots a side that would likely settle an inconclusive
	// figure, or 0 when more boots would not.
	BootsNeeded int
}

// Difference is one way in which two hosts differ. An empty side is unknown or
// unset.
type Difference struct {
	What string `json:"what"`
	Base string `json:"base"`
	New  string `json:"new"`
}

// Results judges next against base. It returns [ErrUnlike] for results that differ
// in a way that options does not allow.
func Results(base, next *result.Result, options Options) (*Comparison, error) {
	o := judge.Options{Allow: options.Allow, Workloads: options.Workloads, Alpha: options.Alpha, Interleaved: options.Interleaved}
	if options.Policy != nil {
		o.Policy = options.Policy.rules
	}
	judged, err := judge.Results(base, next, o)
	if err != nil {
		return nil, err
	}
	c := &Comparison{Verdict: Verdict(judged.Verdict), Unchecked: judged.Unchecked, Notes: judged.Notes, Base: base, New: next}
	for _, d := range likeness.Between(base.Origin, next.Origin) {
		c.Differences = append(c.Differences, Difference(d))
	}
	for _, w := range judged.Workloads {
		findings := make([]Finding, len(w.Figures))
		for i, f := range w.Figures {
			findings[i] = findingOf(f)
		}
		found := Workload{Name: w.Name, Verdict: Verdict(w.Verdict), Problem: strings.Join(w.Problems, "; "), Findings: findings}
		if w.Weight != nil {
			found.Cycles = &Cycles{w.Weight.Low, w.Weight.High}
		}
		c.Workloads = append(c.Workloads, found)
	}
	return c, nil
}

func findingOf(f *judge.Figure) Finding {
	low, high, p := f.Interval()
	base, next := f.Levels()
	baseBoots, newBoots := f.Samples()
	return Finding{
		Workload: f.Workload, Event: f.Event, Reason: f.Reason, Metric: f.Metric, Label: f.Label, Unit: f.Unit,
		Base: base, New: next, BaseBoots: baseBoots, NewBoots: newBoots, Change: f.Change(), Low: low, High: high, P: p,
		Threshold: f.Threshold, Primary: f.Primary, Verdict: Verdict(f.Verdict), Why: f.Why(), BootsNeeded: f.BootsNeeded,
	}
}

// The values of [Finding.Metric], which docs/verdict.md defines.
const (
	MetricCycles        = figure.Cycles
	MetricRoundTrip     = figure.RoundTrip
	MetricTotal         = figure.Total
	MetricTime          = figure.Time
	MetricWindow        = figure.Window
	MetricTail          = figure.Tail
	MetricWorstVCPU     = figure.WorstVCPU
	MetricWorstIdleRate = figure.WorstIdle
	MetricTrimmedMean   = figure.TrimmedMean
	MetricP99           = figure.P99
	MetricRate          = figure.Rate
	MetricIdleRate      = figure.IdleRate
	MetricHostCPU       = figure.HostCPU
	MetricStart         = figure.Start
	MetricStalls        = figure.Stalls
	MetricCount         = figure.Count
	MetricMean          = figure.Mean
	MetricSum           = figure.Sum
	MetricMax           = figure.Max
	// MetricFaults counts the host kernel's warnings and oopses, and MetricLost marks an
	// exit that a workload exists to cause and no longer does.
	MetricFaults = figure.Faults
	MetricLost   = figure.Lost
	// MetricFigure is one of a workload's own figures, and MetricFigureHigher one that is better when higher.
	MetricFigure       = figure.Own
	MetricFigureHigher = figure.OwnHigher
)

// The values of [Finding.Event] for figures that belong to no row. Those of rows
// are in package result.
const (
	EventGuest    = figure.GuestEvent
	EventWorkload = figure.WorkloadEvent
	EventHost     = figure.HostEvent
)

// Errors that [errors.Is] finds in those of this package.
var (
	// ErrUnlike means results that differ in a way that [Options.Allow] does not name.
	ErrUnlike error = likeness.ErrUnlike
	// ErrNoWorkload means that neither result has a workload that was asked for, or any.
	ErrNoWorkload error = judge.ErrNoWorkload
	// ErrTooLarge means results with too many workloads, boots or rows.
	ErrTooLarge error = judge.ErrTooLarge
	// ErrBadPolicy means a policy that cannot be read, or has a mistake.
	ErrBadPolicy error = badPolicy
)

const badPolicy fault.Kind = "the policy cannot be used"
