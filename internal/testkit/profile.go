package testkit

import (
	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/result"
)

// Profile returns a profile of 100 operations, from frames in the form that a result
// stores them. It has counted the classes of amd64, but not their parts.
func Profile(frames ...string) *result.Profile {
	p := &result.Profile{Ops: 100, Costly: map[string]float64{}, CostlyTotal: map[string]uint64{}, Frames: make([]result.Frame, len(frames))}
	for _, class := range instruction.For("amd64").Classes() {
		if class.Within == "" {
			p.Costly[class.Name] = 0
		}
	}
	for i, text := range frames {
		if err := p.Frames[i].UnmarshalText([]byte(text)); err != nil {
			panic(err)
		}
		for class, n := range p.Frames[i].Costly {
			p.Costly[class] += n
			p.CostlyTotal[class] += uint64(n * float64(p.Ops))
		}
	}
	return p
}

// Profiled returns three boots of a loop on the instruction clock, whose round trip
// is the sum of the frames.
func Profiled(name string, frames ...string) result.Workload {
	p, trip := Profile(frames...), 0.0
	for _, f := range p.Frames {
		trip += f.Instructions
	}
	w := Loop(name, 3, trip+1000, func() float64 { return 1 })
	for i := range w.Boots {
		w.Boots[i].Profile = p
	}
	return w
}
