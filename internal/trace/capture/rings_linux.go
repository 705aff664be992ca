package capture

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// rings captures through perf_event_open, with one ring for each CPU.
type rings struct {
	all []*ring
	// countsLost says that the kernel has PERF_FORMAT_LOST, as from Linux 6.0.
	countsLost bool
	// joined holds a record that wraps around the end of a ring.
	joined []byte
}

type ring struct {
	cpu int32
	// owner is a dummy event that holds the ring, which so outlives any thread.
	owner  int
	events []int
	memory []byte
	// last is the time of the last sample, and lost the losses reported.
	last, lost uint64
	// pending counts losses that wait for the time of the next sample.
	pending uint64
}

func openRings(p *plan) (method, error) {
	for {
		r := &rings{countsLost: true}
		err := r.open(p)
		if err == nil {
			return r, nil
		}
		r.Close()
		if !errors.Is(err, errLocked) {
			return nil, err
		}
		shrunk := p.shrink()
		if !shrunk {
			return nil, err
		}
	}
}

var errLocked = errors.New("the buffers exceed the limit on locked memory; ask for smaller ones, raise ulimit -l or kernel.perf_event_mlock_kb, or grant CAP_IPC_LOCK")

func (r *rings) open(p *plan) error {
	threads := p.threads()
	if p.wholeHost() {
		threads = []int{-1}
	}
	base := unix.PerfEventAttr{Size: unix.PERF_ATTR_SIZE_VER3, Bits: unix.PerfBitDisabled | unix.PerfBitWatermark}
	if p.monotonic {
		base.Bits, base.Clockid = base.Bits|unix.PerfBitUseClockID, unix.CLOCK_MONOTONIC
	}
	for _, cpu := range p.cpus {
		size := p.bufferSize(cpu)
		base.Wakeup = uint32(size / 2)
		dummy := base
		dummy.Type, dummy.Config = unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_DUMMY
		owner, err := unix.PerfEventOpen(&dummy, os.Getpid(), cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
		if err != nil {
			return explainRefusal(err)
		}
		one := &ring{cpu: int32(cpu), owner: owner}
		r.all = append(r.all, one)
		one.memory, err = unix.Mmap(owner, 0, os.Getpagesize()+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		if errors.Is(err, unix.EPERM) {
			return errLocked
		} else if err != nil {
			return fmt.Errorf("cannot map a buffer of %d KiB: %w", size>>10, err)
		}
		for _, format := range p.metadata.Formats {
			attr := base
			attr.Type, attr.Config, attr.Sample = unix.PERF_TYPE_TRACEPOINT, uint64(format.ID), 1
			attr.Sample_type = unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_RAW
			attr.Bits |= unix.PerfBitInherit
			for _, thread := range threads {
				if err := r.attach(one, attr, thread); err != nil && !errors.Is(err, unix.ESRCH) {
					return explainRefusal(err)
				}
			}
		}
	}
	return nil
}

func (r *rings) attach(to *ring, attr unix.PerfEventAttr, thread int) error {
	if r.countsLost {
		attr.Read_format = unix.PERF_FORMAT_LOST
	}
	fd, err := unix.PerfEventOpen(&attr, thread, int(to.cpu), -1, unix.PERF_FLAG_FD_CLOEXEC)
	if errors.Is(err, unix.EINVAL) && r.countsLost {
		r.countsLost, attr.Read_format = false, 0
		return r.attach(to, attr, thread)
	} else if err != nil {
		return err
	}
	to.events = append(to.events, fd)
	return unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, to.owner)
}

func explainRefusal(err error) error {
	paranoid := host.This.Read("/proc/sys/kernel/perf_event_paranoid")
	switch {
	case errors.Is(err, unix.EMFILE):
		return fmt.Errorf("%w: perf_event needs one open file for each thread, CPU and tracepoint; raise ulimit -n, or trace the whole host", err)
	case errors.Is(err, unix.ENOSYS):
		return errors.New("the kernel or a seccomp filter does not offer perf_event_open")
	case !errors.Is(err, fs.ErrPermission):
		return err
	case paranoid == "3" || paranoid == "4":
		return fmt.Errorf("%w: with kernel.perf_event_paranoid at %s it needs CAP_SYS_ADMIN; run as root, or set that to 2 and grant CAP_PERFMON", err, paranoid)
	}
	return fmt.Errorf("%w: it needs CAP_PERFMON (CAP_SYS_ADMIN before Linux 5.8), or kernel.perf_event_paranoid at -1, which is at %s", err, paranoid)
}

func (r *rings) descriptors() (fds []int) {
	for _, one := range r.all {
		fds = append(fds, one.owner)
	}
	return fds
}

// enable switches the events one by one, so an exit at either end of a capture
// may be unpaired.
func (r *rings) enable(on bool) error {
	request := uint(unix.PERF_EVENT_IOC_DISABLE)
	if on {
		request = unix.PERF_EVENT_IOC_ENABLE
	}
	for _, one := range r.all {
		for _, fd := range one.events {
			if err := unix.IoctlSetInt(fd, request, 0); err != nil {
				return fmt.Errorf("cannot turn a perf event on or off: %w", err)
			}
		}
	}
	return nil
}

func (r *rings) drain(s *Session) error {
	order := tracefmt.Native
	var sample tracefmt.Sample
	for _, one := range r.all {
		control := (*unix.PerfEventMmapPage)(unsafe.Pointer(&one.memory[0]))
		data := one.memory[os.Getpagesize():]
		head, tail := atomic.LoadUint64(&control.Data_head), control.Data_tail
		for tail < head {
			record := data[tail&uint64(len(data)-1):]
			size := int(order.U16(record[6:]))
			if size < 8 {
				return errors.New("a perf buffer is damaged: one of its records has no size")
			} else if size > len(record) {
				r.joined = append(append(r.joined[:0], record...), data[:size-len(record)]...)
				record = r.joined
			}
			switch order.U32(record) {
			case unix.PERF_RECORD_LOST:
				one.pending += order.U64(record[16:])
			case unix.PERF_RECORD_SAMPLE:
				sample = tracefmt.Sample{CPU: one.cpu, Process: int32(order.U32(record[8:])), Thread: int32(order.U32(record[12:])),
					Time: order.U64(record[16:]), Raw: record[28:size]}
				one.report(s, sample.Time)
				one.last = sample.Time
				s.sample(&sample)
			}
			tail += uint64(size)
		}
		atomic.StoreUint64(&control.Data_tail, tail)
	}
	return nil
}

// report tells of the pending losses, which ended at the given time.
func (one *ring) report(s *Session, end uint64) {
	if one.pending > 0 {
		s.gap(one.cpu, one.last, end, one.pending)
		one.lost, one.pending = one.lost+one.pending, 0
	}
}

// settle finds a loss at the very end, of which the kernel writes no record.
func (r *rings) settle(s *Session) error {
	for _, one := range r.all {
		var total uint64
		for i := 0; r.countsLost && i < len(one.events); i++ {
			var counts [16]byte
			if _, err := unix.Read(one.events[i], counts[:]); err != nil {
				return fmt.Errorf("cannot read a perf event's losses: %w", err)
			}
			total += tracefmt.Native.U64(counts[8:])
		}
		one.pending = max(one.pending, total-min(total, one.lost))
		one.report(s, one.last)
	}
	return nil
}

func (r *rings) Close() error {
	for _, one := range r.all {
		for _, fd := range append(one.events, one.owner) {
			unix.Close(fd)
		}
		if one.memory != nil {
			_ = unix.Munmap(one.memory) // It fails only for what was not mapped.
		}
	}
	return nil
}

func (*rings) now(p *plan) uint64 {
	if !p.monotonic {
		return 0
	}
	return monotonicNow()
}

// ThisThread returns the id of the calling thread, for Options.Threads.
func ThisThread() int { return unix.Gettid() }

// Kick makes a vCPU of QEMU leave the kernel and come back, as QEMU itself does. One that has ended is ignored.
func Kick(process, thread int) { _ = unix.Tgkill(process, thread, unix.SIGUSR1) }

// realtime gives the calling thread a SCHED_FIFO priority.
func realtime(priority int) error {
	return unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: uint32(priority), Flags: unix.SCHED_FLAG_RESET_ON_FORK}, 0)
}
