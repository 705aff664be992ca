// Package output writes comparisons in every format.
package output

import (
	"io"
	"slices"
	"strings"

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
	{Name: "mail", Write: func(w io.Writer, r Report) error { return r.summary().WriteWrapped(w, MailWidth) }},
	{Name: "html", Write: HTML},
	{Name: "junit", Write: JUnit},
	{Name: "ktap", Write: KTAP},
}

// Text writes the verdict, its causes and the host differences, on one screen.
func Text(w io.Writer, r Report) error {
	if r.All {
		return r.summary().WriteText(w)
	}
	lines := slices.Collect(strings.Lines(r.summary().Wrapped(ScreenWidth)))
	if len(lines) > screenLines { // Its shortest form has names or messages of many lines.
		lines = lines[:screenLines-1]
		for len(lines) > 1 && strings.HasSuffix(lines[len(lines)-1], "\\\n") {
			lines = lines[:len(lines)-1]
		}
		lines = append(lines, "--all shows the rest.\n")
	}
	_, err := io.WriteString(w, strings.Join(lines, ""))
	return err
}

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

// Gist is the one thing to say of a comparison. All of it is empty if nothing moved.
type Gist struct {
	Workload, Function string
	Cycles             *compare.Cycles
	Text               string
}

// Brief returns a comparison's dearest loss, or else what decided its verdict, or else its largest gain.
func Brief(c *compare.Comparison) Gist {
	causes := CausesOf(c)
	of := func(cause Cause) Gist {
		e := cause.Effects[0]
		return Gist{e.Workload, cause.Name, (*compare.Cycles)(&e.Cycles), cause.Name + ": " + e.Text() + " in " + e.Workload + cause.andMore()}
	}
	switch worst := (Report{Comparison: c}).byVerdict()[0]; {
	case len(causes.Losses) > 0:
		return of(causes.Losses[0])
	case c.Verdict != compare.Pass:
		return Gist{Workload: worst.Name, Cycles: worst.Cycles, Text: worst.Name + ": " + gist(worst)}
	case len(causes.Gains) > 0:
		return of(causes.Gains[0])
	}
	return Gist{}
}

// Findings returns a comparison's verdict and its causes, for a document that has several.
func Findings(c *compare.Comparison) doc.Doc {
	const room = 6
	r := Report{Comparison: c, nested: true}
	causes := r.causes()
	d := r.lead(causes, room)
	d[0] = doc.Notes{string(c.Verdict) + ": " + Headline(c)}
	if c.Verdict == compare.Pass {
		return d
	}
	t := r.overview(causes, room)
	t.After = nil
	return append(d, t)
}
