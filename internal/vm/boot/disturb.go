package boot

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

// A disturbance comes after each rest. A busy neighbour then keeps the CPU for its turn.
const rest, turn = 200 * time.Microsecond, 50 * time.Microsecond

// disturb begins the workload's disturbances, unless they have begun. They last until calm is called.
func (r *run) disturb() error {
	if len(r.Disturbances) == 0 || r.calmed != nil {
		return nil
	}
	var spare *os.File
	if slices.Contains(r.Disturbances, catalog.Invalidated) {
		var err error
		spare, err = r.openSpare()
		if err != nil {
			return err
		}
	}
	cpus := r.place.CPUs
	stop := vmm.Repeat(rest, func(n int) (err error) {
		if slices.Contains(r.Disturbances, catalog.Moved) {
			for i, thread := range r.threads() {
				_ = vmm.Confine(thread, cpus[(i+n%2)%len(cpus)]) // A command's thread may have ended.
			}
		}
		if slices.Contains(r.Disturbances, catalog.Busy) {
			err = vmm.Confine(0, cpus[0])
			for began := time.Now(); time.Since(began) < turn; {
			}
		}
		if spare != nil {
			err = errors.Join(err, vmm.Invalidate(spare, catalog.SpareSize))
		}
		return err
	})
	r.contention = nil // Its vCPUs are meant to wait.
	r.calmed = sync.OnceValue(func() error {
		defer spare.Close()
		return stop()
	})
	return nil
}

func (r *run) calm() error {
	if r.calmed == nil {
		return nil
	}
	return r.calmed()
}

// openSpare opens the memory file that the VMM maps, and its guest does not use.
func (r *run) openSpare() (*os.File, error) {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", r.vm.PID()))
	for _, path := range paths {
		target, _ := os.Readlink(path)
		if info, err := os.Stat(path); err == nil && info.Size() == catalog.SpareSize && strings.HasPrefix(target, "/memfd:") {
			return os.OpenFile(path, os.O_RDWR, 0)
		}
	}
	return nil, errors.New("the VMM has no spare memory to invalidate")
}
