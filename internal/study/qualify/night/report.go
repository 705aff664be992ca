package night

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/internal/study/qualify/slurm"
)

// TimeLayout is how a night's start is shown.
const TimeLayout = "2006-01-02 15:04 UTC"

// outcome is how a cell's verdict is shown and counted.
type outcome struct {
	verdict compare.Verdict
	// Word names it, and phrase follows a count of cells.
	Word, phrase string
	// Tone is the verdict whose colour it has, and counts the one that it gives the run.
	Tone, counts compare.Verdict
}

// outcomes run from the worst to the best.
var outcomes = []outcome{
	{compare.Regression, "regression", "regressed", compare.Regression, compare.Regression},
	{compare.Error, "error", "broke", compare.Error, compare.Error},
	{"", "not run", "not run", compare.Inconclusive, compare.Inconclusive},
	{compare.Inconclusive, "inconclusive", "inconclusive", compare.Inconclusive, compare.Inconclusive},
	{compare.Pass, "pass", "passed", compare.Pass, compare.Pass},
	{compare.Info, "saved", "saved as baselines", compare.Info, compare.Pass},
}

func rank(verdict compare.Verdict) int {
	return slices.IndexFunc(outcomes, func(o outcome) bool { return o.verdict == verdict })
}

func outcomeOf(verdict compare.Verdict) outcome { return outcomes[rank(verdict)] }

// Word names a cell's verdict.
func Word(verdict compare.Verdict) string { return outcomeOf(verdict).Word }

// Summary is the state of a folder's cells.
type Summary struct {
	dir string
	*Manifest
	rows []row
}

type row struct {
	Member
	Record
	outcome
	dir string
}

// Publish writes the folder's report from its cells' records.
func (f *Folder) Publish(m *Manifest) (*Summary, error) {
	report := &Summary{dir: f.Dir, Manifest: m}
	for _, cell := range m.Cells {
		if !cell.Elsewhere {
			done := ReadRecord(f.Cell(cell.Name))
			report.rows = append(report.rows, row{cell, done, outcomeOf(done.Verdict), f.Cell(cell.Name)})
		}
	}
	for name, write := range map[string]func(io.Writer) error{indexFile: report.html, markdownFile: report.markdown, junitFile: report.junit, metricsFile: report.metrics} {
		if err := atomicfile.Write(filepath.Join(f.Dir, name), write); err != nil {
			return nil, err
		}
	}
	return report, nil
}

// worstFirst returns the rows by their outcome, and then in the plan's order.
func (r *Summary) worstFirst() []row {
	return slices.SortedStableFunc(slices.Values(r.rows), func(a, b row) int { return cmp.Compare(rank(a.Verdict), rank(b.Verdict)) })
}

// worst returns the outcome of the whole. A shard may have no cells.
func (r *Summary) worst() outcome {
	if len(r.rows) == 0 {
		return outcome{verdict: compare.Info, Word: "empty", Tone: compare.Info, counts: compare.Pass}
	}
	return r.worstFirst()[0].outcome
}

// Verdict is that of the worst cell. One that has not run is inconclusive.
func (r *Summary) Verdict() compare.Verdict { return r.worst().counts }

func (r *Summary) heading() string {
	if worst := r.worst(); worst.verdict != "" {
		return worst.Word
	}
	return "unfinished"
}

func (r *Summary) headline() string {
	var counts []string
	for _, o := range outcomes {
		if n := len(slices.DeleteFunc(slices.Clone(r.rows), func(c row) bool { return c.Verdict != o.verdict })); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, o.phrase))
		}
	}
	switch len(r.rows) {
	case 0:
		return "no cell falls in " + r.Title()
	case 1:
		return "1 cell in " + r.Title() + ": " + r.rows[0].Word
	}
	return fmt.Sprintf("%d cells in %s: %s", len(r.rows), r.Title(), strings.Join(counts, ", "))
}

// troubles has a section of details for each cell that a reader should look at.
func (r *Summary) troubles() (sections doc.Doc) {
	for _, c := range r.worstFirst() {
		if c.counts != compare.Pass && c.Verdict != "" {
			sections = append(sections, doc.Section{Title: c.Name, Verdict: c.Word, Blocks: doc.Doc{doc.Lines(c.Details[:min(len(c.Details), maxDetails+1)])}})
		}
	}
	return sections
}

func cellTable(rows []row) *doc.Table {
	t := doc.NewTable("lnlll", "verdict", "cell", "kernel", "baseline", "summary")
	for _, c := range rows {
		cells := t.Add(c.Word, c.Name, c.Kernel, c.Baseline, c.Headline)
		if c.counts != compare.Pass {
			cells[0].Style = doc.Strong
		}
	}
	return t
}

// Text is the report for a terminal.
func (r *Summary) Text() string {
	top := doc.Doc{doc.Banner{Lead: strings.ToUpper(r.heading()), Headline: r.headline()}, cellTable(r.rows).Drop("baseline")}
	return slices.Concat(top, r.troubles(), doc.Doc{doc.Notes{"Report: " + filepath.Join(r.dir, indexFile)}}).Text()
}

