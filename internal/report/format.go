package report

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/plain"
	"github.com/kvmbench/kvmbench/internal/table"
	"github.com/kvmbench/kvmbench/result"
)

// A Format writes a report.
type Format func(*Report, io.Writer) error

var formats = map[string]struct {
	write Format
	// listings says that the format has a place for sites and single exits.
	listings bool
}{
	"text":     {(*Report).writeText, true},
	"csv":      {(*Report).writeCSV, false},
	"html":     {(*Report).writeHTML, true},
	"json":     {(*Report).writeJSON, true},
	"benchfmt": {(*Report).writeBenchfmt, false},
}

// HasListings reports whether the named format shows sites and single exits.
func HasListings(name string) bool { return formats[strings.ToLower(name)].listings }

// Formats lists the names of the output formats.
func Formats() []string { return slices.Sorted(maps.Keys(formats)) }

// FindFormat returns the output format with the given name.
func FindFormat(name string) (Format, error) {
	if format, ok := formats[strings.ToLower(name)]; ok {
		return format.write, nil
	}
	return nil, fmt.Errorf("unknown --format %q; use one of %s", name, strings.Join(Formats(), ", "))
}

// Print writes the default text report of r to out, and its warnings to errOut.
func Print(out, errOut io.Writer, r *result.Result) error {
	report, err := New(r, Options{})
	if err != nil {
		return err
	}
	return report.Write(out, errOut, (*Report).writeText)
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
	for _, warning := range r.Warnings() {
		fmt.Fprintln(errOut, "warning:", plain.Line(warning))
	}
	return nil
}

// Warnings lists the caveats of every workload shown, each once.
func (r *Report) Warnings() []string {
	var texts []string
	about := map[string][]string{}
	workloads := r.workloads()
	for _, s := range workloads {
		var own []string
		if s.Workload.Error != "" {
			own = append(own, "stopped short: "+firstLine(s.Workload.Error))
		}
		if lost := s.Losses().Lost; lost > 0 {
			own = append(own, table.Count(lost)+" events were lost, so the counts are too low; record with a larger buffer (-m)")
		}
		for _, boot := range s.Workload.Boots {
			own = append(own, boot.Warnings...)
		}
		for _, text := range own {
			if about[text] == nil {
				texts = append(texts, text)
			}
			if !slices.Contains(about[text], s.Workload.Name) {
				about[text] = append(about[text], s.Workload.Name)
			}
		}
	}
	for i, text := range texts {
		if len(about[text]) < len(workloads) {
			texts[i] = strings.Join(about[text], ", ") + ": " + text
		}
	}
	return append(texts, r.unmet()...)
}

// unmet lists what the options ask for and the result does not hold.
func (r *Report) unmet() []string {
	var lines []Line
	for _, s := range r.Sections {
		lines = append(lines, s.Lines...)
	}
	var texts []string
	if event := r.Options.Event; event != "" && len(lines) > 0 && !slices.ContainsFunc(lines, func(l Line) bool { return l.Event == event }) {
		texts = append(texts, fmt.Sprintf("there are no %s rows, only %s", event, list(lines, func(l Line) string { return l.Event })))
	}
	for _, name := range r.Options.Histograms {
		if name != "all" && !slices.ContainsFunc(lines, func(l Line) bool { return r.Options.shows(l.Event) && strings.EqualFold(l.Reason, name) }) {
			texts = append(texts, fmt.Sprintf("there is no row %q to draw; name a reason from the table, or all", name))
		}
	}
	return texts
}

// workloads returns the first section of each workload, for what its sections
// have in common.
func (r *Report) workloads() []Section {
	return slices.CompactFunc(slices.Clone(r.Sections), func(a, b Section) bool { return a.Workload.Name == b.Workload.Name })
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
