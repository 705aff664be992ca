package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/doc"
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
