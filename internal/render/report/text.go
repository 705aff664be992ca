package report

import (
	"fmt"
	"io"

	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/result"
)

// textWidth is the width that labels are shortened to keep within.
const textWidth = 120

// writeText writes the summary, one table of every section's lines, and then
// whatever else was asked for.
func (r *Report) writeText(w io.Writer) error {
	return append(doc.Doc{doc.Notes{Describe(r.Origin), r.legend()}, r.summary(), r.ownTable(), r.lineTable(), doc.Notes(r.notes())}, r.extras()...).WriteText(w)
}

// lineTable lays out all sections in the same columns, so that the eye can run
// down them.
func (r *Report) lineTable() *doc.Table {
	t := figureTable(append([]string{"reason"}, Headings...)...)
	labels := map[int]string{}
	indent := ""
	if len(r.Sections) > 1 {
		indent = "  "
	}
	for _, s := range r.Sections {
		for i, lines := range r.kinds(&s) {
			if i == 0 && indent != "" {
				t.Add(s.Name)
			} else if i > 0 && indent == "" {
				t.Add("")
			}
			event := lines[0].Event
			shown := r.limit(event, len(lines))
			for _, line := range lines[:shown] {
				name := line.Reason
				if r.Options.Event == "" && event != result.VMExit {
					name = event + " " + name
				}
				t.Add(append([]string{indent + name}, s.Cells(&line)...)...)
				labels[t.Len()] = line.Label
			}
			if more := len(lines) - shown; more > 0 && r.Options.Top > 0 {
				t.Add(fmt.Sprintf("%s(%d more)", indent, more))
			} else if more > 0 {
				t.Add(fmt.Sprintf("%s(%d more; \"report --event %s\" shows all)", indent, more, event))
			}
		}
	}
	addLabels(dropUnknown(t), labels)
	return t
}

// addLabels puts each label after its row's name, as far as there is room.
func addLabels(t *doc.Table, labels map[int]string) {
	const leastRoom, leastLabel = 24, 8
	names := doc.Width(t.Rows[0][0].Text)
	for i := range labels {
		names = max(names, doc.Width(t.Rows[i][0].Text))
	}
	room := max(names, leastRoom, names+textWidth-doc.Width(firstLine(doc.Doc{t}.Text())))
	for i, label := range labels {
		name := &t.Rows[i][0].Text
		left := room - doc.Width(*name) - 1
		switch runes := []rune(label); {
		case label != "" && len(runes) <= left:
			*name += " " + label
		case label != "" && left >= leastLabel:
			*name += " " + string(runes[:left-1]) + "…"
		}
	}
}
