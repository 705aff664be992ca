package profiler

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/vm/profiler/symbols"
	"github.com/kvmbench/kvmbench/result"
)

// goMonitor is the function of the thread that Go's runtime wakes of its own accord.
const goMonitor = "runtime.sysmon"

// unsteady is the share by which a typical lap may exceed the one halfway to the shortest.
// Beyond it, chance decides whether the typical lap is one that something interrupted.
const unsteady = 0.005

// summary turns laps into the figures of one operation.
type summary struct {
	*recording
	classes []instruction.Class
	calls   map[*profile.Call]int
}

// summarize returns the profile of the laps that the round trip was taken from.
func (r *recording) summarize(laps Laps) (Taken, error) {
	if len(r.laps) == 0 {
		return Taken{}, errors.New("the emulator's plug-in saw no timed operations")
	}
	s := summary{r, r.set.Classes(), map[*profile.Call]int{}}
	ops := max(1, laps.Ops)
	if slices.ContainsFunc(r.laps[len(r.laps)/2], func(t tally) bool { return t.frame.Function == instruction.IdleLoop }) {
		// Laps that wait are long enough for half of them to hold one of the host's ticks, which adds work and no time.
		laps.From, laps.To = min(laps.From, 0.25), min(laps.To, 0.25)
	}
	p := &result.Profile{Ops: ops * uint64(len(r.laps)), Window: laps.RoundTrip == 0 || laps.Contended, Costly: map[string]float64{}, CostlyTotal: map[string]uint64{}}
	for class, counts := range s.costlyByLap() {
		// An interrupt only adds to a lap, so the same quantile as the round trip's leaves it out.
		slices.Sort(counts)
		name := s.classes[class].Name
		p.Costly[name] = float64(counts[rank((laps.From+laps.To)/2, len(counts))]) / float64(ops)
		for _, n := range slices.DeleteFunc(counts, func(n uint64) bool { return n == 0 }) {
			p.CostlyTotal[name] += n
		}
	}
	typical, steady := r.typical(laps)
	root := s.tree(p, typical, 1/float64(ops*uint64(len(typical))))
	counted, idled, monitored, ran := root.Total(), false, false, map[string]bool{}
	root.Walk(func(c *profile.Call) {
		idled = idled || c.Function == instruction.IdleLoop
		monitored = monitored || c.Object == profile.Self && c.Function == goMonitor && c.Instructions > 0
		ran[c.Object] = ran[c.Object] || c.Instructions > 0
	})
	for _, class := range s.classes {
		if !r.sees(class, ran) {
			delete(p.Costly, class.Name)
			delete(p.CostlyTotal, class.Name)
		}
	}
	profile.Finish(p, root, r.set, laps.Traced)
	if idled && laps.RoundTrip > counted {
		p.Frames = append(p.Frames, result.Frame{Instructions: laps.RoundTrip - counted, Object: "vmlinux", Function: instruction.Idle})
	}
	return Taken{p, steady && !monitored, r.laps}, nil
}

func rank(quantile float64, n int) int { return min(int(quantile*float64(n)), n-1) }

// typical returns the laps that stand for all, and whether they are like the shorter ones.
func (r *recording) typical(laps Laps) (chosen []lap, steady bool) {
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
	for _, m := range all[from:max(from+1, rank(laps.To, len(all)))] {
		chosen = append(chosen, m.lap)
	}
	return chosen, float64(all[from].length) <= (1+unsteady)*float64(all[rank(laps.From/2, len(all))].length)
}

// costlyByLap returns, for each class, its count in each lap, with those of its parts.
func (s *summary) costlyByLap() [][]uint64 {
	counts := make([][]uint64, len(s.classes))
	for class := range counts {
		counts[class] = make([]uint64, len(s.laps))
	}
	within := make([]int, len(s.classes))
	for i, part := range s.classes {
		within[i] = s.index(part.Within)
	}
	for i, l := range s.laps {
		for _, t := range l {
			s.costly(t.site, func(_ *profile.Call, class, n int) {
				for ; class >= 0; class = within[class] {
					counts[class][i] += t.count * uint64(n)
				}
			})
		}
	}
	return counts
}

