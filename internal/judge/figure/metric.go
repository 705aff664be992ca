package figure

import (
	"maps"
	"math"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/result"
)

// The metrics, as they are spelled in policies and outputs.
const (
	RoundTrip   = "round_trip"
	Total       = "total"
	Time        = "time"
	Window      = "window"
	Tail        = "tail"
	WorstVCPU   = "worst_vcpu"
	WorstIdle   = "worst_idle_rate"
	TrimmedMean = "trimmed_mean"
	P99         = "p99"
	Rate        = "rate"
	IdleRate    = "idle_rate"
	HostCPU     = "host_cpu"
	Start       = "start"
	Stalls      = "stalls"
	Mean        = "mean"
	Sum         = "sum"
	Max         = "max"
	// Count is the number of a class of costly instructions or calls in a typical operation.
	Count = "count"
	// Own and OwnHigher are a workload's own figures, the second where more is better.
	Own       = "figure"
	OwnHigher = "figure_higher"
	// Cycles is what the lab's instructions and costly classes would take on hardware.
	Cycles = "cycles"
	// Faults counts the host kernel's warnings and oopses, and Lost a workload's
	// declared exits that it no longer makes.
	Faults = "faults"
	Lost   = "lost"
	// Failed is the share of a test's boots in which it failed.
	Failed = "failed"
	// Median, Exits and VCPUExits serve the rules, and users never see them.
	Median    = "median"
	Exits     = "exits"
	VCPUExits = "vcpu_exits"
)

// Events of the figures that belong to no row.
const (
	GuestEvent    = "guest"
	WorkloadEvent = "workload"
	HostEvent     = "host"
)

// Thresholds are the rises that fail, as fractions: on a wall clock, on a wall
// clock over many nights, and on the instruction clock. Zero is shown and not gated.
type Thresholds struct{ Wall, Nights, Instructions float64 }

// On returns the threshold of a comparison on the instruction clock, or on a wall clock.
func (t Thresholds) On(instructions bool) float64 {
	if instructions {
		return t.Instructions
	}
	return t.Wall
}

// Metric says how one kind of figure is measured, and how it is judged by default.
type Metric struct {
	Name, Title string
	Thresholds
	// Counts is true for a number of exits, and Divided for a figure per operation or second.
	Counts, Divided bool
	// Varies is true when boots differ in it even on the instruction clock.
	Varies bool
	// Heavy is true when one preemption can multiply it.
	Heavy bool
	// Higher is true when more is better.
	Higher bool
	Hidden bool
	// Like names the metrics whose policy entries apply where this one has none.
	Like []string

	// ofBoot gives a figure of the whole workload, which has this Event and Reason.
	// named gives several, by their reasons. ofRow gives a figure of each row, and
	// ofVCPU of each vCPU. NaN means that it was not measured.
	Event, Reason string
	ofBoot        func(*boot) float64
	named         func(*boot) map[string]float64
	ofRow         func(*cell) float64
	ofVCPU        func(*vcpu) float64
}

var (
	body   = Thresholds{0.05, 0.02, 0.01}
	own    = Thresholds{0.05, 0.02, 0.05}
	whole  = Thresholds{0.05, 0.05, 0.05}
	coarse = Thresholds{0.1, 0.04, 0.1}
)

