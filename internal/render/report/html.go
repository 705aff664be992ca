package report

import (
	"io"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/render/chart"
	"github.com/kvmbench/kvmbench/internal/render/doc"
)

func (r *Report) writeHTML(w io.Writer) error {
	page := doc.Doc{doc.Banner{Title: "KVM exits", Headline: Describe(r.Origin)}}
	for _, note := range append(r.notes(), r.Warnings()...) {
		page = append(page, doc.Paragraph{{Text: "note", Style: doc.Badge, Tone: "inconclusive"}, {Text: " " + note}})
	}
	page = append(page, doc.Titled("Summary", r.summary(), r.ownTable(), doc.Notes{r.legend() +
		" An exit lasts until its vCPU enters the guest again. Idle exits are left out of overhead and of shares of time. Histograms end at p99."}))
	for _, s := range r.Sections {
		var kinds doc.Doc
		for _, lines := range r.kinds(&s) {
			kinds = append(kinds, s.kindSection(lines, r.limit(lines[0].Event, len(lines))))
		}
		if len(kinds) > 0 && r.Options.Causes {
			kinds = slices.Concat(doc.Doc{s.rateChart()}, kinds, r.causes(&s, ""))
		}
		if len(kinds) > 0 {
			page = append(page, doc.Titled(s.Name, append(kinds, s.Listings(r.Options.Sites, r.Options.Slowest, "")...)...))
		}
	}
	return page.WriteHTML(w, "kvmbench report")
}

// kindSection tabulates the first lines of one kind, and draws those that have
// enough samples to have a shape.
func (s *Section) kindSection(lines []Line, shown int) doc.Section {
	const leastSamples, mostCharts = 20, 6
	t, exits := figureTable(append([]string{"reason"}, Headings...)...), s.Totals().Exits
	var charts doc.Charts
	for i, line := range lines {
		name := strings.TrimSpace(line.Reason + " " + line.Label)
		t.Add(append([]string{name}, s.Cells(&line)...)...)
		// A detail row that is all of its exits would be drawn twice.
		repeated := !line.IsExit() && line.Time.Count == exits
		if i < shown && line.Time.Count >= leastSamples && line.Lacks == "" && len(charts.Figures) < mostCharts && !repeated {
			charts.Add(line.Title(), chart.Histogram(s.briefTime, chart.Curve{Name: name, Time: &line.Time}))
		}
	}
	return doc.Titled(lines[0].Event, t.Cut(shown, "And %d more; --event or --top shows them."), charts)
}
