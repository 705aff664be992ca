package output

import (
	"cmp"
	"html/template"
	"io"
	"math"
	"net/url"
	"slices"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/render/chart"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/result"
)

// The most of each that a page shows, so that it stays small enough to attach.
const (
	maxPageWorkloads = 64
	maxPageFindings  = 40
	maxTableRows     = 150
	maxChartedRows   = 12
)

const minChartedExits = 20

// HTML writes one self-contained page.
func HTML(w io.Writer, r Report) error {
	notable := chartedTable(Notable(r.Workloads...), maxPageFindings)
	if notable.Len() > 0 {
		notable.After = append(notable.After, "The dot is the change, the line its 95% interval, and the grey band the threshold.")
	}
	var shared doc.Facts
	for _, field := range likeness.Fields(r.New.Origin) {
		if !slices.ContainsFunc(r.Differences, func(d compare.Difference) bool { return d.What == field.What }) {
			shared = append(shared, doc.Fact{Name: field.What, Value: doc.Span{Text: field.New, Style: doc.Code}})
		}
	}
	causes := r.causes()
	overview, workloads := r.overview(causes, math.MaxInt), doc.Titled("Each workload in detail")
	for i, workload := range r.byVerdict() {
		if i == maxPageWorkloads {
			more := plain.Plural(len(r.Workloads)-i, "more workload")
			workloads.Blocks = append(workloads.Blocks, doc.Notes{"Details are left out for " + more + ". To see one, compare with --workload NAME."})
			break
		}
		overview.Rows[1+i][workloadColumn].Link = "#" + anchor(workload.Name)
		workloads.Blocks = append(workloads.Blocks, r.workloadSection(workload))
	}
	banner, whole := r.banner(), r
	whole.All = true
	return slices.Concat(whole.lead(causes, math.MaxInt), doc.Doc{overview}, r.nextSteps(causes), doc.Doc{doc.Notes(notes(r.Comparison)), r.ranked(r.shifts(), math.MaxInt)}, r.functions(true), doc.Doc{
		doc.Section{Title: "Figures that matter", Foldable: true, Blocks: doc.Doc{notable}},
		doc.Titled("What differs between the hosts", whole.hosts()),
		doc.Section{Title: "What the hosts share", Foldable: true, Blocks: doc.Doc{shared}},
		workloads,
	}).WriteHTML(w, "kvmbench: "+banner.Title+": "+banner.Headline)
}

func anchor(workload string) string { return "w-" + url.PathEscape(workload) }

// chartedTable lists the first findings, and draws their intervals on one scale.
func chartedTable(findings []compare.Finding, most int) *doc.Table {
	t := findingTable(findings).Cut(most, "And %d more. The CSV and JSON formats list every figure.")
	reach := 0.02
	for _, f := range findings[:t.Len()] {
		for _, v := range []float64{f.Change, f.Low, f.High, f.Threshold} {
			if plain.Finite(v) {
				reach = min(1, max(reach, 1.1*math.Abs(v)))
			}
		}
	}
	t.Rows[0][chartColumn].Text = "on a scale of ±" + plain.Percent(reach)
	for i, f := range findings[:t.Len()] {
		change := chart.Change{Value: f.Change, Low: f.Low, High: f.High, Threshold: f.Threshold, Verdict: string(f.Verdict)}
		t.Rows[1+i][chartColumn].Chart = chart.Interval(change, reach)
	}
	return t
}

func (r Report) workloadSection(w compare.Workload) doc.Section {
	var primary, others []compare.Finding
	for _, f := range w.Findings {
		if f.Primary || f.Verdict == compare.Regression {
			primary = append(primary, f)
		} else if f.Threshold > 0 || !isRow(f) || f.Metric == figure.TrimmedMean || f.Metric == figure.Mean || f.Metric == figure.Rate {
			others = append(others, f)
		}
	}
	s := doc.Section{
		Title: w.Name, Verdict: string(w.Verdict), ID: anchor(w.Name), Aside: "· " + gist(w), Foldable: true,
		Open:   len(r.Workloads) == 1 || w.Verdict == r.Verdict && r.Verdict != compare.Pass || w.Problem != "" && w.Verdict != compare.Info,
		Blocks: doc.Doc{doc.Lines{w.Problem}, chartedTable(primary, maxTableRows).Drop("workload")},
	}
	if len(w.Findings) > 0 && r.Base.Workload(w.Name) != nil {
		s.Blocks = append(s.Blocks, r.charts(w)...)
	}
	s.Blocks = append(s.Blocks, doc.Section{Title: "Other figures", Foldable: true, Blocks: doc.Doc{chartedTable(others, maxTableRows).Drop("workload")}})
	return s
}

