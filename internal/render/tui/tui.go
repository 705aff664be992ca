// Package tui is the full-screen view of a result or of a running capture.
package tui

import (
	"context"
	"errors"
	"io"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/render/report"
	"github.com/kvmbench/kvmbench/result"
)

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
