// Package cli is the command line.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/self"
)

// New returns the root command.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:   "kvmbench",
		Short: "Measure KVM's exits and hypercalls, and gate them against a baseline",
		Long: `kvmbench tells whether a new kernel, QEMU or setting made virtualization slower,
which exit or hypercall pays for it, and why.

Exit status: 0 pass, 1 regression, 2 error or incomparable, 3 inconclusive.`,
		Version:       self.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see \"%s --help\"", err, cmd.CommandPath())
	})
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Measure guests:", []*cobra.Command{runCommand(), listCommand(), doctorCommand(), labCommand()}},
		{"Trace and look:", []*cobra.Command{recordCommand(), importCommand(), reportCommand(), liveCommand()}},
		{"Judge:", []*cobra.Command{compareCommand(), baselineCommand(), calibrateCommand()}},
		{"Qualify every night:", []*cobra.Command{qualifyCommand(), mergeCommand(), historyCommand(), restoreCommand(), jobCommand()}},
		{"Find the cause:", []*cobra.Command{abCommand(), bisectCommand(), explainCommand(), seriesCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	return root
}

const (
	// After a signal, a command has grace to end by itself, or tidyGrace if it has
	// something to undo or save. Cancelling Slurm's jobs takes the longest.
	grace     = 250 * time.Millisecond
	tidyGrace = 2 * time.Minute
	// closedPipe is the status that a shell gives a program that SIGPIPE ended.
	closedPipe = 128 + int(syscall.SIGPIPE)
)

// Main runs the program and returns its exit status. The first SIGINT, SIGTERM or
// SIGHUP stops the command, as does a closed pipe, and a second one ends the program.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop)
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	go stopWhenUnread(stop, brokenPipes)

	root, out := New(), &stdout{}
	if !term.IsTerminal(int(os.Stdout.Fd())) {
		root.SetOut(out)
	}
	err := untilStopped(ctx, func() error { return out.explain(root.ExecuteContext(ctx)) })
	var status fault.Status
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	case unread() && (errors.Is(err, syscall.EPIPE) || ctx.Err() != nil):
		return closedPipe
	}
	complain(os.Stderr, err)
	return int(fault.Failure)
}

// complain prints the error that a command ends with.
func complain(w io.Writer, err error) {
	message := strings.ReplaceAll(err.Error(), context.Canceled.Error(), "interrupted")
	fmt.Fprintln(w, "kvmbench:", plain.Lines(plain.Mask(message)))
}

// untilStopped returns the command's error, or the context's if the command
// outlasts its grace.
func untilStopped(ctx context.Context, command func() error) error {
	ended := make(chan error, 1)
	go func() { ended <- command() }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	for waited := time.Duration(0); waited < grace || fault.Tidies() && waited < tidyGrace; waited += grace {
		select {
		case err := <-ended:
			return err
		case <-time.After(grace):
		}
	}
	return ctx.Err()
}

// stopWhenUnread stops the command once its output or its progress has lost its
// reader. A pipe to a guest raises the same signal.
func stopWhenUnread(stop func(), brokenPipes <-chan os.Signal) {
	for range brokenPipes {
		if unread() {
			stop()
		}
	}
}

func unread() bool {
	streams := []unix.PollFd{{Fd: int32(unix.Stdout)}, {Fd: int32(unix.Stderr)}}
	_, _ = unix.Poll(streams, 0) // After an error no event is set.
	return (streams[0].Revents|streams[1].Revents)&(unix.POLLERR|unix.POLLHUP) != 0
}

// stdout is standard output. It keeps its first error, so that no command can
// succeed with its output lost.
type stdout struct{ err error }

func (o *stdout) Write(data []byte) (int, error) {
	n, err := os.Stdout.Write(data)
	o.err = cmp.Or(o.err, err)
	return n, err
}

// explain returns the error to report for a command that returned err. A reader
// that has seen enough, such as head, is no failure of the command.
func (o *stdout) explain(err error) error {
	lost := o.err != nil && !errors.Is(o.err, syscall.EPIPE)
	if lost && (err == nil || errors.Is(err, fault.Regression) || errors.Is(err, fault.Inconclusive) || errors.Is(err, o.err)) {
		return fmt.Errorf("cannot write the output: %w; send it somewhere else", cmp.Or(errors.Unwrap(o.err), o.err))
	}
	return err
}
