package compare

import (
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
)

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
