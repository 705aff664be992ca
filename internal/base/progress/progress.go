// Package progress shows what a long command is doing.
package progress

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/kvmbench/kvmbench/internal/base/plain"
)

// Line is a status line. On a terminal each status replaces the last; elsewhere
// each is a line of its own. It draws only when told to, since redrawing would
// disturb a measurement. It is safe for concurrent use.
type Line struct {
	*screen
	prefix string
}

type screen struct {
	mu    sync.Mutex
	w     io.Writer
	width int // 0 off a terminal
	drawn bool
	// last is the latest line that stays.
	last string
}

// New returns a status line on w, which is usually standard error. If w is a
// Line it returns that, and if w is nil the line shows nothing.
func New(w io.Writer) *Line {
	line := &Line{screen: &screen{w: cmp.Or(w, io.Discard)}}
	switch w := w.(type) {
	case *Line:
		return w
	case *os.File:
		line.width, _, _ = term.GetSize(int(w.Fd()))
	}
	return line
}

// Under returns the same line, with a label before all that it is told.
func (l *Line) Under(label string) *Line { return &Line{l.screen, l.prefix + label + ": "} }

// Write makes a note of each line of text.
func (l *Line) Write(text []byte) (int, error) {
	for line := range strings.Lines(string(text)) {
		l.Note(strings.TrimRight(line, "\n"))
	}
	return len(text), nil
}

// Status shows a passing state. One that several labs reach together stands once.
func (l *Line) Status(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.width > 0 {
		fmt.Fprintf(l.w, "\r\x1b[K%.*s", l.width-1, plain.Line(l.prefix+text))
		l.drawn = true
	} else if l.prefix+text != l.last {
		l.say(text)
	}
}

// Reading returns a function that shows how many bytes of a file have been read.
// A total of 0 is not known.
func (l *Line) Reading(path string) func(done, total int64) {
	return func(done, total int64) {
		text := fmt.Sprintf("reading %s: %d MB", path, done/1e6)
		if total > 0 {
			text += fmt.Sprintf(" of %d (%d%%)", total/1e6, 100*done/total)
		}
		l.Status(text)
	}
}

// Note prints text that stays.
func (l *Line) Note(text string) {
	l.Clear()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.say(text)
}

func (l *Line) say(text string) {
	l.last = l.prefix + text
	fmt.Fprintln(l.w, plain.Lines(l.last))
}

// Clear removes the passing state from a terminal.
func (l *Line) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.drawn {
		fmt.Fprint(l.w, "\r\x1b[K")
		l.drawn = false
	}
}
