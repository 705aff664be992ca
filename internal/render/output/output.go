// Package output writes comparisons in every format.
package output

import (
	"io"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/render/doc"
)

// Report is a comparison and what to call its sides.
type Report struct {
	*compare.Comparison
	BaseName, NewName string
	// All makes text and Markdown list every figure.
	All bool
	// Guest, if set, weighs the findings.
	Guest *Guest
	// Own says that this process measured both sides, so that their flags are the user's.
	Own bool
	// nested is set for a part of another document, whose sides no command can name.
	nested bool
}

// Writer writes a report in one format.
type Writer func(io.Writer, Report) error

// Formats are the ways to write a comparison.
var Formats = doc.Formats[Writer]{
	{Name: "text", Write: Text},
	{Name: "json", Write: JSON},
	{Name: "csv", Write: CSV},
	{Name: "markdown", Write: func(w io.Writer, r Report) error { return r.summary().WriteMarkdown(w) }},
	{Name: "mail", Write: Mail},
	{Name: "html", Write: HTML},
	{Name: "junit", Write: JUnit},
	{Name: "ktap", Write: KTAP},
}

// Text writes the verdict, its causes and the host differences, on one screen.
func Text(w io.Writer, r Report) error {
	if r.All {
		return r.summary().WriteText(w)
	}
	return r.summary().WriteWrapped(w, ScreenWidth)
}

// Mail writes that for a reply on a mailing list.
func Mail(w io.Writer, r Report) error { return r.summary().WriteWrapped(w, MailWidth) }

// Status returns what a command returns for a verdict: nil only for a pass.
func Status(verdict compare.Verdict) error {
	switch verdict {
	case compare.Pass:
		return nil
	case compare.Regression:
		return fault.Regression
	case compare.Inconclusive:
		return fault.Inconclusive
	}
	return fault.Failure
}
