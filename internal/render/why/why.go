// Package why draws explanations: the functions in which operations changed, for
// the explain command and as a part of a comparison.
package why

import (
	"io"
	"math"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/profile"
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
		totals.Add(append(view{e}.row(e.Workload, [2]float64{e.Roots[0].Total(), e.Roots[1].Total()}), SignedSpan(cycles))...)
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
	switch rounded := math.Round(t); {
	case rounded > 0:
		return "+" + v.time(rounded)
	case rounded < 0:
		return v.time(rounded)
	}
	return "0"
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
