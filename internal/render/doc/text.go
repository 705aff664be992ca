package doc

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
)

// Text draws the document for a terminal, with an empty line between blocks.
func (d Doc) Text() string { return strings.ReplaceAll(draw(d, "\n", Block.text), commandMark, "") }

// WriteText writes what [Doc.Text] returns.
func (d Doc) WriteText(w io.Writer) error { return write(w, d.Text()) }

func line(text string) string { return around("", plain.Line(text), "\n") }

var lineStart = regexp.MustCompile(`(?m)^.`)

func indent(text string) string { return lineStart.ReplaceAllString(text, "  $0") }

func (b Banner) text() string {
	return line(around("", b.Lead, ": ")+b.Headline) + indent(b.Facts.text())
}

func (s Section) text() string {
	return around(line(s.Title+":"), indent(draw(s.Blocks, "\n", Block.text)), "")
}

func (f Facts) text() string {
	width := 0
	for _, fact := range f {
		width = max(width, len(fact.Name)+1)
	}
	return draw(f, "", func(fact Fact) string {
		mark := map[Style]string{Shell: commandMark}[fact.Value.Style]
		return plain.Line(fmt.Sprintf("%-*s ", width, fact.Name+":")) + mark + plain.Line(fact.Value.Text) + "\n"
	})
}

func (p Paragraph) text() string { return line(draw(p, "", func(s Span) string { return s.Text })) }
func (n Notes) text() string     { return draw(n, "", line) }
func (l Lines) text() string     { return around("", plain.Lines(strings.Join(l, "\n")), "\n") }
func (c Command) text() string {
	return around(line(c.Purpose+":"), around("  "+commandMark, line(c.Line), ""), "")
}
func (Charts) text() string { return "" }

// align has l or r for each column.
func (t *Table) align() string {
	return draw(t.styles, "", func(s Style) string { return map[bool]string{false: "l", true: "r"}[s.right()] })
}

func (t *Table) text() string {
	if t.Len() == 0 {
		return Notes(t.After).text()
	}
	rows := make([][]string, len(t.Rows))
	for i, row := range t.Rows {
		for _, cell := range row {
			rows[i] = append(rows[i], cell.Text)
		}
	}
	return line(around("", t.Title, ":")) + Columns(t.align(), rows) + Notes(t.After).text()
}