// costly reports a site's costly instructions and calls, with the frame that makes
// each. A guest's are the workload itself, and are left out. So are the common ones of
// halt polling, where faster code would run more of them.
func (s *summary) costly(at *site, found func(by *profile.Call, class, n int)) {
	if at.frame.ID == s.guest.ID {
		return
	}
	for i, class := range at.block.classes[:at.instructions] {
		if i == len(at.block.classes)-1 {
			class = at.last
		}
		if class >= 0 && (!s.classes[class].Common || !at.frame.Polls()) {
			found(at.frame, int(class), 1)
		}
	}
	if lock := at.block.locks; lock >= 0 && lock < at.instructions && s.classOfCall(at.frame) < 0 {
		found(at.frame, s.index(instruction.ExclusiveLock), 1)
	}
	if at.held {
		found(at.frame, s.index(instruction.LockHeld), at.instructions)
	}
	if !at.called {
		return
	}
	// Where one function of a class calls another, only the outer call counts.
	caller := at.frame.Caller
	if class := s.classOfCall(at.frame); class >= 0 && caller != s.root && s.classOfCall(caller) != class {
		found(caller, class, 1)
	} else if class >= 0 && caller == s.root {
		found(at.frame, class, 1)
	}
}

func (s *summary) index(class string) int {
	return slices.IndexFunc(s.classes, func(c instruction.Class) bool { return c.Name == class })
}

func (s *summary) classOfCall(c *profile.Call) int {
	class, known := s.calls[c]
	if !known {
		class = s.set.ClassOfCall(c.Caller.Function, c.Function)
		s.calls[c] = class
	}
	return class
}

// tree adds up laps, each times a weight, and lists the files of their source lines in p.
func (s *summary) tree(p *result.Profile, laps []lap, weight float64) *profile.Call {
	counts := map[*site]uint64{}
	var sites []*site
	for _, l := range laps {
		for _, t := range l {
			if counts[t.site] == 0 {
				sites = append(sites, t.site)
			}
			counts[t.site] += t.count
		}
	}
	root, files := &profile.Call{}, map[string]int{}
	known := map[*profile.Call]*profile.Call{s.root: root}
	var callOf func(*profile.Call) *profile.Call
	callOf = func(recorded *profile.Call) *profile.Call {
		if known[recorded] == nil {
			known[recorded] = named(callOf(recorded.Caller), recorded)
		}
		return known[recorded]
	}
	for _, at := range sites {
		c, times := callOf(at.frame), float64(counts[at])*weight
		c.Instructions += times * float64(at.instructions)
		if at.called && c != callOf(at.frame.Caller) {
			c.Calls += times
		}
		s.costly(at, func(by *profile.Call, class, n int) { callOf(by).Count(s.classes[class].Name, times*float64(n)) })
		if at.frame.ID == s.guest.ID || at.frame.Function == symbols.Unnamed {
			continue
		}
		for _, offset := range at.block.offsets[:at.instructions] {
			line := result.Line{Instructions: times}
			for _, place := range at.block.spot.Object.Places(at.block.spot.Address + uint64(offset)) {
				if _, listed := files[place.File]; !listed {
					files[place.File], p.Files = len(p.Files), append(p.Files, place.File)
				}
				line.Places = append(line.Places, result.Place{Function: cmp.Or(place.Function, symbols.Unnamed), File: files[place.File], Line: place.Line})
			}
			if len(line.Places) > 0 {
				line.Places[0].Function = c.Function
				c.Lines = append(c.Lines, line)
			}
		}
	}
	return root
}

// named returns a caller's call of a recorded function. Code without a symbol is named
// after its caller, which unlike its address stays the same between builds.
func named(caller, recorded *profile.Call) *profile.Call {
	name := recorded.Function
	if name == symbols.Unnamed && strings.HasPrefix(caller.Function, instruction.UnnamedPrefix) && caller.Object == recorded.Object {
		return caller
	}
	if name == symbols.Unnamed && caller.Function != "" && caller.Function[0] != '[' {
		name = instruction.UnnamedPrefix + " from " + caller.Function + "]"
	}
	return caller.Named(name, recorded.Object)
}
