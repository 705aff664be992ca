package text

import (
	"fmt"
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/base/plain"
)

// surveyed is how many events are looked at before any is passed on.
const surveyed = 4096

// A survey is the first events of a text, which in a paste are all of them. They
// show what the lines lack, and so what can be made of them.
type survey []item

func (s survey) count(is func(*item) bool) (n int) {
	for i := range s {
		if is(&s[i]) {
			n++
		}
	}
	return n
}

func (s survey) has(kind arch.Kind) bool {
	return slices.ContainsFunc(s, func(it item) bool { return it.Kind == kind })
}

// dropLineNumbers forgets thread ids that stand alone and rise with every line.
func (s survey) dropLineNumbers() {
	var last int32
	lines := 0
	for _, it := range s {
		if it.isGap() || it.implied {
			continue
		}
		if !it.unnamed || it.Thread <= last {
			return
		}
		last, lines = it.Thread, lines+1
	}
	for i := 0; i < len(s) && lines > 1; i++ {
		s[i].Thread = 0
	}
}

// holdsDeltas reports whether the time column is the time since the line before.
func (s survey) holdsDeltas() bool {
	var last uint64
	restarts := s.count(func(it *item) bool {
		restart := it.stamped() && it.Time < min(last, 1e9)
		if it.stamped() {
			last = it.Time
		}
		return restart
	})
	return restarts*5 > s.count((*item).pairs)
}

// markLeaps cuts the trace where its time leaps as it does between two excerpts
// that nothing marks as such. The less there is to doubt the leap, the longer it
// must be: a guest can sleep or stall for a while, but rarely runs long with no exit.
func (s survey) markLeaps(warn func(string)) (marked survey) {
	var first, last uint64
	afterProse, afterCut := false, false
	for _, it := range s {
		afterProse, afterCut = afterProse || it.afterProse, afterCut || it.cut
		if it.stamped() {
			leap, least := max(it.Time, last)-last+first-min(it.Time, first), uint64(60e9)
			switch {
			case afterProse:
				least = 100e6
			case len(s) == surveyed:
				least = 1 << 63
			case it.Kind == arch.Exit:
				least = 10e9
			}
			leaps := last > 0 && leap >= least && leap > last-first
			if leaps && !afterCut {
				warn(fmt.Sprintf("the time leaps by %s at line %d, so the text was read as separate excerpts, and no exit was timed across the leap", plain.Time(float64(leap), false), it.line))
				marked = append(marked, item{cut: true})
			}
			if last == 0 || leaps {
				first, last = it.Time, it.Time
			}
			first, last, afterProse, afterCut = min(first, it.Time), max(last, it.Time), false, false
		}
		marked = append(marked, it)
	}
	return marked
}

// A tie says which exit an entry ends.
type tie uint8

const (
	byThread tie = iota
	// byVCPU is for lines that have lost their thread, and byOrder for those of a
	// single vCPU that do not all give its number.
	byVCPU
	byOrder
)

func (s survey) tie() tie {
	vcpus := map[int32]bool{}
	for _, it := range s {
		if it.Kind == arch.Exit && it.stamped() && it.Thread != 0 {
			return byThread
		} else if it.pairs() && it.stamped() {
			vcpus[it.VCPU] = true
		}
	}
	switch {
	case !vcpus[-1]:
		return byVCPU
	case len(vcpus) <= 2:
		return byOrder
	}
	return byThread
}

// pairing counts the exits that an entry ends, and the exits and entries that
// follow one of their own kind.
func (s survey) pairing(t tie) (paired, exitsAgain, entriesAgain int) {
	last := map[int32]arch.Kind{}
	for _, it := range s {
		if it.isGap() {
			clear(last)
		}
		if !it.pairs() || !it.pairable(t) {
			continue
		}
		key := it.Thread
		if t == byVCPU || t == byThread && it.Flags&arch.Shared != 0 {
			key = it.VCPU
		}
		switch before := last[key]; {
		case before == arch.Exit && it.Kind == arch.Entry:
			paired++
		case before == arch.Exit:
			exitsAgain++
		case before == it.Kind:
			entriesAgain++
		}
		last[key] = it.Kind
	}
	return paired, exitsAgain, entriesAgain
}

// obstacle says why the exits cannot be timed, if they cannot.
func (s survey) obstacle(t tie) string {
	var best clock
	for _, it := range s {
		if it.Kind == arch.Exit {
			best = max(best, it.clock)
		}
	}
	pairable := func(kind arch.Kind) bool {
		return s.count(func(it *item) bool { return it.Kind == kind && it.pairable(t) }) > 0
	}
	paired, exitsAgain, entriesAgain := s.pairing(t)
	switch {
	case best == noClock && s.count(func(it *item) bool { return it.unnamed && it.Thread != 0 }) > 0:
		return `the lines have no time stamps; each counts once, so if the numbers in front are those of "uniq -c", give the lines as they were before it`
	case best == noClock:
		return "the lines have no time stamps; print the trace with its time column"
	case best == counter:
		return "the lines have no time stamps, only a number with no unit; print the trace with its time column, and if that counts cycles or events, record with trace_clock=local or mono"
	case best == garbled:
		return "the time stamps touch the column before them, or have lost digits; give the text as the tracer printed it"
	case !s.has(arch.Entry) || t == byThread && pairable(arch.Exit) && !pairable(arch.Entry):
		return "the trace has no entry events, which end an exit; record the entry event too"
	case !pairable(arch.Exit) || t != byThread && exitsAgain+entriesAgain > 0:
		return "the lines do not name their thread, and do not show which entry ends which exit; print the trace with its thread ids (perf script -F +tid)"
	case s.holdsDeltas():
		return "the time column holds the time since the previous line; print the trace without --deltatime"
	case paired == 0 || exitsAgain > paired:
		return "most of them are not followed by their entry; give the trace with no lines left out"
	}
	return ""
}

// standIn returns the kind of event that is counted for an exit where the text
// has none, and says so.
func (s survey) standIn() (arch.Kind, string) {
	const fix = `; record the exit event too, or on arm64, where "perf script" leaves it out, give kvmbench the perf.data itself`
	switch {
	case s.has(arch.Nested):
		return arch.Nested, "the text has only a nested guest's exits, so they are counted but not timed; record kvm_exit and kvm_entry too"
	case s.count(func(it *item) bool { return it.Set == arch.VMGExit }) > 0:
		return arch.Refine, "the text has only an SEV-ES guest's requests, so they are counted but not timed; record kvm_exit and kvm_entry too"
	case s.count((*item).isSureEntry) > 0:
		return arch.Entry, "the text has entries but no exits, so each entry counts as an exit of unknown reason and time, at the address where the guest went on" + fix
	case s.has(arch.Fault):
		return arch.Fault, "the text has page faults but no exits, so each fault counts as an exit of unknown reason and time" + fix
	case s.has(arch.Detail):
		return 0, "the text has no exits, so its hypercalls, addresses, ports and MSRs are counted but not timed" + fix
	}
	return 0, ""
}
