package capture

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
	"github.com/kvmbench/kvmbench/internal/trace/tracefs"
)

// instance captures through a tracefs instance of its own.
type instance struct{ *tracefs.Instance }

func openInstance(p *plan) (method, error) {
	made, err := p.fs.NewInstance()
	if err != nil {
		return nil, err
	}
	in := instance{made}
	if err := in.configure(p); err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
}

func (in instance) configure(p *plan) error {
	settings := []tracefs.Setting{{"options/event-fork", "1"}}
	if p.monotonic {
		settings = append(settings, tracefs.Setting{"trace_clock", "mono"})
	}
	if len(p.CPUs) > 0 {
		settings = append(settings, tracefs.Setting{"tracing_cpumask", cpuMask(p.cpus)})
	}
	if err := in.Open(p.pages*os.Getpagesize(), p.cpus, settings...); err != nil {
		return err
	}
	for _, cpu := range p.cpus {
		if size := p.bufferSize(cpu); size > p.pages*os.Getpagesize() {
			if err := in.Grow(cpu, size); err != nil {
				return err
			}
		}
	}
	if err := p.follow(in.follow); err != nil {
		return err
	}
	for _, format := range p.metadata.Formats {
		if err := in.Set(filepath.Join("events", format.System, format.Name, "enable"), "1"); err != nil {
			return err
		}
	}
	return nil
}

func (in instance) follow(threads []int) error {
	return in.Set("set_event_pid", strings.Trim(fmt.Sprint(threads), "[]"))
}

// follow adds the threads to a filter. It lists them twice, since one may start
// before its parent is in the filter.
func (p *plan) follow(add func(threads []int) error) error {
	var followed []int
	for range 2 {
		threads := p.threads()
		if len(threads) == 0 && len(followed) == 0 && !p.wholeHost() {
			return fmt.Errorf("%w to trace, as the VM has just ended", ErrNoProcess)
		}
		if !slices.Equal(threads, followed) && len(threads) > 0 {
			if err := add(threads); err != nil {
				return err
			}
		}
		followed = threads
	}
	return nil
}

func cpuMask(cpus []int) string {
	words := make([]uint32, slices.Max(cpus)/32+1)
	for _, cpu := range cpus {
		words[cpu/32] |= 1 << (cpu % 32)
	}
	var parts []string
	for _, word := range slices.Backward(words) {
		parts = append(parts, strconv.FormatUint(uint64(word), 16))
	}
	return strings.Join(parts, ",")
}

func (in instance) descriptors() (fds []int) {
	for _, b := range in.Buffers {
		fds = append(fds, b.FD)
	}
	return fds
}

func (in instance) enable(on bool) error {
	if on {
		return in.Set("tracing_on", "1")
	}
	return in.Set("tracing_on", "0")
}

func (in instance) drain(s *Session) error {
	var sample tracefmt.Sample
	return in.Drain(func(b *tracefs.Buffer, page *tracefmt.Page) error {
		if page.Gap {
			lost, err := in.NewlyLost(b)
			if err != nil {
				return err
			}
			s.gap(int32(b.CPU), b.Last, page.Time, lost)
		}
		for raw := page.Next(); raw != nil; raw = page.Next() {
			sample = tracefmt.Sample{Time: page.Time, CPU: int32(b.CPU), Raw: raw}
			s.sample(&sample)
		}
		return nil
	})
}

func (in instance) settle(s *Session) error {
	for _, b := range in.Buffers {
		lost, err := in.NewlyLost(b)
		if err != nil {
			return err
		}
		if lost > 0 {
			s.gap(int32(b.CPU), 0, b.Last, lost)
		}
	}
	return nil
}

func (in instance) now(*plan) uint64 { return in.Now() }
