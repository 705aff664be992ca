package file

import (
	"cmp"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

const (
	maxHeld = 1 << 20
	// maxBlocks bounds the memory for all CPUs' blocks of pages together.
	maxBlocks   = 256 << 20
	plainBlock  = 32 << 10
	minPageSize = 64
	maxPageSize = 1 << 20
)

// cpu is one CPU's pages.
type cpu struct {
	data *io.SectionReader
	// chunks reads compressed data, of which left blocks remain.
	chunks *tracefmt.Scanner
	left   uint64
	// rest is the part of block that is yet to be read.
	block, rest []byte
	// now is the time of the last event read.
	now uint64
}

// readEvents reads the first instance that holds exits. Two instances would
// hold the same exits twice.
func (f *datFile) readEvents() error {
	layout, err := tracefmt.ParsePageLayout(f.Order, f.HeaderPage)
	if err != nil {
		return fmt.Errorf("%w; copy the file or record again", err)
	}
	decoder := tracefmt.NewDecoder(f.Order, f.Metadata.Formats)
	f.Engine.Arch = decoder.Arch
	for line := range strings.Lines(f.commands) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if thread, err := strconv.Atoi(id); err == nil {
			f.Engine.NameThread(thread, name)
		}
	}
	for _, b := range f.buffers {
		b.cpus = slices.DeleteFunc(b.cpus, func(e extent) bool { return e.size == 0 })
		switch {
		case len(b.cpus) == 0:
		case f.Engine.Exits() > 0:
			f.Engine.Warn(fmt.Sprintf("the instance %.40q was left out, since an earlier one holds exits", b.name))
		case b.pageSize < minPageSize || b.pageSize > maxPageSize || b.pageSize*len(b.cpus) > maxBlocks:
			return fmt.Errorf("the trace.dat claims pages of %d bytes; copy the file again", b.pageSize)
		default:
			if err := f.readBuffer(&b, &layout, decoder); err != nil {
				return err
			}
		}
	}
	decoder.Seen(f.Saw)
	if decoder.Damaged > 0 {
		f.Engine.Warn(fmt.Sprintf("%d damaged events were left out", decoder.Damaged))
	}
	f.Engine.AddLost(f.dropped + max(f.overrun, f.marked))
	if f.dropped > 0 {
		f.Engine.Warn("a full buffer dropped events and did not mark where, so some exits may be timed too long")
	}
	return nil
}

// readBuffer always reads a page of the CPU that is furthest behind.
func (f *datFile) readBuffer(b *buffer, layout *tracefmt.PageLayout, decoder *tracefmt.Decoder) error {
	var flags arch.Flags
	if slices.Contains([]string{"counter", "uptime", "x86-tsc", "ppc-tb"}, b.clock) && f.multiplier == 0 {
		flags = arch.Untimed
		f.Engine.Warn(fmt.Sprintf("the %s clock does not count nanoseconds, so exits are counted but not timed; record with -C mono or --tsc2nsec", b.clock))
	}
	sorter := pair.NewFileSorter(f.Engine, maxHeld)
	defer sorter.Flush()
	var cpus []*cpu
	for _, e := range b.cpus {
		c := &cpu{data: pair.Section(f.whole, e.offset, e.size)}
		if b.compressed {
			c.chunks = f.at(e.offset)
			c.left = c.chunks.Number(4)
		} else if uint64(c.data.Size()) < e.size {
			f.Engine.Warn(cutShort)
		}
		cpus = append(cpus, c)
	}
	for len(cpus) > 0 {
		c := slices.MinFunc(cpus, func(a, b *cpu) int { return cmp.Compare(a.now, b.now) })
		sorter.Until(c.now)
		if f.Context.Err() != nil {
			return f.Context.Err()
		}
		data, err := f.nextPage(c, b)
		if data == nil {
			if err != nil {
				f.Engine.Warn(cutShort)
				// The threads that went on to run on this CPU can no longer be paired.
				sorter.Gap(0, c.now, 0)
			}
			cpus = slices.DeleteFunc(cpus, func(other *cpu) bool { return other == c })
			continue
		}
		page := layout.Open(data)
		if page.Gap {
			sorter.Gap(c.now, f.nanoseconds(page.Time), 0)
			f.marked += page.Lost
		}
		for raw := page.Next(); raw != nil; raw = page.Next() {
			c.now = f.nanoseconds(page.Time)
			events := sorter.Next()
			n := decoder.Decode(&tracefmt.Sample{Time: c.now, Raw: raw}, events)
			events[0].Flags |= flags
			events[1].Flags |= flags
			sorter.Keep(n)
		}
		if page.Damaged {
			f.Engine.Warn("some pages of the trace are damaged, and were left out")
			sorter.Gap(0, c.now, 0)
		}
	}
	return nil
}

const cutShort = "the trace is cut short or damaged, so a CPU's later events are missing and exits near them may be timed too long"

// nextPage returns nil at the end of a CPU's data.
func (f *datFile) nextPage(c *cpu, b *buffer) ([]byte, error) {
	for len(c.rest) == 0 && c.chunks != nil {
		if c.left == 0 || c.chunks.Err != nil {
			return nil, c.chunks.Err
		}
		c.left--
		c.block = f.unpack(c.chunks, c.block, uint64(min(maxSection, maxBlocks/len(b.cpus))))
		c.rest = c.block
	}
	if len(c.rest) == 0 {
		if c.block == nil {
			c.block = make([]byte, max(1, plainBlock/b.pageSize)*b.pageSize)
		}
		n, err := io.ReadFull(c.data, c.block)
		if n == 0 && err == io.EOF {
			return nil, nil
		} else if n == 0 {
			return nil, err
		}
		c.rest = c.block[:n]
	}
	page := c.rest[:min(b.pageSize, len(c.rest))]
	c.rest = c.rest[len(page):]
	return page, nil
}

func (f *datFile) nanoseconds(stamp uint64) uint64 {
	if f.multiplier == 0 {
		return stamp
	}
	high, low := bits.Mul64(stamp, f.multiplier)
	return high<<(64-f.shift) | low>>f.shift
}
