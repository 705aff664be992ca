package doc

import (
	"strings"

	"github.com/clipperhouse/displaywidth"

	"github.com/kvmbench/kvmbench/internal/base/plain"
)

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
