package text

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/result"
)

// An item is an event, with what its line says about how far to trust it. One of
// no kind stands for lines that are missing.
type item struct {
	arch.Event
	// depth is that of the mail quoting.
	line, depth int32
	clock       clock
	// unnamed says that the thread id has no name before it.
	unnamed bool
	// implied says that the event has no line, but follows from an exit's fields.
	implied bool
	// afterProse says that a sentence stands before the line, and cut that the
	// missing lines were left out on purpose.
	afterProse, cut bool
}

func (it *item) isGap() bool   { return it.Kind == 0 || it.Kind == arch.Lost }
func (it *item) pairs() bool   { return it.Kind == arch.Exit || it.Kind == arch.Entry }
func (it *item) stamped() bool { return it.clock >= microseconds }
func (it *item) isPort() bool  { return it.Set == arch.PortIn || it.Set == arch.PortOut }

func (it *item) pairable(t tie) bool { return it.stamped() && (it.Thread != 0) == (t == byThread) }

// isSureEntry tells an entry from prose that mentions one.
func (it *item) isSureEntry() bool {
	return it.Kind == arch.Entry && (it.clock != noClock || it.Address != 0 || it.VCPU >= 0)
}

const (
	// remembered is how many events a later quotation is checked against. A mail
	// holds far fewer.
	remembered = 1 << 15
	// leastForRate is how many events that are only counted must have a time, for
	// their first and last to be taken for the ends of a recording.
	leastForRate = 100
)

// feeder passes events on to the engine, once it has seen enough of them to
// tell whether they can be timed.
type feeder struct {
	engine *pair.Engine
	survey survey
	// context has the events that play no part in pairing, until the survey is over.
	context []item
	// decided says that the survey is over, and the rest what it found.
	decided, timed, deltas bool
	tie                    tie
	standIn                arch.Kind
	// vendor is the set of the x86 reasons that had names.
	vendor arch.Set
	// ports says that the text has events for ports, so that none need be implied.
	ports bool

	previous item
	// broken says that events are missing since the last one passed on, and cut
	// that they were left out on purpose. Then the text is excerpts.
	broken, cut, excerpts bool
	passed                int
	// A passage is a run of lines at one depth of quoting, in time order.
	passage int
	seen    map[arch.Event]sighting
	// outside has the vCPUs with an open exit, where the tie is byVCPU.
	outside map[int32]bool
	// first and last bound the time stamps of the events that are only counted.
	first, last, stamps uint64

	coarse            bool
	repeated, trimmed uint64
}

type sighting struct{ passage, position int }

func (f *feeder) add(it *item) {
	if f.decided {
		f.pass(it)
		return
	}
	f.survey = append(f.survey, *it)
	if len(f.survey) == surveyed {
		f.decide()
	}
}

// gap marks lines that cannot be read, or with lost, events that were dropped.
func (f *feeder) gap(lost bool, count uint64) {
	it := item{Event: arch.Event{Code: count}}
	if lost {
		it.Kind = arch.Lost
	}
	f.add(&it)
}

func (f *feeder) decide() {
	s := f.survey
	f.decided, f.survey, f.deltas = true, nil, s.holdsDeltas()
	s.dropLineNumbers()
	if !f.deltas {
		s = s.markLeaps(f.engine.Warn)
	}
	if f.ports {
		s = slices.DeleteFunc(s, func(it item) bool { return it.implied && it.isPort() })
	}
	f.tie = s.tie()
	var caveat string
	switch obstacle := s.obstacle(f.tie); {
	case !s.has(arch.Exit):
		f.standIn, caveat = s.standIn()
	case obstacle != "":
		caveat = "exits are counted but not timed, because " + obstacle
	default:
		f.timed, caveat = true, map[tie]string{
			byVCPU:  "the lines do not name their thread, so exits were paired with entries by their vCPU's number, as if of one VM",
			byOrder: "the lines do not name their thread, but exits and entries alternate, so they were paired as if of one vCPU",
		}[f.tie]
	}
	if caveat != "" {
		f.engine.Warn(caveat)
	}
	for i := range s {
		if set := s[i].Set; set == arch.VMX || set == arch.SVM {
			f.vendor = set
		}
	}
	for i := range s {
		f.passContext(s[i].line)
		f.pass(&s[i])
	}
	f.passContext(math.MaxInt32)
}

