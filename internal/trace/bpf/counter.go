package bpf

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// Options say what to count.
type Options struct {
	// Formats are those of KVM's tracepoints, and Fork that of sched_process_fork.
	Formats []tracefmt.Format
	Fork    tracefmt.Format
	// Some counts only the threads given to Follow, and those that they start. It needs Fork.
	Some bool
	// CPUs, when set, are the only ones whose exits are counted. LastCPU is the host's highest.
	CPUs    []int
	LastCPU int
	// Bytes is the most memory for each CPU's two tables.
	Bytes int
	// Outliers keeps guest addresses and the slowest exits.
	Outliers bool
	// Long, unless it is 0, keeps every exit that takes longer.
	Long time.Duration
}

const (
	maxStanding = 1 << 13
	maxFollowed = 1 << 15
)

// Counter is a set of loaded programs with their maps. The kernel frees them when
// the process ends, however it ends. It is not safe for concurrent use.
type Counter struct {
	rules *rules
	shape shape
	// control is shared with the programs, and seen holds its counts as last read.
	control *control
	seen    counts
	// current holds the set of tables that the programs fill, which is sets[0].
	current, standing, followed *ebpf.Map
	sets                        [2]set
	// held are the maps, programs and links, and mapped the maps' memory.
	held   []io.Closer
	mapped [][]byte
}

// set has a table for each CPU.
type set struct {
	*ebpf.Map
	tables []table
}

type table struct {
	*header
	notes, cells []cell
}

// Open loads and attaches the programs. They count nothing until Enable.
func Open(o Options) (*Counter, error) {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		return nil, errors.New("it works only on little-endian hosts")
	}
	rules, err := findRules(o.Formats)
	if err != nil {
		return nil, err
	}
	c := &Counter{rules: rules, shape: shapeFor(o.Bytes)}
	w := &writer{rules: rules, Options: o, shape: c.shape}
	err = c.makeMaps(w)
	if err == nil {
		err = c.attachAll(w)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Bytes returns the memory of each CPU's two tables.
func (c *Counter) Bytes() int { return 2 * c.shape.bytes() }

// Follow adds threads to those that Options.Some counts.
func (c *Counter) Follow(threads []int) error {
	for _, thread := range threads {
		if err := c.followed.Put(uint32(thread), uint32(thread)); err != nil {
			return fmt.Errorf("cannot follow more than %d threads: %w; trace the whole host", maxFollowed, err)
		}
	}
	return nil
}

// Enable turns counting on or off. It is safe to call beside the other methods.
func (c *Counter) Enable(on bool) {
	var epoch uint32
	if on {
		epoch = 1
	}
	atomic.StoreUint32(&c.control.epoch, epoch)
}

// Renew starts each thread's slowest exits afresh.
func (c *Counter) Renew() {
	if epoch := atomic.LoadUint32(&c.control.epoch); epoch != 0 {
		atomic.CompareAndSwapUint32(&c.control.epoch, epoch, max(1, epoch+1))
	}
}

// Due reports whether a table is filling up, or a vCPU thread has appeared since the last Drain.
func (c *Counter) Due() bool {
	return atomic.LoadUint64(&c.control.born) != c.seen.born || slices.ContainsFunc(c.sets[0].tables, func(t table) bool {
		return atomic.LoadUint64(&t.filled) > uint64(len(t.cells)/8) || atomic.LoadUint64(&t.noted) > uint64(len(t.notes)/4)
	})
}

// Drain gives the engine all that has been counted.
func (c *Counter) Drain(engine *pair.Engine) error {
	c.news(&c.control.born, &c.seen.born)
	// The kernel returns from this only when no program still has the old set.
	if err := c.current.Put(uint32(0), c.sets[1].Map); err != nil {
		return fmt.Errorf("cannot swap the kernel's tables: %w", err)
	}
	c.sets[0], c.sets[1] = c.sets[1], c.sets[0]
	var notes []cell
	for _, t := range c.sets[1].tables {
		c.empty(t, engine)
		notes = append(notes, t.notes[:t.noted]...)
		*t.header = header{}
	}
	slices.SortFunc(notes, func(a, b cell) int { return cmp.Compare(a.min, b.min) })
	for _, note := range notes {
		events := c.rules.batch(&note, nil).Events
		events[0].Time = note.min
		if note.flags&unfinished != 0 {
			engine.AddUnfinished(events)
		} else {
			engine.AddSlow(events, note.sum)
		}
	}
	engine.AddUnpaired(c.news(&c.control.unpaired, &c.seen.unpaired))
	engine.AddLost(c.news(&c.control.lost, &c.seen.lost))
	if c.news(&c.control.unlisted, &c.seen.unlisted) > 0 {
		engine.Warn("slow exits came faster than they could be listed, so the lists of slowest and long exits lack some; the rows count them all")
	}
	return nil
}

func (c *Counter) empty(t table, engine *pair.Engine) {
	var events [4]arch.Event
	for i, left := 0, t.filled; left > 0 && i < len(t.cells); i++ {
		one := &t.cells[i]
		if one.who == 0 {
			continue
		}
		batch := c.rules.batch(one, events[:0])
		engine.AddBatch(&batch)
		if one.flags&rough != 0 {
			engine.Warn("the kernel's tables were nearly full, so some quantiles are right only within a factor of two; give them more room with -m")
		}
		*one = cell{}
		left--
	}
}

// news returns how much a count has grown since it was last seen.
func (*Counter) news(count, seen *uint64) uint64 {
	before := *seen
	*seen = atomic.LoadUint64(count)
	return *seen - before
}

// Settle gives the engine the exits that are still open, once counting is off and
// drained. They last until end, on the monotonic clock.
func (c *Counter) Settle(engine *pair.Engine, end uint64) error {
	settle := func(t *thread) {
		if t.open != 0 {
			engine.AddOpen(c.rules.batch(&cell{key: t.key}, nil).Events, end-min(end, t.start))
		}
	}
	for i := range c.control.seats {
		settle(&c.control.seats[i].thread)
	}
	var id uint32
	var state thread
	standing := c.standing.Iterate()
	for standing.Next(&id, unsafe.Pointer(&state)) {
		settle(&state)
	}
	return standing.Err()
}

// Close detaches the programs and frees the maps.
func (c *Counter) Close() (err error) {
	for _, memory := range c.mapped {
		err = errors.Join(err, unix.Munmap(memory))
	}
	for _, held := range slices.Backward(c.held) {
		err = errors.Join(err, held.Close())
	}
	c.mapped, c.held = nil, nil
	return err
}
