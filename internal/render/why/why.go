// Package why draws explanations: the functions in which operations changed, for
// the explain command and as a part of a comparison.
package why

import (
	"cmp"
	"fmt"
	"io"
	"math"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/render/chart"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/result"
)

// Writer writes the explanations of one or more workloads in one format. all lifts
// any limit on its length.
type Writer func(w io.Writer, explained []*profile.Explanation, all bool) error

// Formats are the ways to write explanations.
var Formats = doc.Formats[Writer]{
	{Name: "text", Write: Text}, {Name: "csv", Write: writeCSV}, {Name: "html", Write: writeHTML}, {Name: "pprof", Write: writePprof},
}

// Text writes one workload's tables, or what several share.
func Text(w io.Writer, explained []*profile.Explanation, all bool) error {
	if len(explained) > 1 && !all {
		return append(overview(explained, false), doc.Notes{"--workload NAME gives the details of one workload, and --all those of each."}).WriteText(w)
	}
	var d doc.Doc
	for _, e := range explained {
		v := view{e}
		d = append(d, v.banner(), v.totals(), v.causes(all), v.functions(all), v.lines(all), Waits(e), v.costly(all), v.notes())
	}
	return d.WriteText(w)
}

func writeHTML(w io.Writer, explained []*profile.Explanation, all bool) error {
	if len(explained) == 1 {
		v := view{explained[0]}
		return append(doc.Doc{v.banner()}, v.page(all, true)...).WriteHTML(w, "kvmbench explain "+v.Workload)
	}
	return append(overview(explained, true), Details(explained, all)).WriteHTML(w, "kvmbench explain")
}

func overview(explained []*profile.Explanation, all bool) doc.Doc {
	banner := view{explained[0]}.banner()
	banner.Title, banner.Headline = "Where the time went", plain.Plural(len(explained), "workload")+" explained."
	totals := doc.NewTable("lrrRr", "instructions in each operation", "base", "new", "change", "cycles on hardware")
	for _, e := range explained {
		_, cycles := e.Work()
		totals.Add(append(view{e}.row(e.Workload, [2]float64{e.Roots[0].Total(), e.Roots[1].Total()}), signedSpan(cycles))...)
	}
	return doc.Doc{banner, totals, sharedCauses(explained, all), Functions(explained, all), Waits(explained...), Costly(explained, anyClass, false)}
}

// Details returns, for a page, a section on each workload with its flame graph.
func Details(explained []*profile.Explanation, all bool) doc.Section {
	section := doc.Titled("Each workload's profile")
	for _, e := range explained {
		v := view{e}
		section.Blocks = append(section.Blocks, doc.Section{
			Title: e.Workload, Aside: "· " + v.signed(e.Change()) + v.unit(), Foldable: true, Open: len(explained) == 1,
			Blocks: append(doc.Doc{doc.Paragraph{{Text: v.headline()}}}, v.page(all, false)...),
		})
	}
	return section
}

// view draws one explanation.
type view struct{ *profile.Explanation }

func (v view) page(all, withBase bool) doc.Doc {
	legend := doc.Paragraph{
		{Text: "Callers are above, and width is time. A function's own time "}, {Text: "rose", Style: doc.Key, Tone: "regression"},
		{Text: " or "}, {Text: "fell", Style: doc.Key, Tone: "improvement"},
		{Text: "; an underlined one runs on this side only. Point at a frame for its figures, click it to zoom in, and click the top one to zoom out."},
	}
	d := doc.Doc{doc.Titled("One operation on the new side", legend, v.flameGraph(1))}
	if withBase {
		d = append(d, doc.Titled("One operation on the base side", v.flameGraph(0)))
	}
	return append(d, doc.Titled("Functions", v.causes(all), v.functions(all), v.lines(all), Waits(v.Explanation), v.costly(all)), doc.Titled("Totals", v.totals(), v.notes()))
}

func (v view) instructions() bool { return v.Sides[1].Origin.Clock == result.ClockInstructions }

func (v view) time(t float64) string { return plain.Time(t, v.instructions()) }

func (v view) signed(t float64) string {
	if !(math.Abs(t) >= 0.5) {
		return "0"
	}
	return plain.Signed(math.Round(t), v.time)
}

func (v view) unit() string {
	if v.instructions() {
		return " instructions"
	}
	return ""
}

func (v view) row(what string, values [2]float64) []string {
	return []string{what, v.time(values[0]), v.time(values[1]), v.signed(values[1] - values[0])}
}

// counts spells a count on each side, or once if it is the same.
func counts(n [2]float64) string {
	base, next := plain.Value(n[0], ""), plain.Value(n[1], "")
	if base == next {
		return base
	}
	return base + " → " + next
}

// narrowest is the share of a graph's width below which a frame is left out.
const narrowest = 0.001

func (v view) flameGraph(side int) doc.Charts { return doc.Wide(chart.Flame(v.flame(side))) }

// flame lays out one side's call paths, with the colour of each function's
// change. Colours go by function and not by path, since one renamed caller
// would otherwise make all that it calls look new. Idle time is left out.
func (v view) flame(side int) chart.Frame {
	largest, work := 1.0, v.Sum(func(f *profile.Function) bool { return !f.Idle() })
	for _, f := range v.Functions {
		if !f.Idle() {
			largest = max(largest, f.Size())
		}
	}
	percent := func(part, whole float64) float64 { return math.Floor(1e5*part/cmp.Or(whole, 1)) / 1e3 }
	var lay func(callees []*profile.Call, callers float64) []chart.Frame
	lay = func(callees []*profile.Call, callers float64) (frames []chart.Frame) {
		for _, c := range callees {
			f := c.Of
			if f.Idle() || c.Total() <= narrowest*work[side] {
				continue
			}
			b := chart.Frame{Name: f.Name, Width: percent(c.Total(), callers), Tone: "regression", Only: f.Status() != "", Children: lay(c.Callees, c.Total())}
			if f.Change() < 0 {
				b.Tone = "improvement"
			}
			b.Strength = int(70 * math.Sqrt(math.Round(f.Size())/largest))
			b.Tip = fmt.Sprintf("%s (%s) %s\nhere: %s with its callees, %s its own\non all paths: %s to %s (%s), calls %s", f.Name, f.Object, marks(f),
				v.time(c.Total()), v.time(c.Instructions), v.time(f.Own[0]), v.time(f.Own[1]), v.signed(f.Change()), counts(f.Calls))
			frames = append(frames, b)
		}
		return frames
	}
	// Both graphs are to one scale.
	return chart.Frame{
		Name: v.Workload, Tip: v.time(work[side]) + v.unit(), Tone: "regression",
		Width: percent(work[side], max(1, work[0], work[1])), Children: lay(v.Roots[side].Callees, work[side]),
	}
}
