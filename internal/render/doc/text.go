package doc

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"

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

// Width counts the columns that one line takes on a terminal.
func Width(line string) int { return displaywidth.String(line) }

// Columns lays out rows, the first of which is usually the heading. align has a
// letter for each column, l or r. A row of one cell runs across the columns.
// Cells are made safe for a terminal.
func Columns(align string, rows [][]string) string {
	widths := make([]int, len(align))
	for _, row := range rows {
		for i, cell := range row {
			if len(row) > 1 {
				widths[i] = max(widths[i], Width(plain.Line(cell)))
			}
		}
	}
	var out strings.Builder
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cell = plain.Line(cell)
			padding := strings.Repeat(" ", max(0, widths[i]-Width(cell)))
			if align[i] == 'r' {
				cells[i] = padding + cell
			} else {
				cells[i] = cell + padding
			}
		}
		out.WriteString(strings.TrimRight(strings.Join(cells, "  "), " ") + "\n")
	}
	return out.String()
}

// commandMark begins a command in text that is yet to be wrapped. No user's text has
// it, since all of that is escaped.
const commandMark = "\x00"

// lastColumn matches a line as far as its last column, or a fact's value.
var lastColumn = regexp.MustCompile(`^(.*  +|\s*[a-z ]+: +|\s*)`)

// WriteWrapped writes what [Doc.Wrapped] returns.
func (d Doc) WriteWrapped(w io.Writer, width int) error { return write(w, d.Wrapped(width)) }

// Wrapped draws the document as text of at most width columns. A long line goes on
// under its last column, and a command after a backslash.
func (d Doc) Wrapped(width int) string {
	var out strings.Builder
	for text := range strings.Lines(draw(narrowed(d, width), "\n", Block.text)) {
		lead, command, isCommand := strings.Cut(strings.TrimSuffix(text, "\n"), commandMark)
		words, more := shellWords(command), ` \`
		if !isCommand {
			lead, more = lastColumn.FindString(lead), ""
			if Width(lead) > width*2/3 {
				lead = text[:len(text)-len(strings.TrimLeft(text, " "))]
			}
			words = strings.Split(strings.TrimSuffix(text, "\n")[len(lead):], " ")
		}
		hang := strings.Repeat(" ", Width(lead))
		if isCommand || strings.TrimSpace(lead) == "" {
			hang += "  "
		}
		line := lead + words[0]
		for i, word := range words[1:] {
			if room := width - len(more)*min(1, len(words)-2-i); Width(line+" "+word) > room {
				out.WriteString(broken(strings.TrimRight(line, " ")+more, width, isCommand))
				line = hang + word
				continue
			}
			line += " " + word
		}
		out.WriteString(broken(line, width, isCommand))
	}
	return out.String()
}

// broken ends a line. One with a word that is too long goes on at the left edge, where
// a shell reads a command's word as the same.
func broken(line string, width int, isCommand bool) string {
	if Width(line) <= width {
		return line + "\n"
	}
	var done strings.Builder
	part, quote, escaped := "", "", false
	for _, r := range line {
		if Width(part+string(r)) > width-len(`x'\`) && !escaped {
			done.WriteString(part + map[bool]string{true: quote + `\`}[isCommand] + "\n")
			part = quote
		}
		part += string(r)
		if isCommand && r == '\'' && !escaped {
			quote = map[string]string{"": "'"}[quote]
		}
		escaped = isCommand && r == '\\' && quote == "" && !escaped
	}
	return done.String() + part + "\n"
}

// narrowed turns each table that leaves its last column no room into a list of its rows.
func narrowed(d Doc, width int) (fitted Doc) {
	for _, block := range d {
		switch b := block.(type) {
		case Section:
			b.Blocks = narrowed(b.Blocks, width)
			block = b
		case *Table:
			if b.Len() > 0 && slices.ContainsFunc(strings.Split(b.text(), "\n"), func(row string) bool {
				return Width(row) > width && Width(lastColumn.FindString(row)) > width*2/3
			}) {
				block = b.list()
			}
		}
		fitted = append(fitted, block)
	}
	return fitted
}

func (t *Table) list() Lines {
	var lines Lines
	if t.Title != "" {
		lines = Lines{t.Title + ":"}
	}
	for _, row := range t.Rows[1:] {
		var cells []string
		for i, cell := range row[1:] {
			if cell.Text != "" {
				cells = append(cells, strings.TrimPrefix(t.Rows[0][i+1].Text+": "+cell.Text, ": "))
			}
		}
		lines = append(lines, plain.Line("* "+strings.Join(slices.Insert(cells, 0, row[0].Text), "; ")))
	}
	return append(lines, t.After...)
}

var shellWord = regexp.MustCompile(`(?:\\.|'[^']*'|\S)+`)

// shellWords splits a command where a shell would, and leaves its quotes in.
func shellWords(command string) []string {
	if words := shellWord.FindAllString(command, -1); len(words) > 0 {
		return words
	}
	return []string{""}
}
