package profile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
)

// waitShare is the part of a change that idle time must have for waits to matter.
const waitShare = 0.1

// Wait is a place where a thread sleeps. A profile knows how often, but not for how long.
type Wait struct {
	// Function is the innermost one of KVM or the VMM, and In is what it calls to sleep.
	*Function
	In    string
	Count [2]float64
}

// Waits returns the places where KVM or the VMM sleeps, the largest rise first and
// then the most frequent. It returns none unless more idle time is a part of the change.
func (e *Explanation) Waits() (found []Wait) {
	if idle := e.Sum((*Function).Idle); e.Main() == nil || idle[1]-idle[0] <= max(0, waitShare*e.Change()) {
		return nil
	}
	for side, root := range e.Roots {
		root.Walk(func(c *Call) {
			in := c.waitsIn()
			if in == nil {
				return
			}
			i := slices.IndexFunc(found, func(w Wait) bool { return w.Function == in.Caller.Of && w.In == in.Function })
			if i < 0 {
				i, found = len(found), append(found, Wait{Function: in.Caller.Of, In: in.Function})
			}
			found[i].Count[side] += c.Calls
		})
	}
	slices.SortFunc(found, func(a, b Wait) int {
		return cmp.Or(cmp.Compare(b.Count[1]-b.Count[0], a.Count[1]-a.Count[0]), cmp.Compare(b.Count[1], a.Count[1]), cmp.Compare(a.Name, b.Name), cmp.Compare(a.In, b.In))
	})
	return found
}

// waitsIn returns, for a call of the scheduler, the call by which KVM or the VMM led to it.
func (c *Call) waitsIn() *Call {
	if c.Function != instruction.Sleep || c.Calls == 0 {
		return nil
	}
	for ; c.Caller.Of != nil; c = c.Caller {
		f := c.Caller.Of
		if c.Caller.inKVM() || f.InVMM() && !strings.HasPrefix(f.Object, "lib") {
			return c
		}
	}
	return nil
}

// SharedWaits merges the waits of several workloads.
func SharedWaits(all []*Explanation) []Shared[Wait] {
	type key struct {
		name, in string
		count    [2]float64
	}
	return share(all, (*Explanation).Waits, func(w Wait) key { return key{w.Name, w.In, w.Count} })
}
