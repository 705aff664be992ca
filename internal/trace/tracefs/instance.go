package tracefs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// An instance is named kvmbench-PID-START-N, after the process that owns it.
const instancePrefix = "kvmbench-"

var instances atomic.Uint64

// Instance is a set of trace buffers and settings that no one else uses.
type Instance struct {
	// Dir is good until its FS is closed.
	Dir string
	// Buffers has one for each CPU, after Open.
	Buffers []*Buffer

	fs *FS
	// guard is free_buffer. If the process is killed, its closing stops the
	// tracing and frees the buffers.
	guard  *os.File
	layout tracefmt.PageLayout
	// data holds the page being read, and pages is how many a buffer has.
	data  []byte
	page  tracefmt.Page
	pages int
}

// Top returns the host's own trace buffer, which only a lab may use.
func (t *FS) Top() *Instance { return &Instance{Dir: t.Dir, fs: t} }

// NewInstance makes an instance, and removes those that killed runs have left.
func (t *FS) NewInstance() (*Instance, error) {
	if !InHostPIDNamespace() {
		return nil, errors.New("this process is in a container or pid namespace, whose thread ids are not those that tracefs uses")
	}
	parent := filepath.Join(t.Dir, "instances")
	sweep(parent)
	dir, err := spareOrNew(parent)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS) {
		return nil, fmt.Errorf("%w: making a private trace buffer (an instance) needs write access to tracefs; run as root", fs.ErrPermission)
	} else if err != nil {
		return nil, fmt.Errorf("cannot make a private trace buffer (an instance): %w", err)
	}
	guard, err := os.OpenFile(filepath.Join(dir, "free_buffer"), os.O_WRONLY, 0)
	in := &Instance{Dir: dir, fs: t, guard: guard}
	err = errors.Join(err, in.Set("options/disable_on_free", "1"))
	// An instance inherits the host's options, and these would slow every event.
	for _, option := range []string{"options/stacktrace", "options/userstacktrace"} {
		if in.Get(option) == "1" {
			err = errors.Join(err, in.Set(option, "0"))
		}
	}
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
}

// sweep removes the instances of kvmbench processes that have ended. The kernel
// also refuses to remove one whose files are open.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent) // Making an instance will report the same error.
	for _, entry := range entries {
		var process, started, number int
		if _, err := fmt.Sscanf(entry.Name()+"\n", instancePrefix+"%d-%d-%d\n", &process, &started, &number); err == nil && startTime(process) != strconv.Itoa(started) {
			_ = unix.Rmdir(filepath.Join(parent, entry.Name())) // Another run may get there first.
		}
	}
}

// Get returns a control file's text, or "" if it cannot be read.
func (in *Instance) Get(file string) string { return host.This.Read(filepath.Join(in.Dir, file)) }

// Set writes a control file. It appends, since truncating clears some of them.
func (in *Instance) Set(file, value string) error {
	fd, err := unix.Open(filepath.Join(in.Dir, file), unix.O_WRONLY|unix.O_APPEND|unix.O_CLOEXEC, 0)
	if err == nil {
		defer unix.Close(fd)
		for rest, n := []byte(value), 0; len(rest) > 0 && err == nil; rest = rest[max(n, 0):] {
			n, err = unix.Write(fd, rest)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot set the instance's %s to %.40q: %w", file, value, err)
	}
	return nil
}

// Close closes the buffers, and removes the instance unless it is the host's own.
func (in *Instance) Close() error {
	for _, b := range in.Buffers {
		unix.Close(b.FD)
	}
	if in.Dir == in.fs.Dir {
		return nil
	}
	in.guard.Close()
	if in.keep() {
		return nil
	}
	// A child between fork and exec holds copies of the descriptors for a moment.
	err := unix.Rmdir(in.Dir)
	for try := 0; try < 200 && errors.Is(err, unix.EBUSY); try++ {
		_, _ = unix.Poll(nil, 10)
		err = unix.Rmdir(in.Dir)
	}
	if err != nil {
		return fmt.Errorf("cannot remove the tracefs instance %s: %w; the next run of kvmbench will remove it", filepath.Base(in.Dir), err)
	}
	return nil
}

// InHostPIDNamespace reports whether this process sees threads by the ids that the kernel traces.
func InHostPIDNamespace() bool {
	link, err := os.Readlink("/proc/self/ns/pid")
	return err != nil || link == "pid:[4026531836]"
}

// startTime tells a process from an earlier one with the same id. It is empty
// for one that has ended.
func startTime(process int) string {
	proc, err := host.This.Proc().Proc(process)
	if err != nil {
		return ""
	}
	if stat, err := proc.Stat(); err == nil && stat.State != "Z" {
		return strconv.FormatUint(stat.Starttime, 10)
	}
	return ""
}

// spare holds the name of an instance that is not in use. While it is nil, none is kept.
var spare chan string

// ReuseInstances makes Close keep an instance for the next capture, and so leaves
// one behind at the end. It is for a lab, where making and removing an instance is a
// quarter of the instructions of a short boot. Call it before any capture.
func ReuseInstances() { spare = make(chan string, 1) }

func spareOrNew(parent string) (dir string, err error) {
	select {
	case name := <-spare:
		return filepath.Join(parent, name), nil
	default:
		dir = filepath.Join(parent, fmt.Sprintf("%s%d-%s-%d", instancePrefix, os.Getpid(), startTime(os.Getpid()), instances.Add(1)))
		return dir, unix.Mkdir(dir, 0o750)
	}
}

// keep clears the instance's events, threads, contents and counts of losses, and
// reports whether it is now the spare one.
func (in *Instance) keep() bool {
	if spare == nil {
		return false
	}
	empty := func(file string) error { return os.WriteFile(filepath.Join(in.Dir, file), nil, 0) }
	if errors.Join(in.Set("events/enable", "0"), empty("set_event_pid"), empty("trace")) != nil {
		return false
	}
	select {
	case spare <- filepath.Base(in.Dir):
		return true
	default:
		return false
	}
}
