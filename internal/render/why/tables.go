package why

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/render/doc"
)

// The rises and falls that are listed unless all are asked for.
const maxRises, maxFalls = 12, 6

func change(values [2]float64) float64 { return values[1] - values[0] }

func (v view) roundTrips() [2]float64 { return [2]float64{v.Sides[0].RoundTrip, v.Sides[1].RoundTrip} }

// timed names what the sides' RoundTrip is the time of.
func (v view) timed() string {
	if v.Sides[1].Start {
		return "VM start"
	}
	return "round trip"
}

// headline says how much of the round trip's change the profile accounts for.
func (v view) headline() string {
	trips, vmm := v.roundTrips(), change(v.Sum((*profile.Function).InVMM))
	if trips[0] == 0 || trips[1] == 0 {
		text := fmt.Sprintf("%s has no round trip. Its time changed by %s%s, of which %s is in the VMM", v.Workload, v.signed(v.Change()), v.unit(), v.signed(vmm))
		if idle := change(v.Sum((*profile.Function).Idle)); idle > 0 {
			text += " and " + v.signed(idle) + " is waiting"
		}
		return text + "."
	}
	text := fmt.Sprintf("%s: the %s changed by %s%s (%s)", v.Workload, v.timed(), v.signed(change(trips)), v.unit(), plain.Change(change(trips)/trips[0]))
	if math.Abs(change(trips)/trips[0]) < figure.Lookup(figure.RoundTrip).On(v.instructions())/2 {
		return text + ", which is too small a change to divide between the host and the VMM."
	}
	percent := func(part float64) string { return strconv.Itoa(int(math.Round(100*part/change(trips)))) + "%" }
	kernel := percent(change(v.Sum((*profile.Function).InKernel)))
	if idle := change(v.Sum((*profile.Function).Idle)); math.Round(100*idle/change(trips)) != 0 {
		return fmt.Sprintf("%s. Host functions account for %s of that, the VMM for %s, and waiting for %s.", text, kernel, percent(vmm), percent(idle))
	}
	return fmt.Sprintf("%s. Host functions account for %s of that, and the VMM for %s.", text, kernel, percent(vmm))
}

func (v view) banner() doc.Banner {
	describe := func(s profile.Side) doc.Span {
		return doc.Span{Text: strings.TrimSpace(shellquote.Join(s.Origin.Flags...) + " (Linux " + s.Origin.Kernel + ")"), Style: doc.Code}
	}
	return doc.Banner{
		Title: "Where " + v.Workload + "'s time went", Headline: v.headline(),
		Facts: doc.Facts{{Name: "base", Value: describe(v.Sides[0])}, {Name: "new", Value: describe(v.Sides[1])}},
	}
}

func (v view) labOnly() (sum [2]float64) {
	for _, f := range v.Functions {
		sum[0], sum[1] = sum[0]+f.LabOnly[0], sum[1]+f.LabOnly[1]
	}
	return sum
}

func (v view) totals() *doc.Table {
	t := doc.NewTable("lrrR", "each operation", "base", "new", "change")
	add := func(what string, values [2]float64, always bool) {
		if always || values != [2]float64{} {
			t.Add(v.row(what, values)...)
		}
	}
	trips := v.roundTrips()
	timed := trips[0] > 0 && trips[1] > 0
	if timed {
		add(v.timed()+", untraced", trips, true)
	}
	add("host functions", v.Sum((*profile.Function).InKernel), true)
	add("of those, lab only", v.labOnly(), false)
	add("VMM", v.Sum((*profile.Function).InVMM), true)
	add("guest", v.Sum((*profile.Function).InGuest), false)
	add("idle", v.Sum((*profile.Function).Idle), false)
	if timed && !v.Sides[1].Start {
		add("not accounted for", [2]float64{trips[0] - v.Roots[0].Total(), trips[1] - v.Roots[1].Total()}, true)
	}
	return t
}

// labMark says whether a function's change is in code that only the lab runs.
func labMark(f *profile.Function) string {
	switch lab := change(f.LabOnly); {
	case f.LabOnly == [2]float64{}:
		return ""
	case f.LabOnly == f.Own, lab != 0 && math.Abs(lab-f.Change()) < 0.5:
		return "lab only"
	case math.Round(lab) != 0 || f.Change() == 0:
		return "partly lab only"
	}
	return ""
}

func marks(f *profile.Function) string { return strings.Trim(f.Status()+", "+labMark(f), ", ") }

// shorten keeps the largest rises and falls of a list that has the largest rise
// first, and says what it left out.
func shorten[T any](v view, list []T, all bool, by func(T) float64, what string) (kept []T, after []string) {
	changed := slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !all && math.Round(by(item)) == 0 })
	var left, sum float64
	for i, item := range changed {
		if !all && (by(item) > 0 && i >= maxRises || by(item) < 0 && i < len(changed)-maxFalls) {
			left, sum = left+1, sum+by(item)
		} else {
			kept = append(kept, item)
		}
	}
	if left > 0 {
		after = []string{fmt.Sprintf("and %.0f more that changed, by %s together; --all lists every %s", left, v.signed(sum), what)}
	}
	return kept, after
}

// functions lists the functions that changed.
func (v view) functions(all bool) *doc.Table {
	t := doc.NewTable("cmRrrrmm", "function", "in", "change", "base", "new", "calls", "", "called from")
	kept, after := shorten(v, v.Functions, all, (*profile.Function).Change, "function")
	for _, f := range kept {
		calls := counts(f.Calls)
		if f.Calls == [2]float64{} {
			calls = "-"
		}
		t.Add(f.Name, f.Object, v.signed(f.Change()), v.time(f.Own[0]), v.time(f.Own[1]), calls, marks(f), cmp.Or(f.Caller, "-"))
	}
	t.After = after
	if len(kept) == 0 {
		t.After = []string{"No function's own time changed; --all lists them."}
	}
	return t
}

