package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/result"
)

// admit decides what evidence each side has of a workload, and gates its figures.
func admit(name string, base, next *result.Result, o *Options) *Workload {
	w := &Workload{Name: name, options: o}
	a, b := base.Workload(name), next.Workload(name)
	if !w.bothRan(a, b, base.Origin.Edition) {
		return w
	}
	w.lab = base.Origin.Clock == result.ClockInstructions && next.Origin.Clock == result.ClockInstructions
	w.repeats, w.loop = figure.Repeats(a) || figure.Repeats(b), a.Loop && b.Loop
	w.retraced = likeness.Retraced(base.Origin, next.Origin)
	a, b, unnested := figure.Alike(a, b)
	w.retimed = unnested && !a.IsRecording()
	if w.retimed {
		w.unchecked = append(w.unchecked, "traced times, since only one side traced which exits were a nested guest's")
	}
	// The selftests that have a profile time one thread while another spins.
	w.untimed = w.lab && (b.Contended || b.Test && slices.ContainsFunc(a.Boots, profiled) && slices.ContainsFunc(b.Boots, profiled))
	if w.untimed {
		w.retimed, w.unchecked = true, append(w.unchecked, "times under contention, since the lab's threads share one clock")
	} else if w.lab && next.Origin.Lab != "" && next.Origin.CPUs > 1 {
		w.retimed, w.unchecked = true, append(w.unchecked, "traced times, which hold what the lab's other CPUs ran meanwhile")
	}
	if a.Test && b.Test && !w.admitTest(a, b) {
		return w
	}
	w.base, w.next = figure.Pair(w.usable("base", *a), w.usable("new", *b), &next.Origin)
	for _, cause := range figure.Missing(a) {
		w.flawed(Error, fmt.Sprintf("the base has no %s %s, which the workload exists to cause", cause.Event, cause.Reason))
	}
	if w.base.Per() == figure.PerBoot && len(a.Boots[0].Rows) > 0 {
		w.notes = append(w.notes, note{text: "The source gives no duration, so counts are compared as if every recording were equally long"})
	}
	w.match()
	w.weigh(next.Origin.Arch)
	w.gate()
	if w.lab && base.Origin.Lab != "" {
		w.noteUncounted(next.Origin.Arch)
	}
	return w
}

func profiled(b result.Boot) bool { return b.Profile != nil }

// admitTest judges a test's outcome, and reports whether both sides always passed, so that its
// figures mean something. A test is not written to repeat, so its exits' times are only shown.
func (w *Workload) admitTest(base, next *result.Workload) bool {
	failed := func(of *result.Workload) (share float64, why string) {
		failures := slices.DeleteFunc(slices.Clone(of.Boots), func(b result.Boot) bool { return b.Failure == "" })
		if len(failures) > 0 {
			why = failures[0].Failure
		}
		return float64(len(failures)) / float64(len(of.Boots)), why
	}
	was, before := failed(base)
	is, why := failed(next)
	w.retimed, w.test = true, true
	switch {
	case was == 0 && is == 0:
		return true
	case is == 0:
		w.flawed(Pass, "the test failed in the base, and now passes")
	case was == 1 || was > 0 && is < 1:
		if why != before {
			why += "; in the base: " + before
		}
		w.flawed(Info, "the test fails on both sides: "+why)
	default:
		f := w.event(figure.ID{Workload: w.Name}.Whole(figure.Failed), was, is, "the test now fails: "+why)
		if f.Verdict == Regression && (was > 0 || is < 1) {
			f.Verdict, f.Detail = Inconclusive, fmt.Sprintf("the test fails in %.0f%% of the boots, and did in %.0f%%: %s", 100*is, 100*was, why)
		}
		if f.Verdict == Regression && !slices.ContainsFunc(next.Boots, func(b result.Boot) bool { return !b.TimedOut || b.Window > tuning.Unproven*base.Boots[0].Window }) {
			f.Verdict, f.Detail = Inconclusive, "the test now runs into its limit, and was near it before; measure both sides with a longer --timeout"
		}
		w.applyPolicy(f)
		w.Figures, w.flaw = []*Figure{f}, f.Verdict
	}
	return false
}

// flawed records missing evidence, and the verdict that it forces.
func (w *Workload) flawed(verdict Verdict, problem string) {
	w.flaw = Worse(w.flaw, verdict)
	if !slices.Contains(w.Problems, problem) {
		w.Problems = append(w.Problems, problem)
	}
}

func (w *Workload) bothRan(base, next *result.Workload, baseEdition int) bool {
	unsupported := func(w *result.Workload) bool { return w != nil && w.Unsupported != "" }
	switch {
	case unsupported(next) && (base == nil || unsupported(base)):
		w.flawed(Info, "unsupported: "+next.Unsupported)
	case unsupported(base) && next == nil:
		w.flawed(Info, "unsupported: "+base.Unsupported)
	case next == nil:
		w.flawed(Error, "missing from the new result; run it, or name the workloads to compare with --workload")
	case unsupported(next):
		w.flawed(Error, "ran in the base, and is now unsupported: "+next.Unsupported)
	case len(next.Boots) == 0:
		w.flawed(Error, "has no boots in the new result: "+cmp.Or(next.Error, "measure it again"))
	case base == nil && next.Since > baseEdition && next.Error != "":
		w.flawed(Error, "stopped short on the new side: "+next.Error)
	case base == nil && next.Since > baseEdition:
		w.flawed(Info, "not yet judged: the kvmbench that measured the base did not have it; save a new baseline")
	case next.Test && (base == nil || unsupported(base)):
		w.flawed(Info, "not judged: the base skipped this test, or did not have it")
	case base == nil || unsupported(base):
		w.flawed(Inconclusive, "did not run in the base; measure a base that has it, or name the workloads to compare with --workload")
	case len(base.Boots) == 0:
		w.flawed(Error, "has no boots in the base: "+cmp.Or(base.Error, "measure it again"))
	default:
		return true
	}
	return false
}

