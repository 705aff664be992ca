package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/trace/file"
	"github.com/kvmbench/kvmbench/result"
)

// RecordOptions say what to record, and for how long.
type RecordOptions struct {
	Options
	// Command, when set, is run, and the recording ends with it. TraceCommand
	// makes it, with its children, all that is traced.
	Command        []string
	TraceCommand   bool
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Tracing begins after Delay, and lasts for Duration unless that is 0.
	Delay, Duration time.Duration
	// Raw, when set, is the path of a perf.data to write.
	Raw string
	// Started is called once tracing is on.
	Started func(*Session)
	Warn    func(string)
}

// patience is how long a command has to end after SIGTERM.
const patience = 5 * time.Second

// Record records until the context, the command, the targets or the duration end.
// Its result has one unnamed workload. It returns a result with an error when
// the capture failed part of the way.
func Record(ctx context.Context, o RecordOptions) (*result.Result, error) {
	commandCtx, endCommand := context.WithCancel(context.WithoutCancel(ctx))
	defer endCommand()
	command := o.command(commandCtx)
	if command != nil && command.Err != nil {
		return nil, fmt.Errorf("cannot run the command: %w", command.Err)
	}
	if command != nil && o.TraceCommand {
		// The command is traced as a child of this thread, from its first instruction.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		o.Threads = []int{ThisThread()}
	}
	var raw *rawFile
	if o.Raw != "" {
		var err error
		raw, err = createRaw(o.Raw)
		if err != nil {
			return nil, err
		}
		defer raw.pending.Cleanup() //nolint:errcheck // It only removes a file that was not finished.
		o.Sink = raw
	}
	o.Watch, o.Outliers, o.Halts, o.Paused = true, true, true, o.Delay > 0
	session, err := Start(o.Options)
	if err != nil {
		return nil, err
	}
	running, ended := context.WithCancel(ctx)
	defer ended()
	if command != nil {
		if err := command.Start(); err != nil {
			_, stopErr := session.Stop()
			return nil, errors.Join(fmt.Errorf("cannot run the command: %w", err), stopErr)
		}
		waited := make(chan struct{})
		go func() {
			defer close(waited)
			defer ended()
			if err := command.Wait(); err != nil && commandCtx.Err() == nil && ctx.Err() == nil {
				o.Warn(fmt.Sprintf("%s ended with %v", o.Command[0], err))
			}
		}()
		defer func() { endCommand(); <-waited }()
	}
	statistics, err := o.wait(running, session)
	boot, stopErr := session.Stop()
	boot.Rows = append(boot.Rows, statistics.Kept(VMsOf(boot.Rows))...)
	origin := session.Origin()
	err = errors.Join(err, stopErr)
	if err != nil {
		boot.Warnings = append(boot.Warnings, "the recording ended early: "+err.Error())
	} else if raw != nil {
		err = raw.finish(origin)
	}
	return &result.Result{Created: time.Now().UTC().Truncate(time.Second), Origin: origin,
		Workloads: []result.Workload{{Boots: []result.Boot{boot}}}}, err
}

func (o *RecordOptions) command(ctx context.Context) *exec.Cmd {
	if len(o.Command) == 0 {
		return nil
	}
	command := exec.CommandContext(ctx, o.Command[0], o.Command[1:]...)
	command.Stdin, command.Stdout, command.Stderr = o.Stdin, o.Stdout, o.Stderr
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = patience
	return command
}

// wait returns when the recording should end, with KVM's statistics since it began if it covers whole VMs.
func (o *RecordOptions) wait(ctx context.Context, session *Session) (statistics *Statistics, err error) {
	if o.Delay > 0 {
		select {
		case <-ctx.Done():
			return nil, nil
		case <-time.After(o.Delay):
		}
		if err := session.Resume(); err != nil {
			return nil, err
		}
	}
	if len(o.CPUs)+len(o.Threads) == 0 {
		statistics, _ = OpenStatistics(&o.Options) // Without debugfs they are unknown.
	}
	o.Started(session)
	var over, check <-chan time.Time
	if o.Duration > 0 {
		over = time.After(o.Duration)
	}
	if len(o.Processes)+len(o.Threads) > 0 && len(o.Command) == 0 {
		check = time.Tick(time.Second / 4)
	}
	for {
		select {
		case <-check:
			if slices.ContainsFunc(o.Processes, processAlive) || slices.ContainsFunc(o.Threads, threadAlive) {
				continue
			}
		case <-ctx.Done():
		case <-over:
		case <-session.Failed():
		}
		return statistics, nil
	}
}

// rawFile is a perf.data that takes its name only once it is whole.
type rawFile struct {
	*file.PerfWriter
	path    string
	pending *atomicfile.File
}

func createRaw(path string) (*rawFile, error) {
	if err := atomicfile.Check(path); err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("cannot write %s: a perf.data must be a regular file, since its header is written last", path)
	}
	// Events hold values from guests' registers, so only the owner may read them.
	pending, err := atomicfile.Create(path, renameio.WithPermissions(0o600))
	if err != nil {
		return nil, atomicfile.Explain(path, err)
	}
	return &rawFile{file.NewPerfWriter(pending), path, pending}, nil
}

func (r *rawFile) Round() error {
	if err := r.PerfWriter.Round(); err != nil {
		return atomicfile.Explain(r.path, err)
	}
	return nil
}

func (r *rawFile) finish(origin result.Origin) error {
	err := r.Finish(origin, cmp.Or(host.This.Vendor(), origin.CPU))
	if err == nil {
		err = errors.Join(atomicfile.KeepOld(r.path), r.pending.CloseAtomicallyReplace())
	}
	if err != nil {
		return atomicfile.Explain(r.path, err)
	}
	return nil
}
