// Package capture traces running VMs, through a private tracefs instance,
// perf_event_open or BPF, and feeds the pairing engine.
package capture

import (
	"fmt"
	"math/bits"
	"os"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// The methods of capture.
const (
	Tracefs   = "tracefs"
	PerfEvent = "perf_event"
	BPF       = "bpf"
)

// Methods lists the methods of capture.
var Methods = []string{Tracefs, PerfEvent, BPF}

// Options say what to trace and how.
type Options struct {
	pair.Options
	// Processes and Threads are traced with the threads and children that they
	// start later. With neither, the whole host is traced.
	Processes, Threads []int
	// CPUs, when set, are the only host CPUs whose exits are traced.
	CPUs []int
	// Numbers maps a thread to its vCPU, where events and names do not tell.
	Numbers map[int]int
	// Method is one of Methods, or empty for Tracefs if it works and else PerfEvent.
	Method string
	// PreferBPF tries BPF before those two.
	PreferBPF bool
	// Pages is the size of each CPU's buffer, or 0 for the default.
	Pages int
	// Busy, when set, are the only CPUs that get Pages. The others get the default.
	Busy []int
	// Watch also reads the buffers ten times a second, and not only when they
	// are half full, so that threads are identified before they end.
	Watch bool
	// Paused leaves tracing off until Resume.
	Paused bool
	// Priority, when not 0, is the SCHED_FIFO priority of the reading thread.
	Priority int
	// Sink, when set, is given every event as well.
	Sink Sink
	// Halts also traces the end of each halt's wait, and Faults each page fault's address.
	Halts, Faults bool
	// Tracepoints, as SYSTEM:NAME, replace KVM's when set.
	Tracepoints []string
}

// Sink receives a session's events in the order they were read.
type Sink interface {
	// Begin comes before all else.
	Begin(*tracefmt.Metadata)
	// Thread comes before a thread's first sample. The name may be empty.
	Thread(process, thread int32, name string)
	// Sample must not keep its argument.
	Sample(*tracefmt.Sample)
	Lost(cpu int32, time, count uint64)
	// Round says that every buffer has been read once. An error ends the session.
	Round() error
}

const maxBufferSize = 1 << 30

// ParsePages reads a buffer's size as perf's -m does: a number of pages, or of
// bytes with B, K, M or G. It rounds up to a power of two.
func ParsePages(text string) (int, error) {
	page := uint64(os.Getpagesize())
	digits, unit := strings.ToUpper(text), page
	for i, suffix := range []string{"B", "K", "M", "G"} {
		if cut, ok := strings.CutSuffix(strings.ToUpper(text), suffix); ok {
			digits, unit = cut, 1<<(10*i)
		}
	}
	n, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || n == 0 || n*unit > maxBufferSize {
		return 0, fmt.Errorf("%q is not a buffer size; give a number of pages or a size such as 512K or 16M, up to 1G", text)
	}
	return 1 << bits.Len64((n*unit-1)/page), nil
}

// maxCPU is above the kernel's largest NR_CPUS.
const maxCPU = 1 << 14

// ParseCPUs reads a list of CPUs such as 0,4-7.
func ParseCPUs(list string) ([]int, error) {
	var cpus []int
	seen := map[int]bool{}
	for part := range strings.SplitSeq(strings.TrimSpace(list), ",") {
		from, to, ranged := strings.Cut(strings.TrimSpace(part), "-")
		if !ranged {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if firstErr != nil || lastErr != nil || first > last || last > maxCPU {
			return nil, fmt.Errorf("%q is not a list of CPUs; write it as 0,4-7", list)
		}
		for cpu := first; cpu <= last; cpu++ {
			if !seen[cpu] {
				cpus, seen[cpu] = append(cpus, cpu), true
			}
		}
	}
	return cpus, nil
}