// Metrics lists every metric, in the order of the outputs.
var Metrics = []Metric{
	{Name: Cycles, Title: "cycles on hardware", Thresholds: Thresholds{0.01, 0.01, 0.01}, Like: []string{RoundTrip, Total}, Event: WorkloadEvent, Reason: "cycles"},
	{Name: RoundTrip, Title: "round trip", Thresholds: body,
		Event: GuestEvent, Reason: "round-trip", ofBoot: func(b *boot) float64 { return measured(b.RoundTrip) }},
	{Name: Own, Thresholds: own, Event: GuestEvent, named: ownFigures(false)},
	{Name: OwnHigher, Thresholds: own, Higher: true, Event: GuestEvent, named: ownFigures(true)},
	{Name: TrimmedMean, Title: "trimmed mean", Thresholds: body, ofRow: func(c *cell) float64 { return c.each(c.typical) }},
	{Name: P99, Title: "p99", Thresholds: Thresholds{0.2, 0.08, 0.2}, Varies: true, Heavy: true, ofRow: func(c *cell) float64 { return c.each(c.p99) }},
	{Name: Rate, Title: "rate", Thresholds: coarse, Counts: true, Divided: true, ofRow: (*cell).count},
	{Name: IdleRate, Title: "idle rate", Thresholds: coarse, Counts: true, Divided: true, ofRow: (*cell).count},
	{Name: Total, Title: "common-path time", Thresholds: body, Divided: true,
		Event: WorkloadEvent, Reason: "total", ofBoot: overExits((*cell).common), ofRow: (*cell).total},
	{Name: Tail, Title: "time in the tail", Thresholds: Thresholds{0.2, 0.2, 0.1}, Divided: true, Heavy: true, Like: []string{TrimmedMean, P99},
		ofRow: func(c *cell) float64 { return c.tail }},
	{Name: Time, Title: "exit time", Thresholds: whole, Divided: true, Varies: true, Heavy: true, Like: []string{Total},
		Event: WorkloadEvent, Reason: "exit-time", ofBoot: overExits((*cell).sum)},
	{Name: Window, Title: "elapsed time", Thresholds: whole, Divided: true, Heavy: true, Like: []string{Total, RoundTrip},
		Event: WorkloadEvent, Reason: "window", ofBoot: (*boot).elapsed},
	{Name: WorstVCPU, Title: "worst vCPU's exit time", Thresholds: Thresholds{0.2, 0.2, 0.2}, Divided: true, Heavy: true,
		Event: WorkloadEvent, Reason: "worst-vcpu", ofVCPU: func(v *vcpu) float64 { return v.time }},
	{Name: WorstIdle, Title: "worst vCPU's idle rate", Thresholds: Thresholds{0.5, 0.2, 0.5}, Counts: true, Divided: true, Heavy: true,
		Event: WorkloadEvent, Reason: "worst-vcpu", ofVCPU: func(v *vcpu) float64 { return v.idle }},
	{Name: HostCPU, Title: "host CPU", Thresholds: coarse, Divided: true,
		Event: HostEvent, Reason: "cpu-time", ofBoot: func(b *boot) float64 { return measured(float64(b.HostCPU)) }},
	{Name: Start, Title: "VM start", Thresholds: coarse, Varies: true,
		Event: HostEvent, Reason: "vm-start", ofBoot: func(b *boot) float64 { return measured(float64(b.Start)) }},
	{Name: Count, Title: "count", Thresholds: Thresholds{0.2, 0.2, 0.2}, Event: result.Costly, named: costly},
	{Name: Faults, Title: "warnings and oopses", Event: HostEvent, Reason: "kernel-log"},
	{Name: Lost, Title: "lost"},
	{Name: Failed, Title: "failed", Event: WorkloadEvent, Reason: "test"},
	{Name: Stalls, Title: "stalls", Counts: true, Divided: true,
		Event: WorkloadEvent, Reason: "stalls", ofBoot: overExits(func(c *cell) float64 { return float64(c.Stalls) })},
	{Name: Mean, Title: "mean", ofRow: func(c *cell) float64 { return c.each(c.sum() / c.count()) }},
	{Name: Sum, Title: "sum", Divided: true, ofRow: (*cell).sum},
	{Name: Max, Title: "max", ofRow: func(c *cell) float64 { return c.each(float64(c.Time.Max)) }},
	{Name: Median, Hidden: true, ofRow: func(c *cell) float64 { return c.each(c.median) }},
	{Name: Exits, Hidden: true, Counts: true, Divided: true, Event: WorkloadEvent, ofBoot: func(b *boot) float64 { return float64(CountExits(*b.Boot)) }},
	{Name: VCPUExits, Hidden: true, Counts: true, Divided: true, Event: WorkloadEvent, ofVCPU: func(v *vcpu) float64 { return v.exits }},
}

func measured(value float64) float64 {
	if value > 0 && !math.IsInf(value, 0) {
		return value
	}
	return math.NaN()
}

// ownFigures gives those of a workload's own figures that are better when higher, or the others.
func ownFigures(higher bool) func(*boot) map[string]float64 {
	return func(b *boot) map[string]float64 {
		values := map[string]float64{}
		for _, f := range b.Figures {
			switch {
			case f.Higher != higher:
			case f.Traced != nil && b.side.other.tracedOnly(f.Name):
				values[f.Name] = *f.Traced
			default:
				values[f.Name] = f.Value
			}
		}
		return values
	}
}

// costly returns what hardware would run of each class in a boot's typical operation.
// A wider class includes its parts.
func costly(b *boot) map[string]float64 {
	if b.work == nil {
		return nil
	}
	counts := maps.Clone(b.work.Costly)
	for name, n := range b.work.Costly {
		if class, _ := instruction.Lookup(name); class.Within != "" {
			counts[class.Within] += n
		}
	}
	for name, n := range b.Profile.Costly {
		if class, _ := instruction.Lookup(name); class.Priced() && !b.side.other.counted(name) && !b.side.other.counted(class.Within) {
			counts[name] = n // This side alone counted it.
		}
	}
	return counts
}

// Lookup returns the named metric, or one with no name.
func Lookup(name string) *Metric {
	for i := range Metrics {
		if Metrics[i].Name == name {
			return &Metrics[i]
		}
	}
	return &Metric{}
}

// Sign is 1, or -1 where more is better. A figure times its sign is a cost.
func (m *Metric) Sign() float64 {
	if m.Higher {
		return -1
	}
	return 1
}
