// Package tui is the full-screen view of a result or of a running capture.
package tui

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/render/report"
	"github.com/kvmbench/kvmbench/result"
)

// pane is what the middle of the screen holds.
type pane int

const (
	tablePane pane = iota
	histogramPane
	exitsPane
	helpPane
)

type model struct {
	Screen
	width, height int
	pane          pane
	// scroll is the first line shown of a page, and exit the cursor on the page of exits.
	scroll, exit int
	workload     int
	paused       bool
	// losses are those of every interval so far, shown or not.
	losses result.Losses
	err    error

	// section has every kind of row, and listings only the chosen kind's exits and addresses.
	section, listings report.Section
	warnings          []string
	lines             []report.Line
	cursor            int
	// chosen is the row that the user moved to or opened. The cursor follows it
	// when the order changes.
	chosen *report.Line
}

type tick struct{}

func newModel(screen Screen) *model {
	m := &model{Screen: screen, width: 80, height: 24}
	m.Options.GroupBy, m.Options.Histograms, m.Options.MustList = "", nil, false
	m.Options.Key = report.KeyName(m.Options.Key)
	if len(m.Options.Workloads) > 0 {
		m.workload = max(0, slices.IndexFunc(m.Result.Workloads, func(w result.Workload) bool { return w.Name == m.Options.Workloads[0] }))
	}
	if !slices.Contains(report.Events, m.Options.Event) {
		m.Options.Event = result.VMExit
	}
	m.refresh()
	return m
}

func (m *model) Init() tea.Cmd {
	if m.Next == nil {
		return nil
	}
	return tea.Tick(m.Interval, func(time.Time) tea.Msg { return tick{} })
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		return m, m.press(msg.String())
	case tick:
		next, err := m.Next()
		if err != nil {
			m.err = err
			return m, tea.Quit
		}
		m.show(next)
		return m, m.Init()
	}
	return m, nil
}

func (m *model) show(next *result.Result) {
	for _, w := range next.Workloads {
		for _, boot := range w.Boots {
			m.losses.Add(boot.Losses)
		}
	}
	if !m.paused {
		m.Result = next
		m.refresh()
	}
}

func (m *model) press(key string) tea.Cmd {
	page := max(1, m.height-6)
	moves := map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -page, "pgdown": page, "home": -1 << 30, "end": 1 << 30}
	if by, ok := moves[key]; ok {
		m.move(by)
		return nil
	}
	switch key {
	case "q", "ctrl+c":
		return tea.Quit
	case "ctrl+z":
		return tea.Suspend
	case "esc":
		m.pane = tablePane
	case "enter", "h":
		m.enter()
	case "x":
		m.toggle(exitsPane)
	case "?":
		m.toggle(helpPane)
	case "space", "p":
		m.paused = !m.paused && m.Next != nil
	case "tab", "e":
		m.showEvent(1)
	case "shift+tab", "E":
		m.showEvent(-1)
	case "s", "right":
		m.Options.Key = step(report.Keys(), m.Options.Key, 1)
	case "S", "left":
		m.Options.Key = step(report.Keys(), m.Options.Key, -1)
	case "w":
		m.workload, m.chosen = (m.workload+1)%max(1, len(m.Result.Workloads)), nil
	case "v":
		m.Options.Narrowed = false
		m.Options.VMs = m.pick(m.Options.VMs, func(p report.Place) (int, bool) { return p.VM, p.VM != 0 })
		m.Options.VCPUs = nil
	case "c":
		m.Options.Narrowed = false
		m.Options.VCPUs = m.pick(m.Options.VCPUs, func(p report.Place) (int, bool) {
			return p.VCPU, p.VCPU >= 0 && (len(m.Options.VMs) == 0 || slices.Contains(m.Options.VMs, p.VM))
		})
	}
	m.refresh()
	return nil
}

func (m *model) enter() {
	switch m.pane {
	case exitsPane:
		m.openExit()
	case helpPane:
		m.pane = tablePane
	default:
		m.toggle(histogramPane)
		m.move(0)
	}
}

func (m *model) toggle(p pane) {
	if m.pane == p {
		p = tablePane
	}
	m.pane, m.scroll, m.exit = p, 0, 0
}

func (m *model) move(by int) {
	switch {
	case m.pane == exitsPane:
		m.moveInExits(by)
	case m.pane == helpPane:
		m.scroll = max(0, min(m.scroll+by, len(m.page())-m.room()))
	case len(m.lines) > 0:
		m.cursor = max(0, min(m.cursor+by, len(m.lines)-1))
		m.chosen = &m.lines[m.cursor]
	}
}

func (m *model) showEvent(by int) {
	m.Options.Event, m.chosen, m.scroll, m.exit = step(report.Events, m.Options.Event, by), nil, 0, 0
}

// step returns the name that lies by places after now, going round.
func step(names []string, now string, by int) string {
	return names[(slices.Index(names, now)+by+len(names))%len(names)]
}

// pick moves a choice of VM or vCPU on to the next one in the result, and after
// the last to all of them.
func (m *model) pick(now []int, id func(report.Place) (int, bool)) []int {
	var later []int
	for _, place := range report.Places(m.Result) {
		if n, ok := id(place); ok && (len(now) != 1 || n > now[0]) {
			later = append(later, n)
		}
	}
	if len(later) == 0 {
		return nil
	}
	return []int{slices.Min(later)}
}

// refresh works out the lines again after the result or a choice changed.
func (m *model) refresh() {
	if len(m.Result.Workloads) == 0 {
		return
	}
	m.Options.Workloads = []string{m.Result.Workloads[m.workload].Name}
	options := m.Options
	options.Event = ""
	shown, err := report.New(m.Result, options)
	if err != nil {
		m.warnings = []string{err.Error()}
		return
	}
	m.section, m.warnings = shown.Sections[0], shown.Warnings()
	m.listings = m.section.Only(m.Options.Event)
	m.lines = m.section.Kind(m.Options.Event)
	m.cursor = max(0, slices.IndexFunc(m.lines, m.isChosen))
}

func (m *model) isChosen(line report.Line) bool {
	return m.chosen != nil && line.Key == m.chosen.Key && line.Idle == m.chosen.Idle
}

// Screen says what to show.
type Screen struct {
	Title   string
	Result  *result.Result
	Options report.Options
	// Next, when set, is called every Interval for the result to show next.
	Next     func() (*result.Result, error)
	Interval time.Duration
	// Long, when set, returns the latest exits that took too long, oldest first,
	// and how many there have been.
	Long func() (latest []string, count uint64)
}

// Run shows the screen on the terminal out until the user quits or ctx ends. It
// reads keys from the terminal even when standard input is a pipe.
func Run(ctx context.Context, out io.Writer, screen Screen) error {
	fault.AfterTidying()
	m := newModel(screen)
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithOutput(out), tea.WithoutSignalHandler()).Run()
	if ctx.Err() != nil {
		err = nil
	}
	return errors.Join(m.err, err)
}
