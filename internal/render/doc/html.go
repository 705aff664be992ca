package doc

import (
	"cmp"
	_ "embed"
	"fmt"
	"html"
	"io"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/self"
)

//go:embed style.css
var style string

const frame = `<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>%s</title>
<style>%s</style>
</head>
<body><main>
%s</main><footer>kvmbench %s</footer></body>
</html>
`

// WriteHTML draws the document as a page: one file, which runs no script and fetches nothing.
func (d Doc) WriteHTML(w io.Writer, title string) error {
	return write(w, fmt.Sprintf(frame, escape(title), style, d.html(0), escape(self.Version())))
}

func (d Doc) html(depth int) string {
	return draw(d, "", func(b Block) string { return b.html(depth) })
}

func escape(text string) string { return html.EscapeString(plain.Line(text)) }

func attribute(name, value string) string { return around(" "+name+`="`, escape(value), `"`) }

func (s Span) html() string {
	out, tone := escape(s.Text)+string(s.Chart), escape(cmp.Or(s.Tone, s.Text))
	switch s.Style {
	case Change, Strong:
		out = around("<b>", out, "</b>")
	case Code, Name, Shell:
		out = around("<code>", out, "</code>")
	case Badge:
		out = around(`<span class="badge `+tone+`">`, out, "</span>")
	case Key:
		out = around(`<span class="key `+tone+`">`, out, "</span>")
	case Muted:
		out = around(`<span class="muted">`, out, "</span>")
	case Aside:
		out = around(`<span class="why">`, out, "</span>")
	case Log:
		out = around("<pre>", html.EscapeString(plain.Lines(s.Text)), "</pre>")
	}
	if s.Link != "" {
		out = "<a" + attribute("href", s.Link) + attribute("title", s.Tip) + ">" + out + "</a>"
	}
	return out + draw(s.Below, "", func(below Span) string { return around("<div>", below.html(), "</div>") })
}

func (b Banner) html(depth int) string {
	return fmt.Sprintf("<header class=\"banner %s\"><h1>%s</h1>%s%s</header>\n",
		escape(b.Tone), escape(b.Title), around("<p>", escape(b.Headline), "</p>"), b.Facts.html(depth))
}

func (s Section) html(depth int) string {
	title := strings.TrimSpace(Span{Text: s.Verdict, Style: Badge}.html() + " " + escape(s.Title) + " " + Span{Text: s.Aside, Style: Aside}.html())
	id := attribute("id", s.ID)
	switch {
	case title == "":
		return around("<section"+id+">\n", s.Blocks.html(depth), "</section>\n")
	case s.Foldable: // The link's target is inside, so that following it unfolds the section.
		open := map[bool]string{true: " open"}[s.Open]
		return around("<details"+open+"><summary>"+title+"</summary><div"+id+"></div>\n", s.Blocks.html(depth+1), "</details>\n")
	}
	return around(fmt.Sprintf("<h%d%s>%s</h%[1]d>\n", min(3, 2+depth), id, title), s.Blocks.html(depth+1), "")
}

func (f Facts) html(int) string {
	return around(`<dl class="facts">`, draw(f, "", func(fact Fact) string {
		return "<dt>" + escape(fact.Name) + "</dt><dd>" + fact.Value.html() + "</dd>"
	}), "</dl>\n")
}

func (n Notes) html(int) string {
	return draw(n, "", func(note string) string { return around(`<p class="note">`, escape(note), "</p>\n") })
}

func (p Paragraph) html(int) string { return around("<p>", draw(p, "", Span.html), "</p>\n") }
func (l Lines) html(int) string     { return Span{Text: strings.Join(l, "\n"), Style: Log}.html() }
func (c Command) html(int) string {
	return around("<p>"+escape(c.Purpose)+":</p><pre>", escape(c.Line), "</pre>\n")
}

func (c Charts) html(int) string {
	return around(`<div class="charts`+map[bool]string{true: " small"}[c.Small]+`">`, draw(c.Figures, "", func(f Figure) string {
		if f.Caption == "" {
			return `<figure class="wide">` + string(f.Chart) + "</figure>"
		}
		return "<figure><figcaption>" + escape(f.Caption) + "</figcaption>" + string(f.Chart) + "</figure>"
	}), "</div>\n")
}

func (t *Table) html(depth int) string {
	class := func(cell Span) string { return map[bool]string{true: ` class="num"`}[cell.Style.right()] }
	heading := draw(t.Rows[0], "", func(cell Span) string { return "<th" + class(cell) + ">" + escape(cell.Text) + "</th>" })
	rows := draw(t.Rows[1:], "", func(row []Span) string {
		return "<tr" + attribute("id", row[0].ID) + ">" + draw(row, "", func(cell Span) string { return "<td" + class(cell) + ">" + cell.html() + "</td>" }) + "</tr>\n"
	})
	opening := `<div class="scroll"><table` + map[bool]string{true: ` class="narrow"`}[t.Narrow] + "><tr>" + heading + "</tr>\n"
	return around(around("<h3>", escape(t.Title), "</h3>")+opening, rows, "</table></div>\n") + Notes(t.After).html(depth)
}
