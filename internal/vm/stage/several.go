package stage

import (
	"context"
	"os"
	"runtime"
	"slices"

	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/vm/boot"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
)

// mostLabs is how many labs run at once, however large the machine is.
const mostLabs = 8

// Labs returns how many labs may share the stage's work: as many as there are CPUs
// and memory for. Only on the instruction clock can they run at once without
// disturbing each other. A console log has room for one, and a refresh would replace
// the parts under another.
func (s *Stage) Labs() int {
	if !s.Counted || s.Options.Console != nil || s.Options.Refresh {
		return 1
	}
	if s.Allotted > 0 {
		return s.Allotted
	}
	room, config := host.This.Room(), s.labConfig()
	return max(1, int(min(float64(min(runtime.GOMAXPROCS(0), mostLabs)), room.CPUs, room.Memory/float64(config.Footprint()))))
}

// WatchEmulator begins to measure how the running lab's emulator fares against the
// machine's other work. It returns nil unless that can change the lab's figures.
func (s *Stage) WatchEmulator() func() host.Contention {
	if s.emulator == nil || s.Counted {
		return nil
	}
	return host.This.Watch(host.Contenders{Threads: s.emulator.Threads, CPUs: host.This.AllowedCPUs(), Used: s.emulator.CPUTime})
}

// Copies returns n stages whose labs are alike and can run at once. Only s is closed.
func (s *Stage) Copies(ctx context.Context, n int) ([]*Stage, error) {
	if n == 1 {
		return []*Stage{s}, nil
	}
	program, err := self.For(ctx, s.Arch.Name, s.scratch.Dir)
	if err != nil {
		return nil, err
	}
	copies := make([]*Stage, n)
	for i := range copies {
		c := *s
		c.program = program
		c.labDir, err = os.MkdirTemp(s.scratch.Dir, "lab")
		if err != nil {
			return nil, err
		}
		copies[i] = &c
	}
	return copies, nil
}

// Crowded returns the stage for the specs that ask for more CPUs than its lab has, and what tells those.
func (s *Stage) Crowded() (_ *Stage, asks func(boot.Spec) bool) {
	c := *s
	c.Options.LabCPUs, c.Specs = catalog.Crowd, slices.Clone(s.Specs)
	asks = func(spec boot.Spec) bool {
		return s.Lab && !s.Machine.OneCPU && spec.HostCPUs > max(1, s.Options.LabCPUs)
	}
	for i, spec := range c.Specs {
		if !asks(spec) { // Unpacking them would take most of that lab's start.
			c.Specs[i].Files = nil
		}
	}
	return &c, asks
}
