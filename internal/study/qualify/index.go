package qualify

import (
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/study/qualify/slurm"
)

func (r *Summary) html(w io.Writer) error {
	cells := doc.NewTable("vllll", "verdict", "cell", "summary", "measured with", "files")
	for _, c := range r.worstFirst() {
		row := cells.Add(c.Word, c.Name, c.Headline, "", "")
		row[0].Tone, row[0].ID = string(c.Tone), c.Name
		row[1].Link, row[1].Below = c.target(), asides("baseline ", c.Baseline)
		row[2].Below = append([]doc.Span{{Text: strings.Join(c.Details, "\n"), Style: doc.Log}}, asides("Retried: ", c.Retries...)...)
		row[3].Below = slices.Concat(asides("", c.Kernel), asides("QEMU ", c.QEMU), asides("on ", c.Node))
		if c.Seconds > 0 {
			row[3].Below = append(row[3].Below, asides("in ", fmt.Sprint(c.Seconds, " s"))...)
		}
		row[4].Below = c.links()
	}
	return doc.Doc{
		doc.Banner{Title: plain.Capital(r.heading()), Tone: string(r.worst().Tone), Headline: r.headline(), Facts: doc.Facts{
			{Name: "started", Value: doc.Span{Text: r.Started.Format(timeLayout)}},
			{Name: "as Markdown", Value: doc.Span{Text: markdownFile, Link: markdownFile}},
			{Name: "as JUnit", Value: doc.Span{Text: junitFile, Link: junitFile}},
		}},
		r.matrix(),
		doc.Titled("Cells, worst first", cells),
	}.WriteHTML(w, "kvmbench: "+r.heading()+": "+r.title())
}

// asides returns a line of small print for each text that is not empty.
func asides(prefix string, texts ...string) (spans []doc.Span) {
	for _, text := range texts {
		if text != "" {
			spans = append(spans, doc.Span{Text: prefix + text, Style: doc.Aside})
		}
	}
	return spans
}

// matrix has a column for each host, or for each entry of whichever axis comes
// first, and a line for each combination of the other axes.
func (r *Summary) matrix() doc.Section {
	if len(r.rows) < 2 || len(r.rows[0].Place) == 0 {
		return doc.Section{}
	}
	var axes, columns []string
	for _, at := range r.rows[0].Place[1:] {
		axes = append(axes, at.Axis)
	}
	for _, c := range r.rows {
		if !slices.Contains(columns, c.Place[0].Name) {
			columns = append(columns, c.Place[0].Name)
		}
	}
	t := doc.NewTable(strings.Repeat("s", len(axes))+strings.Repeat("m", len(columns)), slices.Concat(axes, columns)...)
	t.Narrow = true
	lines := map[string][]doc.Span{}
	for _, c := range r.rows {
		var names []string
		for _, at := range c.Place[1:] {
			names = append(names, at.Name)
		}
		key := strings.Join(names, "\n")
		if lines[key] == nil {
			lines[key] = t.Add(append(names, slices.Repeat([]string{"-"}, len(columns))...)...)[len(axes):]
		}
		lines[key][slices.Index(columns, c.Place[0].Name)] = doc.Span{Text: c.Word, Style: doc.Badge, Tone: string(c.Tone), Link: c.target(), Tip: c.Headline}
	}
	return doc.Titled("Matrix", t)
}

// links are the cell's files, with its comparison first.
func (c row) links() (links []doc.Span) {
	for _, file := range [][2]string{{"comparison", comparisonFile}, {"result", resultFile}, {"console", consoleFile}, {"job log", slurm.LogFile}} {
		if exists(filepath.Join(c.dir, file[1])) {
			links = append(links, doc.Span{Text: file[0], Link: path.Join(cellsDir, c.Name, file[1])})
		}
	}
	return links
}

// target is the cell's comparison, or else its place in the list.
func (c row) target() string {
	if exists(filepath.Join(c.dir, comparisonFile)) {
		return path.Join(cellsDir, c.Name, comparisonFile)
	}
	return "#" + c.Name
}
