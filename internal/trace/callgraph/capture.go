package callgraph

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kvmbench/kvmbench/internal/trace/capture"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
	"github.com/kvmbench/kvmbench/internal/trace/tracefs"
)

const tracerName = "function_graph"

// Options say what to trace.
type Options struct {
	PIDs []int
	// QEMUVCPUs are the vCPU threads of the first process, if that is QEMU.
	QEMUVCPUs []int
	// OnlyVCPUs leaves the processes' other threads out.
	OnlyVCPUs bool
	// OwnHost says that the whole host is ours, as a lab is, so that its
	// top-level trace buffer may be used.
	OwnHost bool
}

// Capture is a function-graph trace in progress.
type Capture struct {
	fs       *tracefs.FS
	instance *tracefs.Instance
	decoder  *decoder
	stop     chan struct{}
	reading  sync.WaitGroup

	mu     sync.Mutex
	tree   *tree
	events []event
	err    error
}

// Start traces the threads of some processes, and those that they start later.
func Start(o Options) (*Capture, error) {
	fs, err := tracefs.Open()
	if err != nil {
		return nil, err
	}
	c := &Capture{fs: fs, tree: newTree(), stop: make(chan struct{})}
	c.instance = fs.Top()
	if !o.OwnHost {
		c.instance, err = fs.NewInstance()
	}
	if err != nil {
		fs.Close()
		return nil, err
	}
	if err := c.configure(o); err != nil {
		return nil, errors.Join(err, c.close())
	}
	// Reading takes the lab's only CPU from the guest, so there it is rare.
	period := 5 * time.Millisecond
	if o.OwnHost {
		period = 250 * time.Millisecond
	}
	c.reading.Go(func() {
		for {
			select {
			case <-c.stop:
				return
			case <-time.After(period):
				c.drain()
			}
		}
	})
	return c, nil
}

func offers(in *tracefs.Instance) bool {
	return slices.Contains(strings.Fields(in.Get("available_tracers")), tracerName)
}

func (c *Capture) configure(o Options) error {
	if !offers(c.fs.Top()) {
		return errors.New("this kernel has no function-graph tracer; build it with CONFIG_FUNCTION_GRAPH_TRACER")
	} else if !offers(c.instance) {
		return errors.New("this kernel, like all before 6.10, has the function-graph tracer only in the host's own trace buffer, which kvmbench leaves alone; boot a later kernel, or add --lab")
	}
	entry, entryErr := c.fs.Format("ftrace", "funcgraph_entry")
	exit, exitErr := c.fs.Format("ftrace", "funcgraph_exit")
	cpus, err := capture.OnlineCPUs()
	if err := cmp.Or(entryErr, exitErr, err); err != nil {
		return err
	}
	c.decoder, err = newDecoder(entry, exit)
	if err != nil {
		return err
	}
	var threads []string
	for _, pid := range o.PIDs {
		for _, id := range capture.ThreadsOf(pid) {
			if !o.OnlyVCPUs || slices.Contains(o.QEMUVCPUs, id) {
				threads = append(threads, strconv.Itoa(id))
			}
		}
	}
	if len(threads) == 0 {
		return errors.New("the VMM ended before it could be traced")
	}
	settings := []tracefs.Setting{{"options/function-fork", "1"}, {"set_ftrace_pid", strings.Join(threads, " ")}, {"current_tracer", tracerName}}
	if err := c.instance.Open(min(64<<20, max(8<<20, 1<<30/len(cpus))), cpus, settings...); err != nil {
		return err
	}
	if err := c.instance.Set("tracing_on", "1"); err != nil {
		return err
	}
	// The tracer does not see calls that began before it did.
	for _, thread := range o.QEMUVCPUs {
		capture.Kick(o.PIDs[0], thread)
	}
	return nil
}

// drain moves the buffers' events into the tree.
func (c *Capture) drain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return
	}
	c.err = c.instance.Drain(func(b *tracefs.Buffer, page *tracefmt.Page) (err error) {
		c.events, err = c.decoder.page(c.events, page, b.CPU)
		if len(c.instance.Buffers) == 1 {
			c.flush()
		}
		return err
	})
	// A thread may have moved between CPUs.
	slices.SortStableFunc(c.events, func(a, b event) int { return cmp.Compare(a.time, b.time) })
	c.flush()
}

func (c *Capture) flush() {
	for _, e := range c.events {
		c.tree.add(e)
	}
	c.events = c.events[:0]
}

// Restart drops what has been traced so far.
func (c *Capture) Restart() error {
	c.drain()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tree.clear()
	return c.err
}

// Stop ends the trace and cleans up.
func (c *Capture) Stop() (*Trace, error) {
	err := c.instance.Set("tracing_on", "0")
	close(c.stop)
	c.reading.Wait()
	c.drain()
	return &Trace{c.tree}, errors.Join(err, c.err, c.close())
}

func (c *Capture) close() error {
	defer c.fs.Close()
	err := c.instance.Close()
	if c.instance.Dir != c.fs.Dir {
		return err
	}
	// The next boot times its round trip with nothing hooked.
	return errors.Join(err, c.instance.Set("current_tracer", "nop"), os.WriteFile(filepath.Join(c.fs.Dir, "set_ftrace_pid"), nil, 0),
		c.instance.Set("options/function-fork", "0"), c.instance.Set("tracing_on", "1"))
}

// errLost is returned for a trace with a hole, whose profile would be wrong.
var errLost = errors.New("the function-graph tracer lost events, as the workload makes calls faster than they can be read; explain a smaller workload, or use the lab")

// decoder reads the tracer's two kinds of event, an entry and a return, from ring-buffer pages.
type decoder [2]kind

type kind struct {
	id                      uint16
	thread, function, depth tracefmt.Field
	size                    int
}

func newDecoder(entry, exit tracefmt.Format) (*decoder, error) {
	d := &decoder{}
	for i, format := range []tracefmt.Format{entry, exit} {
		k := kind{id: format.ID, thread: format.Fields["common_pid"], function: format.Fields["func"], depth: format.Fields["depth"]}
		for _, field := range []tracefmt.Field{k.thread, k.function, k.depth} {
			if field.Size != 4 && field.Size != 8 {
				return nil, fmt.Errorf("this kernel's %s event lacks common_pid, func or depth; upgrade kvmbench", format.Name)
			}
			k.size = max(k.size, field.Offset+field.Size)
		}
		d[i] = k
	}
	return d, nil
}

// page appends the events of one page.
func (d *decoder) page(events []event, page *tracefmt.Page, cpu int) ([]event, error) {
	order := tracefmt.Native
	if page.Gap {
		return events, errLost
	}
	first := len(events)
	for raw := page.Next(); raw != nil; raw = page.Next() {
		read := func(f tracefmt.Field) uint64 {
			if f.Size == 4 {
				return uint64(order.U32(raw[f.Offset:]))
			}
			return order.U64(raw[f.Offset:])
		}
		for i := range d {
			if k := &d[i]; len(raw) >= k.size && order.U16(raw) == k.id {
				events = append(events, event{
					time: page.Time, function: read(k.function), thread: uint32(read(k.thread)), cpu: cpu,
					depth: int(int32(read(k.depth))), returns: i == 1, turned: len(events) == first,
				})
			}
		}
	}
	return events, nil
}
