package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/render/report"
	"github.com/kvmbench/kvmbench/result"
)

// importance lists the columns in the order that they earn a place in a narrow
// window.
var importance = []string{"samples", "p50", "p99", "time", "rate/s", "max", "share", "VMM", "mean", "p90", "min"}

// cellWidths keeps columns still while a live screen's figures change.
var cellWidths = map[string]int{"share": 6, "rate/s": 7, "time": 6, "VMM": 5}

const cellWidth = 7

// table returns the heading and the page of rows that holds the cursor.
func (m *model) table(height int) []string {
	if len(m.lines) == 0 {
		if m.Next != nil {
			return []string{"", fmt.Sprintf("No %s events in the last %s.", m.Options.Event, m.Interval)}
		}
		return []string{"", fmt.Sprintf("No %s events.", m.Options.Event)}
	}
	rows := max(1, height-1)
	first := m.cursor / rows * rows
	page := m.lines[first:min(first+rows, len(m.lines))]

	heading := "reason"
	if len(m.lines) > rows {
		heading = fmt.Sprintf("reason %d/%d", m.cursor+1, len(m.lines))
	}
	names, cells := []string{heading}, [][]string{report.Headings}
	reasons, labelled := 12, 12
	for _, line := range page {
		name := plain.Line(strings.TrimSpace(line.Reason + " " + line.Label))
		names, cells = append(names, name), append(cells, m.section.Cells(&line))
		reasons, labelled = max(reasons, lipgloss.Width(line.Reason)), max(labelled, lipgloss.Width(name))
	}
	widths, used := m.fit(cells, m.width-min(reasons, m.width/2))
	nameWidth := max(1, min(max(labelled, 24), m.width-used))

	out := make([]string, len(names))
	for i, name := range names {
		if lipgloss.Width(name) > nameWidth {
			name = lipgloss.NewStyle().MaxWidth(nameWidth-1).Render(name) + "…"
		}
		out[i] = lipgloss.PlaceHorizontal(nameWidth, lipgloss.Left, name)
		for column, cell := range cells[i] {
			if i == 0 && m.sortsBy(cell) {
				cell = "↓" + cell
			}
			if widths[column] > 0 {
				out[i] += lipgloss.PlaceHorizontal(widths[column], lipgloss.Right, cell)
			}
		}
	}
	out[0] = bold.Render(out[0])
	out[1+m.cursor-first] = reversed.Render(out[1+m.cursor-first])
	return out
}

func (m *model) sortsBy(heading string) bool { return report.KeyName(heading) == m.Options.Key }

// fit gives a width to each column that has room, starting with the sorted one,
// and returns their sum.
func (m *model) fit(cells [][]string, room int) (widths []int, used int) {
	order := importance
	if i := slices.IndexFunc(order, m.sortsBy); i > 0 {
		order = slices.Concat(order[i:i+1], order[:i], order[i+1:])
	}
	widths = make([]int, len(report.Headings))
	for _, heading := range order {
		column := slices.Index(report.Headings, heading)
		width := cmp.Or(cellWidths[heading], cellWidth)
		for _, row := range cells {
			width = max(width, lipgloss.Width(row[column]))
		}
		if used > 0 && used+width+1 > room {
			break
		}
		widths[column], used = width+1, used+width+1
	}
	return widths, used
}

// listed is how many rows each table of the exits pane has.
const listed = 20

// exitsPage returns the lines of the exits pane, and the slowest exits. Those are its first table.
func (m *model) exitsPage() (lines []string, slowest []result.Exit) {
	blocks := m.listings.Listings(listed, listed, "")
	slices.Reverse(blocks)
	if m.Long != nil {
		latest, _ := m.Long()
		slices.Reverse(latest)
		blocks = append(blocks, append(doc.Lines{"Exits over --duration, newest first"}, latest...))
	}
	text := blocks.Text()
	if text == "" {
		text = "No single exits or addresses of this kind were kept."
	}
	return strings.Split(strings.TrimRight(text, "\n"), "\n"), m.listings.Slowest(listed)
}

// aboveExits is the number of lines before the first exit: a title and a heading.
const aboveExits = 2

// moveInExits moves the cursor through the slowest exits, and on through the tables below them.
func (m *model) moveInExits(by int) {
	lines, _ := m.exitsPage()
	m.exit = max(0, min(m.exit+by, len(lines)-1-aboveExits))
	m.scroll = max(min(m.scroll, m.exit), m.exit+aboveExits+1-m.room())
}

// openExit shows the histogram of the row that the exit under the cursor is in.
func (m *model) openExit() {
	_, slowest := m.exitsPage()
	if m.exit >= len(slowest) {
		return
	}
	key := result.Key{Event: result.VMExit, Reason: slowest[m.exit].Reason}
	if m.Options.Event != result.VMExit {
		key = result.Key{Event: m.Options.Event, Reason: slowest[m.exit].Detail}
	}
	m.pane, m.chosen = histogramPane, &report.Line{Row: result.Row{Key: key}}
}