func (r *Summary) markdown(w io.Writer) error {
	started := doc.Paragraph{{Text: r.headline() + ". Started " + r.Started.Format(TimeLayout) + "."}}
	return append(doc.Doc{doc.Banner{Lead: r.heading()}, started, cellTable(r.worstFirst())}, r.troubles()...).WriteMarkdown(w)
}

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
			{Name: "started", Value: doc.Span{Text: r.Started.Format(TimeLayout)}},
			{Name: "as Markdown", Value: doc.Span{Text: markdownFile, Link: markdownFile}},
			{Name: "as JUnit", Value: doc.Span{Text: junitFile, Link: junitFile}},
		}},
		r.matrix(),
		doc.Titled("Cells, worst first", cells),
	}.WriteHTML(w, "kvmbench: "+r.heading()+": "+r.Title())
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
	for _, file := range [][2]string{{"comparison", comparisonFile}, {"result", ResultFile}, {"console", ConsoleFile}, {"job log", slurm.LogFile}} {
		if workdir.Exists(filepath.Join(c.dir, file[1])) {
			links = append(links, doc.Span{Text: file[0], Link: path.Join(CellsDir, c.Name, file[1])})
		}
	}
	return links
}

// target is the cell's comparison, or else its place in the list.
func (c row) target() string {
	if workdir.Exists(filepath.Join(c.dir, comparisonFile)) {
		return path.Join(CellsDir, c.Name, comparisonFile)
	}
	return "#" + c.Name
}

// junitSuites is a JUnit document whose suites are carried over as they are.
type junitSuites struct {
	XMLName  xml.Name `xml:"testsuites"`
	Tests    int      `xml:"tests,attr"`
	Failures int      `xml:"failures,attr"`
	Errors   int      `xml:"errors,attr"`
	Skipped  int      `xml:"skipped,attr"`
	Suites   string   `xml:",innerxml"`
}

// junit writes a suite for each cell.
func (r *Summary) junit(w io.Writer) error {
	var whole junitSuites
	var suites strings.Builder
	for _, c := range r.rows {
		part, err := c.junit()
		if err != nil {
			return err
		}
		whole.Tests, whole.Failures = whole.Tests+part.Tests, whole.Failures+part.Failures
		whole.Errors, whole.Skipped = whole.Errors+part.Errors, whole.Skipped+part.Skipped
		suites.WriteString(strings.TrimRight(part.Suites, "\n"))
	}
	whole.Suites = suites.String() + "\n"
	data, err := xml.Marshal(whole)
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(data)+"\n")
	}
	return err
}

// junit returns the cell's own file, or else one test that says why it has none.
func (c row) junit() (part junitSuites, err error) {
	if data, err := os.ReadFile(filepath.Join(c.dir, junitFile)); err == nil && c.Verdict != "" && xml.Unmarshal(data, &part) == nil {
		return part, nil
	}
	verdict, why := c.counts, strings.Join(append([]string{cmp.Or(c.Headline, "the cell has not run")}, c.Details...), "\n")
	if c.Verdict == compare.Info {
		verdict, why = compare.Info, "saved as the baseline"
	}
	var made bytes.Buffer
	if err := output.JUnitStandIn(&made, c.Name, verdict, why); err != nil {
		return part, err
	}
	err = xml.Unmarshal(made.Bytes(), &part)
	return part, err
}

// metrics writes the verdicts and the figures in Prometheus's text format.
func (r *Summary) metrics(w io.Writer) error {
	sheet := doc.NewSheet("qualify")
	ofFigure := append([]string{"plan"}, doc.FigureLabels...)
	var (
		started   = sheet.Gauge("start_timestamp_seconds", "When the run began.", "plan")
		verdict   = sheet.Gauge("verdict", "1 for the cell's verdict, and 0 for the others.", "plan", "cell", "verdict")
		base      = sheet.Gauge("baseline_level", "A figure in the cell's baseline, in its unit.", ofFigure...)
		next      = sheet.Gauge("level", "A figure in this run, in its unit.", ofFigure...)
		regressed = sheet.Gauge("regressed", "1 if the figure regressed, and else 0.", ofFigure...)
	)
	started.Set(float64(r.Started.Unix()), r.Plan)
	for _, c := range r.rows {
		for _, o := range outcomes {
			verdict.SetTrue(c.Verdict == o.verdict, r.Plan, c.Name, o.Word)
		}
		if c.Verdict == "" {
			continue // Its record may have the figures of an earlier attempt.
		}
		for _, l := range c.Levels {
			labels := []string{r.Plan, c.Name, l.Workload, l.Event, l.Reason, l.Metric, l.Unit}
			base.Set(l.Base, labels...)
			next.Set(l.New, labels...)
			regressed.SetTrue(l.Regressed, labels...)
		}
	}
	return sheet.Write(w)
}
