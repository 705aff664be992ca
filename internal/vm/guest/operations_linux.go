package guest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/internal/vm/smallvmm"
)

// operation is a workload's work in a guest.
type operation struct {
	// prepare returns what does so many operations at once.
	prepare func(batch int) (func() error, error)
	// laps is how often that is timed. Long ones have fewer.
	laps int
	// needs, if set, is what a host or a guest kernel lacks when it cannot be prepared.
	needs string
}

var operations = map[string]operation{
	"linux-idle":         {idle, 200, ""},
	"linux-clock":        {clock, 200, ""},
	"linux-wakeup":       {wakeup, 1000, ""},
	"linux-hyperv":       {hyperv, 1000, "Hyper-V's interfaces in the host's KVM and in the guest kernel"},
	"linux-nested":       {nested(false), 400, nesting},
	"linux-nested-fault": {nested(true), 200, nesting},
	"linux-memory":       {memory, 1000, ""},
	"linux-block":        {block, 1000, ""},
	"linux-block-stream": {block, 40, ""},
	"linux-net":          {network, 1000, ""},
	"linux-net-stream":   {network, 60, ""},
	"linux-vhost":        {network, 1000, ""},
	"linux-vhost-stream": {network, 60, ""},
}

// raw makes a system call behind the Go scheduler's back. A call that it knew
// of would wake its other threads, and they would be most of the exits.
func raw(number, fd uintptr, buffer []byte) error {
	if _, _, errno := unix.RawSyscall6(number, fd, uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// idle sleeps long enough for the ticks of both guest and host to stop.
func idle(int) (func() error, error) {
	sleep := unix.NsecToTimespec(int64(10 * time.Millisecond))
	return func() error {
		if _, _, errno := unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&sleep)), 0, 0); errno != 0 {
			return errno
		}
		return nil
	}, nil
}

func clock(batch int) (func() error, error) {
	began := time.Now()
	return func() error {
		for range batch {
			_ = time.Since(began) // It reads the clock once, through the vDSO.
		}
		return nil
	}, nil
}

func hyperv(batch int) (func() error, error) {
	if clocks, _ := os.ReadFile("/sys/devices/system/clocksource/clocksource0/available_clocksource"); !bytes.Contains(clocks, []byte("hyperv")) {
		return nil, errors.New("the guest has no clock of Hyper-V's")
	}
	return wakeup(batch)
}

const nesting = "nested guests on the host, and KVM in the guest kernel"

func nested(faults bool) func(int) (func() error, error) {
	return func(int) (func() error, error) { return smallvmm.Inner(faults) }
}

func wakeup(int) (func() error, error) {
	if err := os.WriteFile("/sys/devices/system/cpu/cpu1/online", []byte("1"), 0); err != nil {
		return nil, fmt.Errorf("cannot start the second vCPU: %w", err)
	}
	pin := func(cpu int) error {
		var set unix.CPUSet
		set.Set(cpu)
		return unix.SchedSetaffinity(0, &set)
	}
	var there, back [2]int
	if err := errors.Join(unix.Pipe(there[:]), unix.Pipe(back[:])); err != nil {
		return nil, err
	}
	pinned := make(chan error)
	go func() {
		runtime.LockOSThread()
		pinned <- pin(1)
		token := []byte{0}
		for raw(unix.SYS_READ, uintptr(there[0]), token) == nil && raw(unix.SYS_WRITE, uintptr(back[1]), token) == nil {
		}
	}()
	token := []byte{0}
	return func() error {
		return errors.Join(raw(unix.SYS_WRITE, uintptr(there[1]), token), raw(unix.SYS_READ, uintptr(back[0]), token))
	}, errors.Join(<-pinned, pin(0))
}

// memory touches eight pages and frees six. The two that it keeps make the guest
// reach for memory that the host has not yet mapped. It stays within one mapping,
// since the cost of a new one depends on how the Go runtime laid out its own.
func memory(int) (func() error, error) {
	const pages, kept, most = 8, 2, 1 << 14
	size := os.Getpagesize()
	allocate := func(n, flags int) ([]byte, error) {
		return unix.Mmap(-1, 0, n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|flags)
	}
	smallErr := unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0)
	// Use up what the boot touched and freed, most of it the initramfs.
	_, usedErr := allocate(paddedSize*3/2, unix.MAP_POPULATE)
	fresh, err := allocate(most*size, unix.MAP_NORESERVE)
	return func() error {
		for page := range pages {
			fresh[page*size] = 1
		}
		fresh = fresh[kept*size:]
		if _, _, errno := unix.RawSyscall(unix.SYS_MADVISE, uintptr(unsafe.Pointer(&fresh[0])), uintptr((pages-kept)*size), unix.MADV_DONTNEED); errno != 0 {
			return errno
		}
		return nil
	}, errors.Join(smallErr, usedErr, err)
}

// block reads 4 KiB. A batch is one read that the kernel has to cut into a request for each page.
func block(batch int) (func() error, error) {
	disk, err := unix.Open("/dev/vda", unix.O_RDONLY|unix.O_DIRECT, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open the virtio disk: %w; the guest kernel needs VIRTIO_PCI and VIRTIO_BLK", err)
	}
	size := 4096
	if batch > 1 {
		size, err = batch*os.Getpagesize(), os.WriteFile("/sys/block/vda/queue/max_sectors_kb", fmt.Append(nil, os.Getpagesize()>>10), 0)
	}
	buffer, unmapped := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	return func() error { return raw(unix.SYS_PREAD64, uintptr(disk), buffer) }, errors.Join(err, unmapped)
}
