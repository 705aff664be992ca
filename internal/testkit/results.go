// Package testkit constructs results, events and packages for tests, and reads what they check.
package testkit

import (
	"math"
	"math/rand/v2"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/result"
)

// Exits is a group of exits in one boot. Groups with one key add up to one row.
type Exits struct {
	// Event defaults to vmexit.
	Event, Reason string
	Count         int
	// Cost is what each exit takes.
	Cost float64
	Idle bool
}

// Boot returns a boot of one second with the given exits.
func Boot(ops uint64, roundTrip float64, groups ...Exits) result.Boot {
	var rows []result.Row
	for _, g := range groups {
		row := result.Row{Key: result.Key{Event: g.Event, Reason: g.Reason}, Idle: g.Idle}
		if g.Event == "" {
			row.Event = result.VMExit
		}
		row.Time = repeated(uint64(math.Round(g.Cost)), g.Count)
		if g.Cost > 1e6 && !g.Idle {
			row.Stalls = row.Time.Count
		}
		if g.Count > 0 {
			rows = append(rows, row)
		}
	}
	return result.Boot{Ops: ops, Window: 1e9, RoundTrip: roundTrip, Rows: result.Merge(rows)}
}

// repeated builds its distribution by doubling, since counts can be large.
func repeated(value uint64, count int) result.Distribution {
	var d result.Distribution
	if count > 1 {
		half := repeated(value, count/2)
		d.Merge(&half)
		d.Merge(&half)
	}
	if count%2 == 1 {
		d.Add(value)
	}
	return d
}

// Workload returns a workload of n boots, each made by boot.
func Workload(name string, n int, boot func(i int) result.Boot) result.Workload {
	w := result.Workload{Name: name, Hash: "hash-of-" + name}
	for i := range n {
		w.Boots = append(w.Boots, boot(i))
	}
	return w
}

// Loop returns a workload of n boots that is one exit in a loop, with a round
// trip of 1,000 less than its traced cost, times noise.
func Loop(name string, n int, cost float64, noise func() float64) result.Workload {
	w := Workload(name, n, func(int) result.Boot {
		return Boot(2000, (cost-1000)*noise(), Exits{Reason: name, Count: 2000, Cost: cost * noise()})
	})
	w.Loop, w.Causes = true, []result.Key{{Event: result.VMExit, Reason: name}}
	return w
}

// Noise returns a seeded source of factors near 1 with the given relative spread.
func Noise(seed uint64, spread float64) func() float64 {
	random := rand.New(rand.NewPCG(seed, 0))
	return func() float64 { return math.Exp(spread * random.NormFloat64()) }
}

// Result returns a result of the workloads on the given clock.
func Result(clock string, workloads ...result.Workload) *result.Result {
	return &result.Result{
		Origin:    result.Origin{Arch: "amd64", CPU: "Test CPU", Kernel: "6.1.0", QEMU: "7.2.0", Clock: clock, Capture: "tracefs"},
		Workloads: workloads,
	}
}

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