// charts draws a whole workload, and then its rows.
func (r Report) charts(w compare.Workload) doc.Doc {
	clock, baseRows, nextRows := r.New.Origin.Clock, r.Base.Workload(w.Name).Rows(), r.New.Workload(w.Name).Rows()
	whole := doc.Charts{Small: true}
	for _, f := range w.Findings {
		if !isRow(f) && (f.Metric == figure.RoundTrip || f.Metric == figure.Total || f.Verdict == compare.Regression) {
			whole.Add(Name(f)+" in each boot", dots(f))
		}
	}
	whole.Add("kernel and VMM time, mean non-idle exit", split(clock, baseRows, nextRows))
	charts := doc.Doc{doc.Titled("Whole workload", whole)}
	// A handful of exits has no shape to draw.
	rows := slices.DeleteFunc(chartedRows(w), func(f compare.Finding) bool {
		return f.Event == result.Counter || !f.Primary && f.Verdict != compare.Regression && max(rowOf(f, baseRows).Time.Count, rowOf(f, nextRows).Time.Count) < minChartedExits
	})
	for i, f := range rows {
		if i == maxChartedRows {
			return append(charts, doc.Notes{"Charts are left out for " + plain.Plural(len(rows)-i, "more row") + "."})
		}
		charts = append(charts, doc.Titled(rowName(f), rowCharts(f, clock, baseRows, nextRows)))
	}
	return charts
}

// chartedRows returns the most telling finding of each row: first the rows that
// changed, then the primary ones, then the rest by their time.
func chartedRows(w compare.Workload) []compare.Finding {
	ordered := slices.Concat(Notable(w), slices.DeleteFunc(slices.Clone(w.Findings), func(f compare.Finding) bool { return !f.Primary }))
	sums := slices.DeleteFunc(slices.Clone(w.Findings), func(f compare.Finding) bool { return f.Metric != figure.Sum })
	slices.SortStableFunc(sums, func(a, b compare.Finding) int { return cmp.Compare(b.Base+b.New, a.Base+a.New) })
	for i, sum := range sums {
		if at := slices.IndexFunc(w.Findings, func(f compare.Finding) bool {
			return f.Metric == figure.TrimmedMean && f.Event == sum.Event && f.Reason == sum.Reason
		}); at >= 0 {
			sums[i] = w.Findings[at]
		}
		if i == maxChartedRows {
			break
		}
	}
	seen := map[result.Key]bool{}
	return slices.DeleteFunc(append(ordered, sums...), func(f compare.Finding) bool {
		key := result.Key{Event: f.Event, Reason: f.Reason}
		drop := seen[key] || !isRow(f)
		seen[key] = true
		return drop
	})
}

func rowOf(f compare.Finding, rows []result.Row) result.Row {
	for _, row := range rows {
		if row.Event == f.Event && row.Reason == f.Reason && row.Idle == (f.Metric == figure.IdleRate) {
			return row
		}
	}
	return result.Row{}
}

func rowCharts(f compare.Finding, clock string, baseRows, nextRows []result.Row) doc.Charts {
	base, next := rowOf(f, baseRows), rowOf(f, nextRows)
	curves := []chart.Curve{
		{Name: "base, " + exitCount(base), Time: &base.Time},
		{Name: "new, " + exitCount(next), Time: &next.Time},
	}
	c := doc.Charts{Small: true}
	c.Add("time of an exit, up to p99", chart.Histogram(speller(clock), curves...))
	c.Add("percentiles", chart.Cumulative(speller(clock), curves...))
	c.Add(figure.Lookup(f.Metric).Title+" in each boot", dots(f))
	if base.VMMTime+next.VMMTime > 0 {
		c.Add("kernel and VMM time, mean exit", split(clock, []result.Row{asExit(base)}, []result.Row{asExit(next)}))
	}
	return c
}

func exitCount(row result.Row) string { return plain.Value(float64(row.Time.Count), "") + " exits" }

// asExit lets a detail row stand alone in a split.
func asExit(row result.Row) result.Row {
	row.Event = result.VMExit
	return row
}

func speller(unit string) chart.Spell { return func(v float64) string { return plain.Value(v, unit) } }

func dots(f compare.Finding) template.HTML {
	return chart.Dots(speller(f.Unit), chart.Group{Name: "base", Values: f.BaseBoots}, chart.Group{Name: "new", Values: f.NewBoots})
}

func split(clock string, base, next []result.Row) template.HTML {
	of := func(name string, rows []result.Row) chart.Group {
		var count, sum, vmm, off float64
		for _, row := range rows {
			if row.IsExit() && !row.Idle {
				count, sum, vmm = count+float64(row.Time.Count), sum+float64(row.Time.Sum), vmm+float64(row.VMMTime)
				off += float64(row.Preempted + row.Blocked)
			}
		}
		return chart.Group{Name: name, Values: []float64{(sum - vmm - off) / count, vmm / count, off / count}}
	}
	parts := []string{"kernel", "VMM"}
	if slices.ContainsFunc(slices.Concat(base, next), func(row result.Row) bool { return row.Preempted+row.Blocked > 0 }) {
		parts = append(parts, "off its CPU")
	}
	return chart.Split(speller(clock), parts, of("base", base), of("new", next))
}
