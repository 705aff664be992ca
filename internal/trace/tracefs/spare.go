package tracefs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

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
