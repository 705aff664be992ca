// Package doc is the model of everything that kvmbench writes for people to read.
// A command builds a [Doc], and this package draws it as text, Markdown or HTML.
// Every string in a document is plain text, which each drawing escapes in its own way.
package doc

import (
	"errors"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
)

// Doc is a list of blocks. A block with nothing in it is not drawn: a table
// without rows, for example, or a section that holds only such a table.
type Doc []Block

// Block is a part of a document. Its methods are in the file of each drawing.
type Block interface {
	text() string
	markdown() string
	// html is given the number of sections around the block.
	html(depth int) string
}

type (
	// Banner opens a document.
	Banner struct {
		// Title heads a page, in the colour of the verdict that Tone names.
		Title, Tone string
		// Lead takes the title's place in text and Markdown.
		Lead, Headline string
		Facts          Facts
	}
	// Section is a group of blocks. On a page, one without a title is only set apart.
	Section struct {
		Title string
		// Verdict, if set, is that of the workload or cell that Title names.
		Verdict string
		// The rest applies to a page, where Aside follows the title, links lead to
		// ID, and a click shows or hides a Foldable section.
		Aside, ID      string
		Foldable, Open bool
		Blocks         Doc
	}
	// Facts are named values.
	Facts []Fact
	// Paragraph is a line of prose.
	Paragraph []Span
	// Notes are caveats, one to a line.
	Notes []string
	// Lines are shown as they are, such as the lines of an error.
	Lines []string
	// Command is a shell command for the reader to copy, and what it is for.
	Command struct{ Purpose, Line string }
	// Charts stand side by side on a page, and are left out elsewhere.
	Charts struct {
		Small   bool
		Figures []Figure
	}
)

// Titled returns a plain section.
func Titled(title string, blocks ...Block) Section { return Section{Title: title, Blocks: blocks} }

// Fact is one named value.
type Fact struct {
	Name  string
	Value Span
}

// Figure is a drawing from package chart, and its caption.
type Figure struct {
	Caption string
	Chart   template.HTML
}

// Wide returns one chart that takes the whole width.
func Wide(chart template.HTML) Charts { return Charts{Figures: []Figure{{Chart: chart}}} }

// Add adds a chart unless it is empty.
func (c *Charts) Add(caption string, chart template.HTML) {
	if chart != "" {
		c.Figures = append(c.Figures, Figure{caption, chart})
	}
}

// Span is a piece of text: a table's cell, or a part of a paragraph.
type Span struct {
	Text  string
	Style Style
	// The rest applies to a page. Tone is the verdict whose colour a badge or key
	// has, if that is not its text. Tip shows when the reader points at the span.
	Tone, Link, Tip, ID string
	Chart               template.HTML
	// Below are more spans in the same cell, each on a line of its own.
	Below []Span
}

// Style is how a span looks. Styles are letters, so that a string can give one
// for each column of a table. Text shows only whether a cell is on the right.
type Style byte

// The styles.
const (
	Left   Style = 'l'
	Right  Style = 'r'
	Change Style = 'R' // On the right, and bold on a page.
	Strong Style = 's'
	Badge  Style = 'v' // A verdict.
	Key    Style = 'k' // A sample of a chart's colour.
	Code   Style = 'c'
	Name   Style = 'n' // Like Code, and marked as code in Markdown too.
	Shell  Style = 'x' // A command, which is like Name and is wrapped as a shell reads it.
	Muted  Style = 'm'
	Aside  Style = 'a' // Small and muted.
	Log    Style = 'p' // Several lines, in a box.
)

func (s Style) right() bool { return s == Right || s == Change }

// Table is a block of rows, the first of which is the heading.
type Table struct {
	// Title stands above the table, and the lines of After below it.
	Title string
	After []string
	// Narrow keeps the table from filling a page's width.
	Narrow bool
	Rows   [][]Span
	styles []Style
}

// NewTable starts a table that has a [Style] for each column.
func NewTable(styles string, heading ...string) *Table {
	t := &Table{styles: []Style(styles)}
	t.Add(heading...)
	return t
}

// Add adds a row, and returns its cells for the caller to decorate. In text, a
// row of one cell runs across the columns.
func (t *Table) Add(texts ...string) []Span {
	row := make([]Span, len(texts))
	for i, text := range texts {
		row[i] = Span{Text: text, Style: t.styles[i]}
	}
	t.Rows = append(t.Rows, row)
	return row
}

// Len counts the rows below the heading.
func (t *Table) Len() int { return len(t.Rows) - 1 }

// Cut keeps the first rows. If there were more, a line after the table says so,
// with their number in place of the format's %d.
func (t *Table) Cut(most int, format string) *Table {
	if more := t.Len() - most; more > 0 {
		t.Rows, t.After = t.Rows[:1+most], append([]string{fmt.Sprintf(format, more)}, t.After...)
	}
	return t
}

// Drop removes the columns that have these headings.
func (t *Table) Drop(headings ...string) *Table {
	for column, heading := range slices.Backward(slices.Clone(t.Rows[0])) {
		if !slices.Contains(headings, heading.Text) {
			continue
		}
		t.styles = slices.Delete(t.styles, column, column+1)
		for i, row := range t.Rows {
			if column < len(row) {
				t.Rows[i] = slices.Delete(row, column, column+1)
			}
		}
	}
	return t
}

// draw joins the drawings of some items, leaving out the empty ones.
func draw[T any](items []T, between string, of func(T) string) string {
	var parts []string
	for _, item := range items {
		if part := of(item); part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, between)
}

// around puts text between two others, unless it is empty.
func around(before, text, after string) string {
	if text == "" {
		return ""
	}
	return before + text + after
}

func write(w io.Writer, text string) error {
	_, err := io.WriteString(w, text)
	return err
}

// ErrNoFormat is the error for a name that is not among a command's formats.
var ErrNoFormat = errors.New("there is no format")

// Formats are the ways in which a command writes its output. W is the type of
// the function that writes.
type Formats[W any] []struct {
	Name  string
	Write W
}

// Names lists the formats.
func (f Formats[W]) Names() (names []string) {
	for _, format := range f {
		names = append(names, format.Name)
	}
	return names
}

// Lookup returns the writer of the format that has this name, in any case.
func (f Formats[W]) Lookup(name string) (write W, err error) {
	for _, format := range f {
		if strings.EqualFold(name, format.Name) {
			return format.Write, nil
		}
	}
	return write, fmt.Errorf("%w %q; choose among %s", ErrNoFormat, name, strings.Join(f.Names(), ", "))
}
