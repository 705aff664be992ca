package doc

import (
	"io"
	"regexp"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
)

// WriteMarkdown draws the document as a comment for a pull request.
func (d Doc) WriteMarkdown(w io.Writer) error { return write(w, draw(d, "\n", Block.markdown)) }

var (
	markup = regexp.MustCompile("[\\\\`*_\\[\\]|~$!#]")
	// A forge would make these a link, a mention or a reference even when escaped.
	// An empty comment splits them without showing.
	autolinks = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;",
		"@", "@<!---->", `\#`, `\#<!---->`, "://", ":<!---->//", "www.", "www<!---->.")
)

// quote returns Markdown that shows s itself, in a table cell or within a line.
func quote(s string) string { return autolinks.Replace(markup.ReplaceAllString(plain.Line(s), `\$0`)) }

func (s Span) markdown() string {
	switch {
	case s.Style == Strong:
		return around("**", quote(s.Text), "**")
	case (s.Style == Name || s.Style == Shell) && !strings.ContainsAny(s.Text, "`|"): // Those would end the code or the cell.
		return around("`", plain.Line(s.Text), "`")
	}
	return quote(s.Text)
}

func (b Banner) markdown() string {
	return "## kvmbench" + around(": ", quote(b.Lead), "") + "\n" + around("\n**", quote(b.Headline), "**\n") + around("\n", b.Facts.markdown(), "")
}

func (s Section) markdown() string {
	title := quote(s.Title)
	if s.Verdict != "" {
		title = Span{Text: s.Title, Style: Name}.markdown() + ": " + quote(s.Verdict)
	}
	return around("### "+title+"\n\n", draw(s.Blocks, "\n", Block.markdown), "")
}

func (f Facts) markdown() string {
	return draw(f, "", func(fact Fact) string {
		return "- " + quote(plain.Capital(fact.Name)) + ": " + fact.Value.markdown() + "\n"
	})
}

func (n Notes) markdown() string {
	return draw(n, "\n", func(note string) string { return around("Note: ", quote(note), "\n") })
}

func (l Lines) markdown() string {
	return draw(l, "", func(line string) string { return "- " + quote(strings.TrimSpace(line)) + "\n" })
}

func (p Paragraph) markdown() string { return around("", draw(p, "", Span.markdown), "\n") }
func (c Command) markdown() string   { return around(quote(c.Purpose)+":\n\n    ", line(c.Line), "") }
func (Charts) markdown() string      { return "" }

func (t *Table) markdown() string {
	row := func(cells []Span) string {
		return draw(cells, "", func(cell Span) string { return "| " + cell.markdown() + " " }) + "|\n"
	}
	heading := draw(t.Rows[0], "", func(cell Span) string { return "| " + quote(cell.Text) + " " }) + "|\n" +
		strings.NewReplacer("l", "|---", "r", "|--:").Replace(t.align()) + "|\n"
	return around(around("", quote(t.Title), ":\n\n")+heading, draw(t.Rows[1:], "", row), "") +
		draw(t.After, "", func(text string) string { return around("\n", quote(text), "\n") })
}
