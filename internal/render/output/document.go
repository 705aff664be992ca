package output

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/render/why"
	"github.com/kvmbench/kvmbench/result"
)

// A screen, and the width of a mail.
const (
	screenLines = 40
	ScreenWidth = 120
	MailWidth   = 72
)

// summary is the document for a terminal or a pull request. Without All, it is cut
// until it fits a screen.
func (r Report) summary() doc.Doc {
	causes, shifts := r.causes(), r.shifts()
	steps := r.nextSteps(causes)
	if r.All {
		var all []compare.Finding
		for _, w := range r.Workloads {
			all = append(all, w.Findings...)
		}
		return slices.Concat(r.lead(causes, math.MaxInt), doc.Doc{r.overview(causes, math.MaxInt)}, steps, doc.Doc{r.ranked(shifts, math.MaxInt)}, r.functions(false), doc.Doc{
			doc.Titled("Every figure", findingTable(all).Drop("")), doc.Titled("What differs between the hosts", r.hosts()), doc.Notes(notes(r.Comparison)),
		})
	}
	for room := screenLines / 2; ; room-- {
		shown := notes(r.Comparison)
		if most := 1 + room/3; len(shown) > most+1 {
			shown = append(shown[:most], fmt.Sprintf("--all has %d more notes.", len(shown)-most))
		}
		hosts := r.hosts().Cut(max(1, room/2), "and %d more; --all lists them")
		d := slices.Concat(r.lead(causes, room), doc.Doc{r.overview(causes, room)}, steps, doc.Doc{r.ranked(shifts, room), doc.Titled("What differs between the hosts", hosts), doc.Notes(shown)})
		if room == 1 || strings.Count(d.Wrapped(ScreenWidth), "\n") <= screenLines {
			return d
		}
	}
}

// lead is how every format for people begins. room is about the most rows of a list.
func (r Report) lead(causes Causes, room int) doc.Doc {
	d := doc.Doc{r.banner()}
	var broken []string
	for _, w := range r.Workloads {
		if failed(w, func(f compare.Finding) bool { return f.Metric == figure.Failed }) {
			broken = append(broken, w.Name)
		}
	}
	if len(broken) > 0 {
		d = append(d, doc.Paragraph{{Text: "Tests that now fail: " + plain.Some(broken, max(room, 10)) + "."}})
	}
	shown := min(len(causes.Losses), 1+room/3)
	for i, c := range causes.Losses[:shown] {
		d = append(d, r.finding(i, c))
	}
	if shown < len(causes.Losses) {
		d = append(d, doc.Paragraph{{Text: "Smaller causes: " + plain.Some(causeNames(causes.Losses[shown:]), 2) + "; --all lists them."}})
	}
	var others doc.Facts
	for _, c := range causes.Hidden[:min(len(causes.Hidden), 1+room/6)] {
		others = append(others, doc.Fact{Name: "hidden loss", Value: doc.Span{Text: c.Name + " " + c.Effects[0].text() + c.andMore()}})
	}
	for _, gain := range r.gains(causes, 1+room/4) {
		others = append(others, doc.Fact{Name: "gain", Value: doc.Span{Text: gain}})
	}
	return append(d, others)
}

// causes ranks the losses by what they cost the guest, if there is one.
func (r Report) causes() Causes {
	causes := CausesOf(r.Comparison)
	if r.Guest != nil {
		for i, c := range causes.Losses {
			if share, known := r.lossTo(c); known {
				causes.Losses[i].guest = &share
			}
		}
		loss := func(c Cause) float64 { return cmp.Or(c.guest, &instruction.Cycles{}).Mid() }
		slices.SortStableFunc(causes.Losses, func(a, b Cause) int { return cmp.Compare(loss(b), loss(a)) })
	}
	return causes
}

