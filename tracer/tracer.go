// Package tracer turns KVM's tracepoints into distributions of exit times, from
// a live host with [Start] or from a trace file with [ReadFile].
//
// An exit lasts from the exit tracepoint to the next entry of the same vCPU.
// Rows are by VM and vCPU; [result.Merge] folds them.
package tracer

import (
	"context"
	"io/fs"
	"os"
	"strconv"

	"github.com/kvmbench/kvmbench/internal/trace/capture"
	"github.com/kvmbench/kvmbench/internal/trace/file"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefs"
	"github.com/kvmbench/kvmbench/result"
)

// Options say what a capture follows. The zero value follows the whole host.
type Options struct {
	// PIDs are processes to follow: all their threads, and the threads and
	// children that those start later.
	PIDs []int
	// VCPUs maps a thread's id to its vCPU's number, for architectures whose
	// events lack it.
	VCPUs map[int]int
	// From and Until, when set, count only the exits after one that has the row
	// From and before one that has the row Until. These marks are not counted,
	// and the boot's Window is the time between them.
	From, Until result.Key
	// Method is "tracefs", "perf_event", or empty for the first of them that works.
	// "bpf" counts in the kernel, needs CAP_BPF too, and takes no From or Until.
	Method string
	// BufferSize is the size in bytes of each CPU's buffer, up to 1 GiB. It is
	// rounded up to a power of two. Zero means 4 MiB, or less on a large host.
	BufferSize int
	// BufferCPUs, when set, are the CPUs that the vCPUs are pinned to. Only their
	// buffers have BufferSize, or as much of it as the limit on locked memory allows.
	BufferCPUs []int
}

// Capture is a running trace. It is safe for concurrent use.
type Capture struct{ session *capture.Session }

// Start begins to trace. It needs write access to tracefs, or else read access
// and CAP_PERFMON. The caller must call [Capture.Stop].
func Start(options Options) (*Capture, error) {
	var pages int
	if options.BufferSize != 0 {
		var err error
		pages, err = capture.ParsePages(strconv.Itoa(options.BufferSize) + "B")
		if err != nil {
			return nil, err
		}
	}
	session, err := capture.Start(capture.Options{
		Options:   pair.Options{From: options.From, Until: options.Until, Outliers: true},
		Processes: options.PIDs,
		Numbers:   options.VCPUs,
		Method:    options.Method,
		Pages:     pages,
		Busy:      options.BufferCPUs,
		Watch:     len(options.PIDs) == 0,
	})
	if err != nil {
		return nil, err
	}
	return &Capture{session}, nil
}

// Method returns how events are captured: "tracefs", "perf_event" or "bpf".
func (c *Capture) Method() string { return c.session.Method() }

// Origin describes this host and the capture's method. A [result.Result] needs it
// to be compared or saved as a baseline. It may be called after Stop.
func (c *Capture) Origin() result.Origin { return c.session.Origin() }

// Take returns what has been gathered so far, and starts afresh.
func (c *Capture) Take() (result.Boot, error) { return c.session.Take() }

// Stop ends the capture, and returns what has been gathered since the last
// Take. If a mark was never seen, it returns the boot with [ErrNoMark].
func (c *Capture) Stop() (result.Boot, error) { return c.session.Stop() }

// The causes that [errors.Is] tells apart. An error's own text says more, and how to fix it.
var (
	// ErrPermission says that this user may not trace, or may not read the file. It is [fs.ErrPermission].
	ErrPermission = fs.ErrPermission
	// ErrNoTracepoints says that this host lacks Linux, tracefs or KVM's tracepoints.
	ErrNoTracepoints = tracefs.ErrNoTracepoints
	// ErrNoProcess says that none of [Options.PIDs] is running.
	ErrNoProcess = capture.ErrNoProcess
	// ErrNoMark says that a capture was stopped before it saw [Options.From] or [Options.Until].
	ErrNoMark error = pair.ErrNoMark
	// ErrNotTrace says that a file is empty, a result, or of no format that [ReadFile] knows.
	ErrNotTrace error = file.ErrNotTrace
	// ErrNoExits says that a file holds no exit that can be counted. Text with no
	// events at all is both this and ErrNotTrace.
	ErrNoExits error = file.ErrNoExits
)

// ReadFile reads a perf.data file or folder, a trace.dat file, trace text or a
// pasted table, from any architecture. It recognises the format, and gzip, xz
// or zstd compression, by content. The path "-" is standard input.
//
// The result has one workload, "trace", of one boot. A damaged trace gives what
// can be read, with the boot's Warnings saying so. One with no exits is an error.
func ReadFile(ctx context.Context, path string) (*result.Result, error) {
	trace, err := file.ReadFile(ctx, path, file.Options{Options: pair.Options{Outliers: true}, Stdin: os.Stdin})
	return trace.Result, err
}
