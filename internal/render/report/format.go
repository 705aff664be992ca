package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/chart"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/result"
)

// A Format writes a report.
type Format func(*Report, io.Writer) error

// Formats are the ways to write a report.
var Formats = doc.Formats[Format]{
	{Name: "benchfmt", Write: (*Report).writeBenchfmt},
	{Name: "csv", Write: (*Report).writeCSV},
	{Name: "html", Write: (*Report).writeHTML},
	{Name: "json", Write: (*Report).writeJSON},
	{Name: "text", Write: (*Report).writeText},
}

// HasListings reports whether the named format shows sites and single exits.
func HasListings(name string) bool {
	return slices.Contains([]string{"text", "html", "json"}, strings.ToLower(name))
}

// Write writes the report to out, and then its warnings to errOut.
func (r *Report) Write(out, errOut io.Writer, format Format) error {
	buffered := bufio.NewWriter(out)
	if err := format(r, buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	r.Warn(errOut)
	return nil
}

// Warn writes the report's warnings.
func (r *Report) Warn(errOut io.Writer) {
	for _, warning := range r.Warnings() {
		fmt.Fprintln(errOut, "warning:", plain.Line(warning))
	}
}

// textWidth is the width that labels are shortened to keep within.
const textWidth = 120

// writeText writes the summary, one table of every section's lines, and then
// whatever else was asked for.
func (r *Report) writeText(w io.Writer) error {
	return append(doc.Doc{doc.Notes{Describe(r.Origin), r.legend()}, r.summary(), r.ownTable(), r.lineTable(), doc.Notes(r.notes())}, r.extras()...).WriteText(w)
}

// lineTable lays out all sections in the same columns, so that the eye can run
// down them.
func (r *Report) lineTable() *doc.Table {
	t := figureTable(append([]string{"reason"}, Headings...)...)
	labels := map[int]string{}
	indent := ""
	if len(r.Sections) > 1 {
		indent = "  "
	}
	for _, s := range r.Sections {
		for i, lines := range r.kinds(&s) {
			if i == 0 && indent != "" {
				t.Add(s.Name)
			} else if i > 0 && indent == "" {
				t.Add("")
			}
			event := lines[0].Event
			shown := r.limit(event, len(lines))
			for _, line := range lines[:shown] {
				name := line.Reason
				if r.Options.Event == "" && event != result.VMExit {
					name = event + " " + name
				}
				t.Add(append([]string{indent + name}, s.Cells(&line)...)...)
				labels[t.Len()] = line.Label
			}
			if more := len(lines) - shown; more > 0 && r.Options.Top > 0 {
				t.Add(fmt.Sprintf("%s(%d more)", indent, more))
			} else if more > 0 {
				t.Add(fmt.Sprintf("%s(%d more; \"report --event %s\" shows all)", indent, more, event))
			}
		}
	}
	addLabels(dropUnknown(t), labels)
	return t
}

// addLabels puts each label after its row's name, as far as there is room.
func addLabels(t *doc.Table, labels map[int]string) {
	const leastRoom, leastLabel = 24, 8
	names := doc.Width(t.Rows[0][0].Text)
	for i := range labels {
		names = max(names, doc.Width(t.Rows[i][0].Text))
	}
	room := max(names, leastRoom, names+textWidth-doc.Width(firstLine(doc.Doc{t}.Text())))
	for i, label := range labels {
		name := &t.Rows[i][0].Text
		left := room - doc.Width(*name) - 1
		switch runes := []rune(label); {
		case label != "" && len(runes) <= left:
			*name += " " + label
		case label != "" && left >= leastLabel:
			*name += " " + string(runes[:left-1]) + "…"
		}
	}
}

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
