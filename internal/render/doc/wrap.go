package doc

import (
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
)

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
				out.WriteString(strings.TrimRight(line, " ") + more + "\n")
				line = hang + word
				continue
			}
			line += " " + word
		}
		out.WriteString(line + "\n")
	}
	return out.String()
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
