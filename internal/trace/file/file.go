// Package file reads a trace of any format, which it recognises by content.
package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/result"
)

// DefaultOutput is the file that "record" writes unless told otherwise.
const DefaultOutput = "kvmbench-record.json"

// Workload is the name of the one workload in a trace's result.
const Workload = "trace"

// The kinds of refusal, which package tracer documents.
const (
	ErrNotTrace fault.Kind = "the file is not a trace"
	ErrNoExits  fault.Kind = "the trace holds no exits that can be counted"
)

// Options say how a trace is read.
type Options struct {
	pair.Options
	// Formats names a file of event formats, for a recording that lacks them.
	Formats string
	// Window is how long the input took, if it does not say.
	Window Window
	// Stdin is what the path "-" reads.
	Stdin io.Reader
	// Progress, when set, is told about once a second how many of the file's
	// bytes have been read. The total is 0 for a stream.
	Progress func(done, total int64)
	// Results lets the input be a result, to which Options are not applied.
	Results bool
}

// Trace is what a file held.
type Trace struct {
	// Result has one workload, unless Stored is true. That has one boot, or one for each run of a benchmark.
	*result.Result
	// Stored says that the file was a result already.
	Stored bool
}

// ReadFile reads the named file or perf folder, or standard input for "-".
func ReadFile(ctx context.Context, path string, options Options) (Trace, error) {
	trace, err := readPath(ctx, path, options)
	var pathErr *os.PathError
	switch {
	case err == nil:
		options.Window.Fill(trace.Result)
		return trace, nil
	case errors.As(err, &pathErr) && pathErr.Path == path:
		return trace, err
	case path == "-":
		path = "standard input"
	}
	return trace, fmt.Errorf("%s: %w", path, err)
}

func readPath(ctx context.Context, path string, options Options) (_ Trace, err error) {
	o := &opener{meter: meter{ctx: ctx, report: options.Progress}}
	defer func() {
		o.close()
		if err != nil && o.damage != nil {
			err = fmt.Errorf("the compressed file is cut short or damaged (%w); copy it again, or pipe what its own decompressor recovers to kvmbench", o.damage)
		}
	}()
	in, err := o.open(path, options.Stdin)
	if err != nil {
		return Trace{}, err
	}
	head, err := in.Stream.Peek(headSize)
	switch {
	case len(head) == 0 && errors.Is(err, io.EOF):
		return Trace{}, ErrNotTrace.Of(errors.New("it is empty; record again"))
	case len(head) == 0:
		return Trace{}, err
	case isResult(head) && !options.Results:
		return Trace{}, ErrNotTrace.Of(errors.New(`it is a result already, not a trace; "kvmbench report" and "kvmbench compare" read it as it is`))
	case isResult(head):
		stored, err := result.Read(plain.Sized{Reader: in.Stream, Size: o.total})
		return Trace{stored, true}, err
	}
	at := slices.IndexFunc(formats, func(f format) bool { return f.match(head) })
	if at < 0 {
		return Trace{}, ErrNotTrace.Of(errors.New("it is not a perf.data, a trace.dat, trace text or a result\ncheck that it is the right file"))
	}
	in.Engine = pair.New(options.Options)
	in.Formats = formatSource(options.Formats)
	if err := cmp.Or(formats[at].read(in), ctx.Err()); err != nil {
		return Trace{}, err
	}
	if o.damage != nil {
		in.Engine.Warn(fmt.Sprintf("the compressed file is cut short or damaged (%v); only the part before that was read", o.damage))
	}
	return conclude(in, &options.Options)
}

// conclude makes the result of an input that has been read.
func conclude(in *pair.Input, options *pair.Options) (Trace, error) {
	exits := in.Engine.Exits()
	boot := in.Engine.Finish()
	boot.Rows = append(boot.Rows, in.Rows...)
	if in.Runs == nil && !slices.ContainsFunc(boot.Rows, func(row result.Row) bool { return row.Time.Count > 0 || row.Open == 0 }) {
		return Trace{}, refusal(in, options, exits, &boot)
	}
	boot.Partial, boot.Window = in.Partial, cmp.Or(in.Window, boot.Window)
	if in.Excerpts {
		boot.Window = 0
	}
	if options.Start+options.End > 0 && len(in.Rows) == 0 && slices.ContainsFunc(boot.Rows, func(row result.Row) bool { return row.Lacks != "" }) {
		return Trace{}, fmt.Errorf("a time range needs timed exits, and %s", strings.Join(boot.Warnings, "; "))
	}
	origin := in.Origin
	origin.Tool, origin.Clock = self.Version(), cmp.Or(origin.Clock, result.ClockWall)
	if in.Engine.Arch != nil {
		origin.Arch = in.Engine.Arch.Name
	}
	boots := slices.Repeat([]result.Boot{boot}, max(1, len(in.Runs)))
	for i, figures := range in.Runs {
		boots[i].Figures = figures
	}
	return Trace{Result: &result.Result{Origin: origin, Workloads: []result.Workload{{Name: Workload, Boots: boots}}}}, nil
}
