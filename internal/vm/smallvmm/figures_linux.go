package smallvmm

import (
	"cmp"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/result"
)

// figures are a workload's own: the times of the VMM's calls, and KVM's statistics.
type figures struct {
	timers     []*timer
	statistics []statistic
	// last, if set, gives one more at the end.
	last func() result.Figure
	// files hold the statistics, and before their values when the window opened.
	files  []*os.File
	before map[string]float64
}

// timer times one part of each operation, for as long as nothing traces it.
type timer struct {
	result.Figure
	clock    int32
	observed *bool
	times    []time.Duration
}

func (v *vmm) timer(name string) *timer {
	t := &timer{result.Figure{Name: name, Unit: "ns"}, unix.CLOCK_MONOTONIC, &v.observed, make([]time.Duration, 0, 256)}
	v.timers = append(v.timers, t)
	return t
}

func (t *timer) time(part func()) {
	began := t.now()
	part()
	if !*t.observed {
		t.times = append(t.times, t.now()-began)
	}
}

func (t *timer) now() time.Duration {
	if t.clock == unix.CLOCK_MONOTONIC {
		return time.Since(started) // This takes no system call.
	}
	var now unix.Timespec
	check("reading the clock", unix.ClockGettime(t.clock, &now))
	return time.Duration(now.Nano())
}

var started = time.Now()

// statistic is a figure made from the statistics that KVM keeps.
type statistic struct {
	result.Figure
	// plus and minus are KVM's names. Those that this host lacks are left out.
	plus, minus []string
	// level is true for a number of things at the window's end, and false for events an operation.
	level bool
}

var (
	polling = []statistic{
		{Figure: result.Figure{Name: "polls-won", Higher: true, Slack: 0.1}, plus: []string{"halt_successful_poll"}},
		{Figure: result.Figure{Name: "polls-lost", Slack: 0.1}, plus: []string{"halt_attempted_poll"}, minus: []string{"halt_successful_poll"}},
		{Figure: result.Figure{Name: "poll-time", Unit: "ns/op", Slack: 10_000}, plus: []string{"halt_poll_success_ns", "halt_poll_fail_ns"}},
	}
	flushes = statistic{Figure: result.Figure{Name: "remote-flushes", Slack: 0.5}, plus: []string{"remote_tlb_flush_requests"}}
	sizes   = []statistic{
		{Figure: result.Figure{Name: "huge-pages", Higher: true, Slack: 1}, plus: []string{"pages_2m", "num_2M_pages"}, level: true},
		{Figure: result.Figure{Name: "small-pages", Slack: 8}, plus: []string{"pages_4k"}, level: true},
	}
)

func (f *figures) openStatistics(m *machine) {
	for _, owner := range []fd{m.vm, m.vcpus[0]} {
		if file, errno := owner.try(getStats, 0); errno == 0 { // from Linux 5.14
			f.files = append(f.files, os.NewFile(file, "KVM's statistics"))
		}
	}
	f.before = f.readStatistics()
}

func (f *figures) readStatistics() map[string]float64 {
	values := map[string]float64{}
	for _, file := range f.files {
		if len(f.statistics) > 0 {
			data, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<20))
			check("reading KVM's statistics", err)
			decodeStatistics(data, values)
		}
	}
	return values
}

// decodeStatistics reads a header, a descriptor for each statistic, and their values.
func decodeStatistics(data []byte, into map[string]float64) {
	word := func(offset int) int { return int(binary.NativeEndian.Uint32(data[offset:])) }
	nameSize, count, descriptors, values := word(4), word(8), word(16), word(20)
	for i := range count {
		descriptor := descriptors + i*(16+nameSize)
		name := unix.ByteSliceToString(data[descriptor+16:][:nameSize])
		into[name] = float64(binary.NativeEndian.Uint64(data[values+word(descriptor+8):]))
	}
}

// all returns the figures once the window's operations are done.
func (f *figures) all(ops uint64) []result.Figure {
	var all []result.Figure
	for _, t := range f.timers {
		slices.Sort(t.times)
		t.Value = float64(t.times[len(t.times)/2])
		all = append(all, t.Figure)
	}
	if f.last != nil {
		all = append(all, f.last())
	}
	now := f.readStatistics()
	for _, s := range f.statistics {
		sum := func(names []string) (total float64) {
			for _, name := range names {
				total += now[name]
				if !s.level {
					total -= f.before[name]
				}
			}
			return total
		}
		if !slices.ContainsFunc(s.plus, func(name string) bool { _, kept := now[name]; return kept }) {
			continue
		}
		s.Value = sum(s.plus) - sum(s.minus)
		if !s.level {
			s.Value, s.Unit = s.Value/float64(ops), cmp.Or(s.Unit, "/op")
		}
		all = append(all, s.Figure)
	}
	return all
}