func (r Report) banner() doc.Banner {
	verdict := string(r.Verdict)
	b := doc.Banner{Title: plain.Capital(verdict), Tone: verdict, Lead: strings.ToUpper(verdict), Headline: Headline(r.Comparison), Facts: doc.Facts{
		{Name: "base", Value: doc.Span{Text: describe(r.BaseName, r.Base)}},
		{Name: "new", Value: doc.Span{Text: describe(r.NewName, r.New)}},
	}}
	if len(r.Unchecked) > 0 {
		b.Facts = append(b.Facts, doc.Fact{Name: "unchecked", Value: doc.Span{Text: strings.Join(r.Unchecked, "; ")}})
	}
	if r.Guest != nil {
		b.Facts = append(b.Facts, doc.Fact{Name: "guest", Value: doc.Span{Text: r.guestLine()}})
	}
	return b
}

// finding spells one loss: the function, its cost, the workloads and the next command.
func (r Report) finding(i int, c Cause) doc.Section {
	title := fmt.Sprintf("%d. %s in %s", i+1, c.Name, c.Object)
	if len(c.Through) > 0 {
		title += ", through " + plain.Some(c.Through, 2)
	}
	if c.Instead != "" {
		title += ", in place of " + c.Instead
	}
	worst := slices.SortedStableFunc(slices.Values(c.Effects), func(a, b Effect) int { return cmp.Compare(b.share, a.share) })
	cost := c.Effects[0].text()
	if last := c.Effects[len(c.Effects)-1]; last.cost()/c.Effects[0].cost() < 0.5 {
		cost += ", down to " + last.text()
	}
	var slows []string
	for _, e := range worst {
		slows = append(slows, strings.TrimSuffix(e.Workload+" "+plain.Change(e.share), " 0.0%"))
	}
	facts := doc.Facts{{Name: "cost", Value: doc.Span{Text: cost}}, {Name: "slows", Value: doc.Span{Text: plain.Some(slows, map[bool]int{false: 5, true: len(slows)}[r.All])}}}
	if c.Effects[0].cost() < 0 {
		facts = doc.Facts{{Name: "lead", Value: doc.Span{Text: c.Effects[0].text() + ", which does less work and now fails"}}}
	}
	if forks := r.forks(c, worst[0].Workload); len(forks) > 0 && i == 0 {
		facts = append(facts, doc.Fact{Name: "also", Value: doc.Span{Text: "other code runs in " + plain.Some(forks, 5)}})
	}
	if c.guest != nil {
		facts = append(facts, doc.Fact{Name: "guest", Value: doc.Span{Text: "loses " + shareSpan(*c.guest) + " of its time"}})
	}
	if next := r.explain(worst[0].Workload); next != "" && !r.nested {
		facts = append(facts, doc.Fact{Name: "next", Value: doc.Span{Text: next, Style: doc.Shell}})
	}
	return doc.Titled(title, facts)
}

// forks names the functions that may have decided on a cause's work, besides those that it names itself.
func (r Report) forks(c Cause, workload string) (names []string) {
	for _, f := range profile.Stored(r.Base, r.New, workload).Forks() {
		if f.Name != c.Name && !slices.Contains(c.Through, f.Name) {
			names = append(names, f.Name)
		}
	}
	return names
}

// Text spells what the effect costs each operation.
func (e Effect) Text() string {
	var parts []string
	if e.Class != "" {
		parts = append(parts, plain.Value(e.Count, "")+" more "+e.Class)
	}
	if e.Wait > 0 {
		parts = append(parts, plain.BriefTime(e.Wait, false)+" more waiting")
	}
	if math.Abs(e.likely) >= 1 {
		parts = append(parts, plain.Range(e.Cycles.Low, e.Cycles.High)+" cycles")
	}
	return strings.Join(parts, " and ")
}

func (e Effect) text() string { return e.Text() + " for each operation of " + e.Workload }

func (c Cause) andMore() string {
	if len(c.Effects) == 1 {
		return ""
	}
	return fmt.Sprintf(", and in %d more", len(c.Effects)-1)
}

func causeNames(causes []Cause) (names []string) {
	for _, c := range causes {
		names = append(names, c.Name)
	}
	return names
}

