package figure

import (
	"fmt"
	"slices"

	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/result"
)

// CountExits counts the exits in the boots' rows.
func CountExits(boots ...result.Boot) (exits uint64) {
	for _, boot := range boots {
		for i := range boot.Rows {
			if row := &boot.Rows[i]; row.IsExit() {
				exits += row.Time.Count
			}
		}
	}
	return exits
}

// Holed reports whether a boot's trace lacks events, so that its rows cannot be judged.
func Holed(b *result.Boot) bool {
	unpaired := float64(b.Losses.Unpaired + b.Losses.OutOfOrder)
	return b.Losses.Lost > 0 || b.Losses.Gaps > 0 || unpaired > max(tuning.Few, tuning.Unpaired*float64(CountExits(*b)))
}

// IsCause reports whether a workload exists to cause a row's exits. It declares them by their plain reasons.
func IsCause(w *result.Workload, key result.Key) bool {
	return slices.Contains(w.Causes, key) || slices.Contains(w.Causes, Plain(key))
}

// Missing returns the rows that a workload exists to cause and no longer does.
func Missing(w *result.Workload) []result.Key {
	missing := slices.Clone(w.Missing)
	for _, cause := range w.Causes {
		lacks := func(b result.Boot) bool {
			return !Holed(&b) && !slices.ContainsFunc(b.Rows, func(r result.Row) bool { return (r.Key == cause || Plain(r.Key) == cause) && r.Time.Count > 0 })
		}
		if !slices.Contains(missing, cause) && slices.ContainsFunc(w.Boots, lacks) {
			missing = append(missing, cause)
		}
	}
	return missing
}

// Tabular reports whether a boot comes from a table, which lacks the distributions
// and perhaps some rows.
func Tabular(b *result.Boot) bool {
	counters := 0
	for i := range b.Rows {
		if row := &b.Rows[i]; row.Event == result.Counter {
			counters++
		} else if !row.Idle && row.Lacks != "" {
			return true
		}
	}
	// A run has counters too, and may have no exits.
	return len(b.Partial) > 0 || counters > 0 && counters == len(b.Rows) && b.HostCPU+b.Ops == 0
}

// Coarse reports whether a boot's clock could not time its exits: zeros reach into
// their body or, where the step of the time stamps is known and allowed for, fill it.
func Coarse(b *result.Boot) bool {
	var all result.Distribution
	for i := range b.Rows {
		if r := &b.Rows[i]; !r.Idle && r.Lacks == "" {
			all.Merge(&r.Time)
		}
	}
	if b.Tick > 0 {
		return all.Quantile(1-tuning.Tail) == 0
	}
	return all.Quantile(tuning.Tail) == 0
}

// Mark returns what tells a boot on a wall clock from any other. Two never agree to
// the nanosecond unless one is a copy.
func Mark(b *result.Boot) string {
	mark := fmt.Append(nil, b.Ops, b.Window, b.RoundTrip, b.HostCPU, b.Start, b.Figures)
	for i := range b.Rows {
		mark = fmt.Append(mark, b.Rows[i].Key, b.Rows[i].Time.Count, b.Rows[i].Time.Sum)
	}
	return string(mark)
}

// Repeats reports whether a workload is known to repeat on the instruction clock, so
// that one boot can stand for all. The bare-metal guests do, and show it by the exits
// that they declare. A recording's maker chose the clock.
func Repeats(w *result.Workload) bool {
	return !w.Varies && (w.Loop || len(w.Causes) > 0 || w.IsRecording())
}