// usable records what is wrong with one side, and returns it without its copies and
// its spoilt boots. If all are spoilt they stay, to be shown.
func (w *Workload) usable(side string, of result.Workload) *result.Workload {
	if of.Error != "" {
		w.flawed(Error, fmt.Sprintf("stopped short on the %s side: %s", side, of.Error))
	}
	drop := func(spoilt func(*result.Boot) bool) (dropped, had int) {
		had = len(of.Boots)
		kept := slices.DeleteFunc(slices.Clone(of.Boots), func(b result.Boot) bool { return spoilt(&b) })
		if len(kept) > 0 {
			of.Boots = kept
		}
		return had - len(kept), had
	}
	seen := map[string]int{}
	if copies, _ := drop(func(b *result.Boot) bool {
		mark := figure.Mark(b)
		seen[mark]++
		return of.IsRecording() && !w.lab && seen[mark] > 1
	}); copies > 0 {
		w.notes = append(w.notes, note{text: "Some boots are copies of one recording, and each set of copies counts as one boot"})
	}
	if n, had := drop(figure.Holed); n > 0 {
		w.untraced = w.untraced || n == had
		w.flawed(Inconclusive, fmt.Sprintf("%d of %d %s boots lost trace events, or could not pair them, and were not judged; measure again on a quieter host, or record with a larger -m", n, had, side))
	}
	// The load that disturbed some boots was there for the others too.
	if n, had := drop(func(b *result.Boot) bool { return b.Disturbed }); n > 0 {
		w.disturbed = true
		w.flawed(Inconclusive, fmt.Sprintf("the host was too busy: %d of %d %s boots had to wait for a CPU; measure again when it is quiet", n, had, side))
	}
	// Where the CPU does an operation unaided, no boot has exits of its own, and the
	// round trip is all that there is.
	exitsAreUsual := figure.CountExits(of.Boots...) > uint64(tuning.Few*len(of.Boots))
	for i := range of.Boots {
		b := &of.Boots[i]
		for _, warning := range b.Warnings {
			w.warn(side, strings.TrimSuffix(warning, "."))
		}
		switch {
		case w.untraced, of.Test:
		case len(of.Causes) == 0 && len(b.Figures) == 0 && (b.RoundTrip == 0 || exitsAreUsual) && !figure.Tabular(b) &&
			!slices.ContainsFunc(b.Rows, func(r result.Row) bool { return r.Time.Count > 0 && r.Event != result.Counter }):
			w.flawed(Error, fmt.Sprintf("a %s boot has no exits at all", side))
		case figure.Tabular(b) && len(b.Figures) > 0: // A benchmark's figures can be judged without its exits.
		case figure.Tabular(b):
			w.flawed(Inconclusive, "a table has no distributions, so it cannot pass; give traces, or several runs of a benchmark")
		case figure.Coarse(b):
			w.untraced = true
			w.flawed(Inconclusive, fmt.Sprintf("the %s side's clock is too coarse to time its exits; measure with a finer one", side))
		}
	}
	return &of
}

// note is a caveat. That of some boots names the side that has it, or both.
type note struct{ side, text string }

// warn notes a side's warning. One that both have stands once.
func (w *Workload) warn(side, text string) {
	if slices.ContainsFunc(w.notes, func(n note) bool { return n.text == text && n.side != side }) {
		side = "both sides"
		w.notes = slices.DeleteFunc(w.notes, func(n note) bool { return n.text == text && n.side != side })
	}
	w.notes = append(w.notes, note{side, text})
}

func (w *Workload) caveats() (all []string) {
	for _, n := range w.notes {
		all = append(all, strings.TrimPrefix(plain.Capital(n.side)+": "+n.text, ": "))
	}
	return all
}

// Sound reports whether all of a workload's boots could be judged.
func Sound(of *result.Workload) bool {
	w := &Workload{}
	w.usable("new", *of)
	return len(of.Boots) > 0 && len(w.Problems) == 0 && len(figure.Missing(of)) == 0
}

// HostKernel names the entry that a comparison has beside its workloads when the
// host's kernel complained.
const HostKernel = "host-kernel"

var kernelFaults = figure.ID{Workload: HostKernel}.Whole(figure.Faults)

// kernelLog judges the faults that the new host's kernel printed and the base's did
// not. It returns nil if there is nothing to say.
func kernelLog(base, next *result.KernelLog, o *Options) *Workload {
	w := &Workload{Name: HostKernel, Verdict: Inconclusive, options: o}
	if next == nil {
		if base == nil {
			return nil
		}
		w.Problems = []string{"the base looked for warnings in its kernel's log, and the new result did not; let kvmbench read /dev/kmsg"}
		return w
	}
	known := cmp.Or(base, &result.KernelLog{}).Faults
	fresh := slices.DeleteFunc(slices.Clone(next.Faults), func(line string) bool { return slices.Contains(known, line) })
	if len(fresh) == 0 {
		return nil
	}
	f := w.event(kernelFaults, float64(len(known)), float64(len(known)+len(fresh)), strings.Join(fresh, "; "))
	if base == nil {
		f.Verdict, f.Detail = Inconclusive, f.Detail+"; the base has no record of its kernel's log, so measure it again"
	}
	w.applyPolicy(f)
	w.Figures, w.Verdict = []*Figure{f}, f.Verdict
	return w
}
