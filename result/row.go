package result

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Key names a row: its kind, and its reason as the kernel or perf spells it.
type Key struct {
	Event  string `json:"event"`
	Reason string `json:"reason"`
}

// IsExit reports whether the rows of this kind are the exits themselves, which other kinds repeat.
func (k Key) IsExit() bool { return k.Event == VMExit || k.Event == Nested }

// Row is the exits of one reason in one boot. There is one for each key and vCPU,
// and in a recording for each VM. The first release merged a run's vCPUs as number 0.
type Row struct {
	Key
	// Label describes a well-known address, port or MSR.
	Label string `json:"label,omitempty"`
	// VM is the VMM's process id in a recording, or 0 when it is not known.
	VM int `json:"vm,omitempty"`
	// VCPU is the vCPU's number, or -1 when it is not known.
	VCPU int `json:"vcpu,omitempty"`
	// Idle marks exits whose time is the guest's own waiting.
	Idle bool `json:"idle,omitempty"`
	// Time is the distribution of whole exits, from exit to next entry.
	Time Distribution `json:"time"`
	// Open counts the exits that had not re-entered the guest when the window or the
	// recording ended, and OpenTime is their time up to that end. They are not in Time,
	// which is empty in a row that has no others.
	Open     uint64 `json:"open,omitempty"`
	OpenTime uint64 `json:"open_ns,omitempty"`
	// Lacks says what the source did not give, each value implying the ones
	// before it: "quantiles", "extremes" (minimum and maximum) or "time".
	Lacks string `json:"lacks,omitempty"`
	// Bucketed says that Time was filled from a coarse histogram. Its quantiles are then
	// right to one bucket of that, and its sum and extremes are estimates.
	Bucketed bool `json:"bucketed,omitempty"`
	// Rate is the samples a second, where the source states that and not the boot's Window.
	Rate *float64 `json:"rate_per_s,omitempty"`
	// VMMExits counts the exits that went out to the VMM.
	VMMExits uint64 `json:"vmm_exits,omitempty"`
	// VMMTime is the part of Time.Sum that came after the kernel handed over,
	// without what is in Preempted and Blocked.
	VMMTime uint64 `json:"vmm_ns,omitempty"`
	// Stalls counts non-idle exits that took over a millisecond.
	Stalls uint64 `json:"stalls,omitempty"`
	// Preempted and Blocked are the parts of Time.Sum for which the vCPU was off its
	// CPU: runnable, and asleep. They are known if the boot is [Boot.Scheduled].
	Preempted uint64 `json:"preempted_ns,omitempty"`
	Blocked   uint64 `json:"blocked_ns,omitempty"`
	// Slept is the part of an idle row's time for which the guest had nothing to do.
	// It is 0 where the trace does not tell.
	Slept uint64 `json:"slept_ns,omitempty"`
	// Returns divides VMMTime by KVM_EXIT_* reason. One exit may return several times.
	Returns []Portion `json:"returns,omitempty"`
	// PreemptedBy divides Preempted by the task that had the CPU.
	PreemptedBy []Portion `json:"preempted_by,omitempty"`

	// Only a row of exits has the rest.

	// GuestTime is how long the guest ran before these exits, each since its vCPU's last entry.
	GuestTime uint64 `json:"guest_ns,omitempty"`
	// OverTime counts the exits that began in each of the boot's Steps, as far as the
	// last that has any. [Merge] leaves it out.
	OverTime []uint64 `json:"over_time,omitempty"`
}

var lacking = []string{"", "quantiles", "extremes", "time"}

// Merge adds up the rows that share a key and are both idle or both not,
// whatever their boot, VM and vCPU. It sorts by kind of row and then by falling
// count, and leaves its argument alone.
func Merge(rows []Row) []Row {
	type identity struct {
		Key
		idle bool
	}
	var merged []Row
	index := map[identity]int{}
	for _, row := range rows {
		i, ok := index[identity{row.Key, row.Idle}]
		if !ok {
			i = len(merged)
			index[identity{row.Key, row.Idle}] = i
			merged = append(merged, Row{Key: row.Key, Label: row.Label, Idle: row.Idle, Bucketed: row.Bucketed, Rate: new(0.0)})
		}
		into := &merged[i]
		into.Time.Merge(&row.Time)
		into.Lacks = lacking[max(0, slices.Index(lacking, into.Lacks), slices.Index(lacking, row.Lacks))]
		into.Open += row.Open
		into.OpenTime += row.OpenTime
		into.Bucketed = into.Bucketed && row.Bucketed
		if into.Rate != nil && row.Rate != nil {
			*into.Rate += *row.Rate
		} else {
			into.Rate = nil
		}
		into.VMMExits += row.VMMExits
		into.VMMTime += row.VMMTime
		into.Stalls += row.Stalls
		into.Preempted += row.Preempted
		into.Blocked += row.Blocked
		into.Slept += row.Slept
		into.GuestTime += row.GuestTime
		into.Returns = mergePortions(into.Returns, row.Returns)
		into.PreemptedBy = mergePortions(into.PreemptedBy, row.PreemptedBy)
	}
	slices.SortStableFunc(merged, func(a, b Row) int {
		return cmp.Or(
			cmp.Compare(slices.Index(kinds, a.Event), slices.Index(kinds, b.Event)),
			cmp.Compare(b.Time.Count, a.Time.Count),
			cmp.Compare(a.Reason, b.Reason))
	})
	return merged
}