// gains spells the largest gains: functions, and times that a workload reports of itself.
func (r Report) gains(causes Causes, most int) (lines []string) {
	type gain struct {
		size float64
		text string
	}
	var all []gain
	for _, c := range causes.Gains {
		all = append(all, gain{-c.Effects[0].cost(), c.Name + " " + c.Effects[0].text() + c.andMore()})
	}
	for _, w := range r.Workloads {
		for _, f := range w.Findings {
			if f.Verdict == compare.Improvement && f.Metric == figure.Own && isTime(f) && r.New.Origin.Clock == result.ClockInstructions {
				all = append(all, gain{f.Base - f.New, w.Name + " " + moved(f)})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b gain) int { return cmp.Compare(b.size, a.size) })
	for _, g := range all[:min(most, len(all))] {
		lines = append(lines, g.text)
	}
	return lines
}

func (r Report) hosts() *doc.Table {
	t := doc.NewTable("lcc", "what", "base", "new")
	for _, d := range r.Differences {
		base, next := cmp.Or(d.Base, "-"), cmp.Or(d.New, "-")
		if !r.All {
			base, next = differing(base, next)
		}
		t.Add(d.What, base, next)
	}
	return t
}

// differing shortens two long values to the place where they begin to differ.
func differing(a, b string) (string, string) {
	const most = 44
	x, y, from := []rune(a), []rune(b), 0
	for from < min(len(x), len(y)) && x[from] == y[from] {
		from++
	}
	short := func(text []rune) string {
		if skip := min(from-most/4, max(len(x), len(y))-most+3); skip > 3 {
			text = append([]rune("..."), text[skip:]...)
		}
		if len(text) > most {
			return string(text[:most-3]) + "..."
		}
		return string(text)
	}
	return short(x), short(y)
}

// Two columns of a table of findings. The second has no heading, and only a page fills it.
const workloadColumn, chartColumn = 1, 6

func findingTable(findings []compare.Finding) *doc.Table {
	t := doc.NewTable("vllrrRlma", "verdict", "workload", "figure", "base", "new", "change", "", "95% interval", "why")
	for _, f := range findings {
		t.Add(string(f.Verdict), f.Workload, Name(f), plain.Value(f.Base, f.Unit), plain.Value(f.New, f.Unit), plain.Change(f.Change), "", interval(f), f.Why)
	}
	return t
}

// functions lists every function behind the regressions, and on a page shows each one's profile.
func (r Report) functions(page bool) doc.Doc {
	explained := r.explained()
	if len(explained) == 0 {
		return nil
	}
	d := doc.Doc{why.Costly(explained, r.costlier, false), why.Functions(explained, true), why.Waits(explained...)}
	if page {
		return doc.Doc{doc.Section{Title: "Every function that changed", Foldable: true, Blocks: d}, why.Details(explained[:min(len(explained), maxPageWorkloads)], false)}
	}
	return d
}

// describe says what one side is made of.
func describe(name string, r *result.Result) string {
	fewest, most := math.MaxInt, 0
	for _, w := range r.Workloads {
		if n := len(w.Boots); n > 0 {
			fewest, most = min(fewest, n), max(most, n)
		}
	}
	boots := plain.Plural(most, "boot")
	if fewest < most {
		boots = fmt.Sprintf("%d to %s", fewest, boots)
	}
	if runs := figure.Runs(r); runs > 1 {
		boots += " from " + plain.Plural(runs, "run")
	} else {
		boots += " from a single run"
	}
	parts := []string{name, r.Origin.Kernel, boots}
	if !r.Created.IsZero() {
		parts = append(parts, r.Created.UTC().Format("2006-01-02 15:04 UTC"))
	}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ", ")
}

// notes returns the comparison's caveats, and what its units mean.
func notes(c *compare.Comparison) []string {
	all := slices.Clone(c.Notes)
	if len(c.Differences) == 0 {
		all = append(all, "Nothing that was recorded differs between the hosts.")
	}
	if c.New.Origin.Clock == result.ClockInstructions {
		all = append(all, "Times with no unit are instructions. Cycles are from published costs; the lab cannot see caches or TLBs.")
	}
	return all
}
