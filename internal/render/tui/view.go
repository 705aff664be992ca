package tui

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/report"
)

// The styles use no background colour, so that they suit any terminal theme.
var (
	bold     = lipgloss.NewStyle().Bold(true)
	faint    = lipgloss.NewStyle().Faint(true)
	reversed = lipgloss.NewStyle().Reverse(true)
	alarm    = lipgloss.NewStyle().Foreground(lipgloss.Red).Bold(true)
)

const help = `tab, shift+tab   next or previous kind of event
left, right, s   sort by another column
up, down         choose a row; also page keys
enter            the histogram of the row, or of a slow exit's
v, c             next VM, next vCPU, then all
w                next workload
x                slowest exits, busiest addresses
space            pause a live screen
esc              back to the table
q                quit

time   share of exit time, idle exits left out
VMM    share of the row's time spent in the VMM`

func (m *model) View() tea.View {
	body := make([]string, m.room())
	switch m.pane {
	case tablePane:
		copy(body, m.table(len(body)))
	case histogramPane:
		copy(body, m.histogram(len(body)))
	default:
		page := m.page()
		copy(body, page[min(m.scroll, len(page)):])
	}
	lines := slices.Concat(m.header(), body, []string{m.footer()})
	lines = lines[:max(0, min(len(lines), m.height))]
	view := tea.NewView(lipgloss.NewStyle().MaxWidth(m.width).Render(strings.Join(lines, "\n")))
	view.AltScreen = true
	return view
}

// room is the number of lines between the header and the footer.
func (m *model) room() int { return max(0, m.height-len(m.header())-1) }

func (m *model) header() []string {
	scope := []string{ids("all VMs", "VM", m.Options.VMs, m.section.VM), ids("all vCPUs", "vCPU", m.Options.VCPUs, strconv.Itoa), "by " + m.Options.Key}
	if n := len(m.Result.Workloads); n > 1 {
		scope = slices.Insert(scope, 0, fmt.Sprintf("%s (%d of %d)", m.section.Name, m.workload+1, n))
	}
	title := plain.Line(strings.Join(scope, ", "))
	if m.paused {
		title = alarm.Render("paused") + "  " + title
	}
	if named := bold.Render(plain.Line(m.Title)) + "  " + title; lipgloss.Width(named) <= m.width {
		title = named
	}
	lines := []string{title, m.tabs()}
	const roomy = 12
	if m.height >= roomy {
		lines = append(lines, m.totals())
	}
	losses, since := m.section.Losses(), ""
	if m.Next != nil {
		losses, since = m.losses, " since the start"
	}
	if text := report.DescribeLosses(losses); losses.Lost > 0 {
		lines = append(lines, alarm.Render("Events"+since+": "+text))
	} else if text != "" && m.height >= roomy {
		lines = append(lines, "Events"+since+": "+text)
	}
	if m.Long != nil {
		if latest, count := m.Long(); count > 0 {
			lines = append(lines, plain.Line(plain.Count(count)+" long (x lists them): "+latest[len(latest)-1]))
		}
	}
	if len(m.warnings) > 0 && m.height >= roomy {
		lines = append(lines, plain.Line(fmt.Sprintf("Warning 1 of %d (? shows all): %s", len(m.warnings), m.warnings[0])))
	}
	return lines
}

func ids(all, some string, numbers []int, name func(int) string) string {
	if len(numbers) == 0 {
		return all
	}
	for _, number := range numbers {
		some += " " + name(number)
	}
	return some
}

func (m *model) tabs() string {
	var tabs string
	for _, event := range report.Events {
		tab := " " + event + " "
		switch {
		case event == m.Options.Event:
			tab = reversed.Render(tab)
		case len(m.section.Kind(event)) == 0:
			tab = faint.Render(tab)
		}
		tabs += tab
	}
	if lipgloss.Width(tabs) > m.width {
		return reversed.Render(" " + m.Options.Event + " ")
	}
	return tabs
}

func (m *model) totals() string {
	totals := m.section.Totals()
	time := func(ns float64) string { return plain.Time(ns, m.section.Instructions) }
	text := plain.Count(totals.Exits) + " exits"
	if totals.Exits == 0 && len(m.section.Lines) > 0 {
		text = "an unknown number of exits"
	}
	if m.section.Window > 0 {
		text += " in " + time(float64(m.section.Window))
	}
	if !math.IsNaN(totals.Overhead) {
		text += ", overhead " + time(totals.Overhead)
	}
	if !math.IsNaN(totals.VMM) {
		text += " (kernel " + time(totals.Kernel) + ", VMM " + time(totals.VMM) + ")"
	}
	if m.section.Instructions {
		text += "; times are instructions"
	}
	return text
}

// footer lists the keys, the most needed first, as far as they fit.
func (m *model) footer() string {
	keys := []string{"q quit", "? help", "tab event", "←→ sort", "enter histogram", "v VM", "c vCPU", "x exits"}
	if m.pane != tablePane {
		keys = slices.Insert(keys, 1, "esc back")
	}
	if len(m.Result.Workloads) > 1 {
		keys = slices.Insert(keys, 2, "w workload")
	}
	if m.Next != nil {
		keys = append(keys, "space pause")
	}
	for len(keys) > 1 && lipgloss.Width(strings.Join(keys, "  ")) > m.width {
		keys = keys[:len(keys)-1]
	}
	return faint.Render(strings.Join(keys, "  "))
}

func (m *model) histogram(height int) []string {
	if len(m.lines) == 0 || m.chosen != nil && !m.isChosen(m.lines[m.cursor]) {
		return []string{"No such exits now."}
	}
	line := &m.lines[m.cursor]
	time := func(ns float64) string { return plain.Time(ns, m.section.Instructions) }
	title := fmt.Sprintf("%s: p50 %s, p99 %s, max %s", line.Title(), time(line.P50), time(line.P99), time(line.Max))
	return append([]string{bold.Render(plain.Line(title))}, strings.Split(m.section.Histogram(line, m.width, min(height-2, 40)), "\n")...)
}

// page returns the lines of a pane that scrolls.
func (m *model) page() []string {
	if m.pane == exitsPane {
		lines, _ := m.exitsPage()
		if at := aboveExits + m.exit; at < len(lines) {
			lines[at] = reversed.Render(cmp.Or(lines[at], " "))
		}
		return lines
	}
	text := help
	for _, warning := range m.warnings {
		text = lipgloss.Wrap("Warning: "+plain.Line(warning), m.width, "") + "\n\n" + text
	}
	return strings.Split(text, "\n")
}
