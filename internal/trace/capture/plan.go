// Package capture traces running VMs, through a private tracefs instance,
// perf_event_open or BPF, and feeds the pairing engine.
package capture

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
	"github.com/kvmbench/kvmbench/internal/trace/tracefs"
)

// plan is what either method needs to know.
type plan struct {
	*Options
	fs       *tracefs.FS
	metadata tracefmt.Metadata
	cpus     []int
	// elsewhere has the other CPUs, where only entries are traced.
	elsewhere map[int32]bool
	// pages is the size of a CPU's buffer, and busyPages that of one among Busy.
	pages, busyPages int
	// monotonic asks for CLOCK_MONOTONIC, which all CPUs agree on. The
	// scheduler's clock is cheaper, and serves one CPU or a slow clock source.
	monotonic bool
}

const onlineFile = "/sys/devices/system/cpu/online"

// OnlineCPUs lists the host's CPUs.
func OnlineCPUs() ([]int, error) {
	online, err := ParseCPUs(host.This.Read(onlineFile))
	if err != nil {
		return nil, errors.New("cannot tell which CPUs are online; mount sysfs at /sys")
	}
	return online, nil
}

func newPlan(o *Options, t *tracefs.FS) (*plan, error) {
	p := &plan{Options: o, fs: t, elsewhere: map[int32]bool{}}
	online, err := OnlineCPUs()
	if err != nil {
		return nil, err
	}
	p.cpus = online
	if len(o.CPUs) > 0 {
		p.cpus = o.CPUs
	}
	for _, cpu := range p.cpus {
		if !slices.Contains(online, cpu) {
			return nil, fmt.Errorf("CPU %d is not online; this host has %s", cpu, host.This.Read(onlineFile))
		}
	}
	for _, cpu := range online {
		if !slices.Contains(p.cpus, cpu) {
			p.elsewhere[int32(cpu)] = true
		}
	}
	p.sizeBuffers(len(online))
	_, slow := host.This.ClockSource()
	p.monotonic = len(online) > 1 && !slow
	return p, p.describeEvents()
}

func (p *plan) sizeBuffers(online int) {
	// Half of 4 MiB holds over ten thousand exits. A large host gets less.
	size := 4 << 20
	for size > 1<<20 && size*online > 256<<20 {
		size /= 2
	}
	p.pages = size / os.Getpagesize()
	p.busyPages = cmp.Or(p.Pages, p.pages)
	if len(p.Busy) == 0 || len(p.Busy) == online || p.busyPages < p.pages {
		p.pages = p.busyPages
	}
}

// bufferSize returns the bytes in a CPU's buffer.
func (p *plan) bufferSize(cpu int) int {
	if slices.Contains(p.Busy, cpu) {
		return p.busyPages * os.Getpagesize()
	}
	return p.pages * os.Getpagesize()
}

// shrink halves the largest buffers, unless the user chose their size or they are small already.
func (p *plan) shrink() bool {
	if p.Pages != 0 && len(p.Busy) == 0 || p.busyPages*os.Getpagesize() <= 128<<10 {
		return false
	}
	p.busyPages /= 2
	p.pages = min(p.pages, p.busyPages)
	return true
}

// tracepoints lists what to enable.
func (p *plan) tracepoints() ([]arch.Tracepoint, error) {
	var list []arch.Tracepoint
	for _, id := range p.Tracepoints {
		system, name, _ := strings.Cut(id, ":")
		list = append(list, arch.Tracepoint{System: system, Name: name, Need: arch.Required})
	}
	if list != nil {
		return list, nil
	}
	machine := arch.ByName(runtime.GOARCH)
	if machine == nil {
		return nil, fmt.Errorf("%w: kvmbench does not know KVM's tracepoints on %s", tracefs.ErrNoTracepoints, runtime.GOARCH)
	}
	list = slices.DeleteFunc(machine.Traced(), func(t arch.Tracepoint) bool { return t.Need == arch.ForPerf && p.Sink == nil })
	if p.Halts {
		list = append(list, arch.Sleep)
	}
	if p.Faults {
		fault, ok := arch.Faults[machine.Name]
		if !ok {
			return nil, fmt.Errorf("--faults works on x86 and arm64, and this host is %s; leave it out", machine.Name)
		}
		list = append(list, fault)
	}
	if p.Sched {
		list = append(list, arch.Scheduler...)
	}
	return list, nil
}

func (p *plan) describeEvents() error {
	tracepoints, err := p.tracepoints()
	if err != nil {
		return err
	}
	p.metadata = tracefmt.Metadata{
		Order: tracefmt.Native, LongSize: strconv.IntSize / 8, PageSize: os.Getpagesize(),
		HeaderPage:  p.fs.Top().Get("events/header_page") + "\n",
		HeaderEvent: p.fs.Top().Get("events/header_event") + "\n",
	}
	for _, t := range tracepoints {
		format, err := p.fs.Format(t.System, t.Name)
		switch {
		case err == nil:
			p.metadata.Formats = append(p.metadata.Formats, format)
		case !errors.Is(err, fs.ErrNotExist):
			return err
		case t.Need == arch.Required:
			return fmt.Errorf("%w: its kernel has no tracepoint %s; load the KVM module (kvm_intel, kvm_amd or kvm_hv), or use a kernel that has KVM", tracefs.ErrNoTracepoints, t.ID())
		}
	}
	return nil
}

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
