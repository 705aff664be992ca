package profiler

import (
	"cmp"
	"errors"
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/vm/profiler/symbols"
	"github.com/kvmbench/kvmbench/result"
)

// idleLoop is the function in which Linux waits for work, on every architecture.
const idleLoop = "do_idle"

// summary turns laps into the figures of one operation.
type summary struct {
	*recording
	classes []instruction.Class
	calls   map[*frame]int
}

// summarize returns the profile of the laps that the round trip was taken from.
func (r *recording) summarize(laps Laps) (*result.Profile, error) {
	if len(r.laps) == 0 {
		return nil, errors.New("the emulator's plug-in saw no timed operations")
	}
	s := summary{r, r.set.Classes(), map[*frame]int{}}
	ops := max(1, laps.Ops)
	p := &result.Profile{Ops: ops * uint64(len(r.laps)), Window: laps.RoundTrip == 0, Costly: map[string]float64{}, CostlyTotal: map[string]uint64{}}
	for class, counts := range s.costlyByLap() {
		// An interrupt only adds to a lap, so the same quantile as the round trip's leaves it out.
		slices.Sort(counts)
		name := s.classes[class].Name
		p.Costly[name] = float64(counts[rank((laps.From+laps.To)/2, len(counts))]) / float64(ops)
		for _, n := range slices.DeleteFunc(counts, func(n uint64) bool { return n == 0 }) {
			p.CostlyTotal[name] += n
		}
	}
	typical := r.typical(laps)
	t := s.tree(typical, 1/float64(ops*uint64(len(typical))))
	t.thin()
	t.flatten(p)
	if counted := t.total(); t.ran(idleLoop) && laps.RoundTrip > counted {
		p.Frames = append(p.Frames, result.Frame{Instructions: laps.RoundTrip - counted, Object: "vmlinux", Function: instruction.Idle})
	}
	return p, nil
}

func rank(quantile float64, n int) int { return min(int(quantile*float64(n)), n-1) }

func (r *recording) typical(laps Laps) []lap {
	type measured struct {
		lap
		length uint64
	}
	all := make([]measured, len(r.laps))
	for i, l := range r.laps {
		all[i].lap = l
		for _, t := range l {
			all[i].length += t.count * uint64(t.instructions)
		}
	}
	slices.SortStableFunc(all, func(a, b measured) int { return cmp.Compare(a.length, b.length) })
	from := rank(laps.From, len(all))
	var chosen []lap
	for _, m := range all[from:max(from+1, rank(laps.To, len(all)))] {
		chosen = append(chosen, m.lap)
	}
	return chosen
}

// costlyByLap returns, for each class, its count in each lap.
func (s *summary) costlyByLap() [][]uint64 {
	counts := make([][]uint64, len(s.classes))
	for class := range counts {
		counts[class] = make([]uint64, len(s.laps))
	}
	for i, l := range s.laps {
		for _, t := range l {
			s.costly(t.site, func(_ *frame, class int) { counts[class][i] += t.count })
		}
	}
	return counts
}

// costly reports a site's costly instructions and calls, with the frame that makes
// each. A guest's are the workload itself, and are left out.
func (s *summary) costly(at *site, found func(by *frame, class int)) {
	if at.frame.Function == s.guest {
		return
	}
	for _, class := range at.block.classes[:at.instructions] {
		if class >= 0 && !(s.classes[class].Threshold > 1 && polls(at.frame)) {
			found(at.frame, int(class))
		}
	}
	if !at.called {
		return
	}
	// Where one function of a class calls another, only the outer call counts.
	caller := at.frame.caller
	if class := s.classOfCall(at.frame); class >= 0 && caller != s.root && s.classOfCall(caller) != class {
		found(caller, class)
	} else if class >= 0 && caller == s.root {
		found(at.frame, class)
	}
}

// polls reports whether a frame is part of halt polling. That spins for a set time,
// so faster code would run more of its cheap costly instructions.
func polls(f *frame) bool {
	for ; f.Function != nil && f.Name != "kvm_vcpu_block"; f = f.caller {
		if f.Name == "kvm_vcpu_halt" {
			return true
		}
	}
	return false
}

func (s *summary) classOfCall(f *frame) int {
	class, known := s.calls[f]
	if !known {
		class = s.set.ClassOfCall(f.Name)
		s.calls[f] = class
	}
	return class
}

// tree adds up laps, each times a weight.
func (s *summary) tree(laps []lap, weight float64) *node {
	counts := map[*site]uint64{}
	for _, l := range laps {
		for _, t := range l {
			counts[t.site] += t.count
		}
	}
	root := &node{}
	nodes := map[*frame]*node{s.root: root}
	var nodeOf func(*frame) *node
	nodeOf = func(f *frame) *node {
		if nodes[f] == nil {
			nodes[f] = nodeOf(f.caller).callee(f.Function)
		}
		return nodes[f]
	}
	for at, count := range counts {
		n, times := nodeOf(at.frame), float64(count)*weight
		n.Instructions += times * float64(at.instructions)
		if at.called && n != nodeOf(at.frame.caller) {
			n.Calls += times
		}
		s.costly(at, func(by *frame, class int) { nodeOf(by).Costly[s.classes[class].Name] += times })
		if at.frame.Function == s.guest || at.frame.Name == symbols.Unnamed {
			continue
		}
		for _, offset := range at.block.offsets[:at.instructions] {
			n.addLine(at.frame.Object.Places(at.block.spot.Address+uint64(offset)), times)
		}
	}
	return root
}