func (f *feeder) pass(it *item) {
	switch {
	case it.Kind == 0:
		f.broken, f.cut = true, f.cut || it.cut
		clear(f.outside)
		return
	case it.Kind == arch.Lost:
		f.engine.Add(&it.Event)
		clear(f.outside)
		return
	case it.Set == arch.VMX || it.Set == arch.SVM:
		f.vendor = it.Set
	case it.Set == arch.Unnamed && (it.Kind == arch.Exit || it.Kind == arch.Nested):
		it.Set = f.vendor
	}
	switch {
	case !f.timed:
		if it.stamped() && !f.deltas && f.isRepeat(it) {
			return
		}
		f.count(it)
	case !it.pairable(f.tie):
		if it.pairs() {
			f.trimmed, f.broken = f.trimmed+1, true
		}
		return
	case f.isRepeat(it):
		return
	default:
		f.coarse = f.coarse || it.clock == microseconds
		if f.broken && f.passed > 0 {
			f.engine.Add(&arch.Event{Kind: arch.Lost})
		}
		if f.tie == byVCPU {
			f.place(it)
		}
	}
	f.excerpts = f.excerpts || f.cut && f.passed > 0
	f.broken, f.cut = false, false
	f.passed++
	f.engine.Add(&it.Event)
}

// count prepares an event that is counted and not timed.
func (f *feeder) count(it *item) {
	it.Flags |= arch.Untimed
	if it.stamped() && !f.deltas {
		if f.stamps == 0 {
			f.first = it.Time
		}
		f.first, f.last, f.stamps = min(f.first, it.Time), max(f.last, it.Time), f.stamps+1
	} else if f.passed > 0 && it.depth != f.previous.depth {
		f.engine.Warn("the text quotes a trace at several depths, as a mail does, and has no times to tell repeats by, so repeated lines are counted again")
	}
	f.previous = *it
	if it.Kind == arch.Exit {
		f.standIn = 0
	} else if it.Kind == f.standIn && (it.Kind != arch.Entry || it.isSureEntry()) {
		exit := it.Event
		exit.Kind = arch.Exit
		if it.Kind != arch.Nested && it.Kind != arch.Refine {
			exit.Set, exit.Code = f.engine.Named(result.UnknownReason)
		}
		f.engine.Add(&exit)
	}
}

// place gives an event with neither thread nor vCPU to the one vCPU that has an
// open exit. If several have, it can only be counted.
func (f *feeder) place(it *item) {
	switch {
	case it.Kind == arch.Exit && len(f.outside) < maxThreads:
		f.outside[it.VCPU] = true
	case it.pairs():
		delete(f.outside, it.VCPU)
	case it.VCPU >= 0:
	case len(f.outside) == 1:
		it.VCPU = slices.Collect(maps.Keys(f.outside))[0]
	case it.Kind == arch.Detail || len(f.outside) > 1:
		it.Flags |= arch.Untimed
	}
}

// isRepeat reports whether an earlier passage held the same event. Within one
// passage equal events are distinct, since two can share a microsecond.
func (f *feeder) isRepeat(it *item) bool {
	if f.passed > remembered {
		return false
	}
	if it.depth != f.previous.depth || it.Time < f.previous.Time {
		f.passage++
	}
	f.previous = *it
	key := it.Event
	if key.Kind == arch.Entry {
		key.Address = 0 // It is read only until the first exit.
	}
	if first, ok := f.seen[key]; ok && first.passage != f.passage {
		if !it.implied {
			f.repeated++
		}
		f.broken, f.cut = first.position != f.passed-1, false
		return true
	}
	f.seen[key] = sighting{f.passage, f.passed}
	return false
}

func (f *feeder) finish(in *pair.Input) {
	if !f.decided {
		f.decide()
	}
	if f.stamps >= leastForRate && f.stamps == uint64(f.passed) {
		in.Window = f.last - f.first
	}
	in.Excerpts = f.excerpts
	if f.excerpts {
		f.engine.Warn("the text holds excerpts with lines cut between them, so the counts are of those alone, and rates are unknown")
	}
	if f.coarse {
		f.engine.Tick = 1e3
		f.engine.Warn("the time stamps are whole microseconds, which is coarse for exits; " +
			`give kvmbench the recording itself, or print it with "perf script --ns" or "trace-cmd report -t"`)
	}
	if f.repeated > 0 {
		f.engine.Warn(fmt.Sprintf("%s lines repeat earlier ones, as in a quoted mail, and were counted once", plain.Count(f.repeated)))
	}
	if f.trimmed > 0 {
		f.engine.Warn(fmt.Sprintf("%s exit or entry lines lack a time or a thread, and were left out", plain.Count(f.trimmed)))
	}
}