// lines lists the source lines that changed.
func (v view) lines(all bool) *doc.Table {
	t := doc.NewTable("ccRm", "source line", "written in", "change", "inlined into")
	t.Title = "Source lines, numbered as on the new side for a rise and on the base side for a fall"
	kept, after := shorten(v, v.Lines(), all, func(l profile.Line) float64 { return l.Change }, "line")
	for _, l := range kept {
		into := ""
		if l.InAt != "" {
			into = l.In.Name + " at " + l.InAt
		}
		t.Add(l.At, l.Function, v.signed(l.Change), into)
	}
	t.After = after
	return t
}

func (v view) costly(all bool) doc.Section {
	return Costly([]*profile.Explanation{v.Explanation}, anyClass, all)
}

func (v view) notes() doc.Notes {
	notes := doc.Notes{"Each figure is for one operation, and leaves out the functions called."}
	if base, next := v.Sides[0].Tracer, v.Sides[1].Tracer; base != nil && next != nil {
		notes[0] += fmt.Sprintf(" The tracer's cost for a call (base %s, new %s%s) has been subtracted.", v.time(base.Overhead), v.time(next.Overhead), v.unit())
		notes = append(notes, "Code that is inlined or cannot be traced counts in its caller. The guest's own code counts in the function that enters the guest.")
		if !next.Uniform {
			notes = append(notes, "Tracing slows the guest, so timers fire more often in each operation, and their work looks larger than it is.")
		}
	}
	if a, b := v.Sides[0].Origin, v.Sides[1].Origin; slices.Equal(a.Flags, b.Flags) && a.KernelBuild == b.KernelBuild && v.Sides[1].Tracer != nil {
		notes = append(notes, "Both sides ran with the same flags, so any change is noise. To compare two kernels, name each with --kernel.")
	}
	if !v.instructions() {
		notes = append(notes, "On a wall clock the tracer disturbs caches and branch prediction, so trust only large changes in time, and the numbers of calls.")
	}
	if v.Sides[1].Window {
		notes = append(notes, "This workload has no round trip, so its profile is of its whole window, and includes the work of tracing its exits.")
	}
	return append(notes, caveats(v.Explanation, v.Functions)...)
}

// caveats explains the marks and brackets among the functions of an explanation.
func caveats(e *profile.Explanation, functions []*profile.Function) (notes doc.Notes) {
	var stripped []string
	for _, f := range functions {
		if f.Unnamed() && f.Own[0]+f.Own[1] > 0 && !slices.Contains(stripped, f.Object) {
			stripped = append(stripped, f.Object)
		}
	}
	if len(stripped) > 0 {
		slices.Sort(stripped)
		notes = append(notes, "Some code in "+strings.Join(stripped, ", ")+" has no symbol, and is listed as [unnamed] with its caller. To name a program's code, install its debug symbols or use an unstripped build.")
	}
	if slices.ContainsFunc(functions, func(f *profile.Function) bool { return labMark(f) != "" }) {
		notes = append(notes, `Code marked "lab only" does not run on hardware. It runs in the lab, `+cmp.Or(e.Sides[1].Detour().Why, e.Sides[0].Detour().Why)+".")
	}
	return notes
}

// signedSpan spells a change in cycles, with the end that is nearer to 0 first.
func signedSpan(c instruction.Cycles) string {
	if c.High <= 0 {
		return plain.Range(c.High, c.Low)
	}
	return plain.Range(c.Low, c.High)
}

// weighed reports whether the emulator made the profiles, so that they have a cost in cycles.
func (v view) weighed() bool { return v.Sides[1].Tracer == nil }

// besides says what a cause changes besides its plain instructions.
func besides(c profile.Cause) string {
	var parts []string
	if math.Abs(c.Change.Switches) >= 0.05 {
		parts = append(parts, "exits "+fine(c.Change.Switches))
	}
	for _, class := range slices.Sorted(maps.Keys(c.Change.Costly)) {
		parts = append(parts, class+" "+fine(c.Change.Costly[class]))
	}
	return strings.Join(parts, ", ")
}

// causes lists what the change would cost on hardware. A tracer's profile has only times.
func (v view) causes(all bool) *doc.Table {
	t := doc.NewTable("Rcm", "change", "cause", "through")
	t.Title = "Causes, in which renaming and inlining cancel out"
	if v.weighed() {
		_, whole := v.Work()
		t = doc.NewTable("Rrcmlm", "cycles", "instructions", "cause", "in", "also", "through")
		t.Title = fmt.Sprintf("On hardware the change would cost %s cycles. Its causes, in which renaming and inlining cancel out", signedSpan(whole))
	}
	causes := v.Causes()
	kept, _ := shorten(v, causes, all, func(c profile.Cause) float64 { return c.Cycles.Mid() }, "cause")
	for _, c := range kept {
		if through := strings.Join(c.Through, ", "); v.weighed() {
			t.Add(signedSpan(c.Cycles), plain.Whole(c.Change.Instructions), c.Name, c.Object, besides(c), through)
		} else {
			t.Add(v.signed(c.Change.Instructions), c.Name, through)
		}
	}
	if len(kept) < len(causes) {
		t.After = []string{fmt.Sprintf("and %d smaller; --all lists every cause", len(causes)-len(kept))}
	}
	return t
}