var kinds = []string{VMExit, Nested, HCall, MMIO, IOPort, MSR, Counter}

// Rows returns the workload's rows, merged over its boots.
func (w *Workload) Rows() []Row {
	var rows []Row
	for _, boot := range w.Boots {
		rows = append(rows, boot.Rows...)
	}
	return Merge(rows)
}

// IsRecording reports whether the workload was traced or imported, and not run by
// kvmbench, which could then not run it again.
func (w *Workload) IsRecording() bool { return w.Hash == "" }

// Portion is the part of a row's time that has one cause: a reason for returning to
// the VMM, or a task that had the vCPU's CPU.
type Portion struct {
	Name string `json:"name"`
	// Thread is the task's id. It is 0 for an idle CPU, and for several tasks together.
	Thread int    `json:"thread,omitempty"`
	Count  uint64 `json:"count"`
	Time   uint64 `json:"time_ns"`
}

// mergePortions adds more to those portions of into that have the same name and
// thread, and sorts by falling time. It leaves more alone.
func mergePortions(into, more []Portion) []Portion {
	for _, p := range more {
		i := slices.IndexFunc(into, func(q Portion) bool { return q.Name == p.Name && q.Thread == p.Thread })
		if i < 0 {
			into = append(into, p)
			continue
		}
		into[i].Count += p.Count
		into[i].Time += p.Time
	}
	slices.SortStableFunc(into, func(a, b Portion) int { return cmp.Compare(b.Time, a.Time) })
	return into
}

// Steps divides a recording into equal lengths of time, for [Row.OverTime]. The
// last step is cut short by End.
type Steps struct {
	// Start and End are on the trace's clock.
	Start  uint64 `json:"start_ns"`
	End    uint64 `json:"end_ns"`
	Length uint64 `json:"length_ns"`
}

// UnknownReason is the reason of exits whose source counts them without saying
// why they happened.
const UnknownReason = "unknown"

// Partial says that a boot has only some of the rows of one kind, as when a table
// was trimmed before it was pasted. The other rows are unknown, not zero.
type Partial struct {
	Event string `json:"event"`
	// Total counts the exits of this kind, with those that are in no row. It is 0
	// when that is not known.
	Total uint64 `json:"total,omitempty"`
	// Estimated says that Total was worked out from rounded percentages.
	Estimated bool `json:"estimated,omitempty"`
}

// Omits reports whether the boot has no row for key and yet may have had such
// exits: rows of that kind were cut, the source shows none of that kind, or it
// does not name its reasons.
func (b *Boot) Omits(key Key) bool {
	var hasKind, summary, unnamed bool
	for i := range b.Rows {
		row := &b.Rows[i]
		if row.Key == key {
			return false
		}
		hasKind = hasKind || row.Event == key.Event
		summary = summary || row.Lacks != ""
		unnamed = unnamed || row.Key == Key{key.Event, UnknownReason}
	}
	return key.Event == Counter || unnamed || key.Reason == UnknownReason || summary && !hasKind ||
		slices.ContainsFunc(b.Partial, func(p Partial) bool { return p.Event == key.Event })
}

// Figure is a number that a workload reports of itself, once in each boot. Reports
// and comparisons list it under the event "guest", with its name as the reason.
type Figure struct {
	Name string `json:"name"`
	// Value is never negative. Unlike a boot's other figures, it may be a measured 0.
	Value float64 `json:"value"`
	// Traced is its value in a second boot, whose exits were traced. A user's workload has it.
	Traced *float64 `json:"traced,omitempty"`
	// Unit is any text. A time in "ns" is on the result's clock.
	Unit string `json:"unit,omitempty"`
	// Higher is true when more is better.
	Higher bool `json:"higher,omitempty"`
	// Slack is set for a coarse figure, such as one of KVM's own statistics, and is the
	// least change that matters.
	Slack float64 `json:"slack,omitempty"`
}

// CheckFigures returns an error if figures could not be stored in a [Boot].
func CheckFigures(figures []Figure) error {
	taken := map[string]bool{"": true, "round-trip": true}
	for _, f := range figures {
		if taken[f.Name] {
			return fmt.Errorf("the figure name %q is empty, repeated or reserved", f.Name)
		}
		if !(f.Value >= 0 && f.Slack >= 0 && (f.Traced == nil || *f.Traced >= 0)) || math.IsInf(f.Value+f.Slack, 0) {
			return fmt.Errorf("the figure %q is negative or not a number", f.Name)
		}
		taken[f.Name] = true
	}
	return nil
}

// UnitOn returns the figure's unit on a clock, where a time in "ns" may be instructions.
func (f Figure) UnitOn(clock string) string {
	if what, _, _ := strings.Cut(f.Unit, "/"); what == ClockWall {
		return clock + f.Unit[len(what):]
	}
	return f.Unit
}
