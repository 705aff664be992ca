// Package file reads a trace of any format, which it recognises by content.
package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/trace/file/text"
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

// format is one kind of trace file.
type format struct {
	// match recognises the format by its first bytes, which may be few.
	match func(head []byte) bool
	read  func(*pair.Input) error
}

// formats is tried in order.
var formats = []format{
	{isPerf, readPerf},
	{isDat, readDat},
	{text.Match, text.Read},
}

// refusal explains a boot with no rows in two lines: what the input holds, and what to do.
func refusal(in *pair.Input, options *pair.Options, exits uint64, boot *result.Boot) error {
	holds, advice := whyEmpty(in, options, exits, boot.Losses.Lost)
	err := ErrNoExits.Of(fmt.Errorf("%s\n%s", strings.Join(append([]string{holds}, boot.Warnings...), "; "), advice))
	if in.Origin.Capture == "text" && exits == 0 && len(in.Seen()) == 0 {
		return ErrNotTrace.Of(err)
	}
	return err
}

func whyEmpty(in *pair.Input, options *pair.Options, exits, lost uint64) (holds, advice string) {
	switch {
	case exits > 0 && len(options.PIDs) > 0 && !in.Engine.KnowsProcesses():
		return "it has no process ids, and none of its exits belongs to a thread given with -p", `give -p the thread ids that "report --slowest 20" shows, or use --vcpu`
	case exits > 0 && (len(options.PIDs) > 0 || len(options.VCPUs) > 0 || options.Start != 0 || options.End != 0):
		return fmt.Sprintf("none of its %s exits matches the chosen process, vCPU and time range", plain.Count(exits)), "leave out the filters to see what it holds"
	case exits > 0 && lost > 0:
		return fmt.Sprintf("none of its %s exits can be timed, since %s events around them were lost", plain.Count(exits), plain.Count(lost)), "record with a larger buffer"
	case exits > 0:
		return fmt.Sprintf("none of its %s exits is followed by an entry, so none can be timed", plain.Count(exits)),
			`record the entry tracepoint too; for counts alone, give kvmbench the text of "perf script" or "trace-cmd report"`
	case in.Unusable.Holds != "":
		return in.Unusable.Holds, in.Unusable.Advice
	}
	seen, advice := in.Seen(), `record a running guest with "kvmbench record" or "perf kvm stat record"`
	names := slices.SortedFunc(maps.Keys(seen), func(a, b string) int { return cmp.Or(cmp.Compare(seen[b], seen[a]), cmp.Compare(a, b)) })
	for _, name := range names {
		switch {
		case name == "kvm_exit" || name == "kvm:kvm_exit":
			return "it holds kvm_exit events, but their text or their format is damaged", "copy the file or record again"
		case strings.HasSuffix(name, "KVM_EXIT"):
			return "the names of its events have been changed to capital letters", "give the text as the tracer printed it"
		case strings.HasPrefix(name, "kvm_") && in.Origin.Capture == "text":
			advice = `record the exit and entry events too, or on arm64, where "perf script" leaves them out, give kvmbench the perf.data itself`
		}
	}
	const shown = 8
	var held []string
	for _, name := range names[:min(shown, len(names))] {
		held = append(held, fmt.Sprintf("%s (%s)", name, plain.Count(seen[name])))
	}
	if len(names) > shown {
		held = append(held, fmt.Sprintf("%d more kinds of event", len(names)-shown))
	}
	if len(held) == 0 {
		return "it holds no KVM exits, and no other events", advice
	}
	return "it holds no KVM exits, only " + strings.Join(held, ", "), advice
}

// Window is how long a source ran, as a user states it for one that does not say.
// It is the value of a flag.
type Window time.Duration

// Set reads a time with a unit, or else in seconds.
func (w *Window) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil {
		d, err = time.ParseDuration(text + "s")
	}
	if err != nil || d <= 0 {
		return fmt.Errorf("%q is not a length of time; give a number of seconds, or one with a unit such as 2m", text)
	}
	*w = Window(d)
	return nil
}

func (w *Window) String() string {
	if *w == 0 {
		return ""
	}
	return time.Duration(*w).String()
}

// Type names the flag's kind of value.
func (*Window) Type() string { return "duration" }

// Fill gives the window to each boot that has none, in place of the rates that its rows state.
func (w Window) Fill(r *result.Result) {
	if w == 0 {
		return
	}
	for _, workload := range r.Workloads {
		for i := range workload.Boots {
			if boot := &workload.Boots[i]; boot.Window == 0 {
				boot.Window = uint64(w)
				for j := range boot.Rows {
					boot.Rows[j].Rate = nil
				}
			} else {
				boot.Warnings = append(boot.Warnings, "--window was not used, since the input says how long it took")
			}
		}
	}
}
