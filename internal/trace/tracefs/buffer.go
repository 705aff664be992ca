package tracefs

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// Buffer is one CPU's part of an instance.
type Buffer struct {
	// FD becomes readable when the buffer is half full.
	CPU, FD int
	// Last is the time of the last event read.
	Last uint64
	lost uint64
}

// Setting is a control file and its value.
type Setting [2]string

// Open turns tracing off, applies the settings, and opens a buffer of size bytes on
// each of the CPUs. The kernel refuses to change the tracer once they are open.
func (in *Instance) Open(size int, cpus []int, settings ...Setting) (err error) {
	// From Linux 6.8 each instance has its own size of page, and describes it.
	const header = "events/header_page"
	in.layout, err = tracefmt.ParsePageLayout(tracefmt.Native, cmp.Or(in.Get(header), in.fs.Top().Get(header)))
	if err != nil {
		return err
	}
	in.data, in.pages = make([]byte, in.layout.Size), size/in.layout.Size
	// Only an overwriting buffer marks the place of a loss.
	for _, s := range append([]Setting{{"tracing_on", "0"}, {"buffer_size_kb", strconv.Itoa(size >> 10)}, {"options/overwrite", "1"}}, settings...) {
		if err := in.Set(s[0], s[1]); err != nil {
			return err
		}
	}
	for _, cpu := range cpus {
		fd, err := unix.Open(fmt.Sprintf("%s/per_cpu/cpu%d/trace_pipe_raw", in.Dir, cpu), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			return fmt.Errorf("cannot open CPU %d's trace buffer: %w", cpu, err)
		}
		in.Buffers = append(in.Buffers, &Buffer{CPU: cpu, FD: fd})
	}
	return nil
}

// Drain has visit walk the pages of each buffer. It reads at least what a buffer
// held when it began, without chasing a busy writer: only the first page and the
// writer's own can be short.
func (in *Instance) Drain(visit func(*Buffer, *tracefmt.Page) error) error {
	for _, b := range in.Buffers {
		for left, short := 2*in.pages+4, 0; left > 0 && short < 2; left-- {
			n, err := unix.Read(b.FD, in.data)
			if errors.Is(err, unix.EINTR) {
				continue
			} else if errors.Is(err, unix.EAGAIN) || n == 0 {
				break
			} else if err != nil {
				return fmt.Errorf("cannot read CPU %d's trace buffer: %w", b.CPU, err)
			}
			in.page = in.layout.Open(in.data[:n])
			if in.page.Unread() < len(in.data)/4 {
				short++
			}
			if err := visit(b, &in.page); err != nil {
				return err
			}
			if in.page.Damaged {
				return fmt.Errorf("a page of CPU %d's trace buffer is not laid out as the kernel describes it", b.CPU)
			}
			b.Last = in.page.Time
		}
	}
	return nil
}

// NewlyLost returns how many events b has lost since the last call. It asks the
// buffer's counters, since a full page has no room to say.
func (in *Instance) NewlyLost(b *Buffer) (uint64, error) {
	var total, found uint64
	for line := range strings.Lines(in.Get(fmt.Sprintf("per_cpu/cpu%d/stats", b.CPU))) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		if n, err := strconv.ParseUint(value, 10, 64); err == nil && (key == "overrun" || key == "commit overrun" || key == "dropped events") {
			total, found = total+n, found+1
		}
	}
	if found == 0 {
		return 0, fmt.Errorf("cannot read how many events CPU %d's trace buffer lost", b.CPU)
	}
	lost := total - min(total, b.lost)
	b.lost += lost
	return lost, nil
}

// Now reads the instance's clock, to a microsecond. It returns 0 if it cannot.
func (in *Instance) Now() uint64 {
	_, text, _ := strings.Cut(in.Get(fmt.Sprintf("per_cpu/cpu%d/stats", in.Buffers[0].CPU)), "now ts:")
	var seconds, micros uint64
	_, _ = fmt.Sscanf(text, "%d.%d", &seconds, &micros) // Both stay 0.
	return seconds*1e9 + micros*1e3
}

// Grow gives one CPU's buffer a size in bytes above the one that Open gave all.
func (in *Instance) Grow(cpu, size int) error {
	in.pages = max(in.pages, size/in.layout.Size)
	return in.Set(fmt.Sprintf("per_cpu/cpu%d/buffer_size_kb", cpu), strconv.Itoa(size>>10))
}
