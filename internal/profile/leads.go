package profile

import (
	"math"
	"slices"

	"github.com/kvmbench/kvmbench/result"
)

// mostForks is how many functions may run other code for their list to be a lead.
const mostForks = 16

// Forks returns the functions of KVM that run other code than before: first those whose
// every call takes another path, and then new ones. The function that decides on some
// work is among them, also where another pays for it. If many differ, it returns none.
func (e *Explanation) Forks() []*Function {
	each := func(f *Function, side int) float64 { return f.Own[side] / f.Calls[side] }
	whole := func(n float64) bool { return math.Abs(n-math.Round(n)) < 1e-3 }
	var forked, fresh []*Function
	for _, f := range e.Functions {
		switch c := f.heaviest[1]; {
		case c == nil || c.part != counted || !c.inKVM() || f.Calls[1] < rare:
		case f.Status() != "":
			fresh = append(fresh, f)
		case whole(each(f, 0)) && whole(each(f, 1)) && math.Abs(each(f, 1)-each(f, 0)) > 0.5:
			forked = append(forked, f)
		}
	}
	if len(forked)+len(fresh) > mostForks {
		return nil
	}
	SortBy(forked, func(f *Function) float64 { return math.Abs(math.Log(each(f, 1) / each(f, 0))) })
	return append(forked, fresh...)
}

// InVMM returns the function of a user's VMM that rose most in a window, if that is a
// change at all. A window's causes are only KVM's, since a VMM may spin while it waits.
func (e *Explanation) InVMM() (Cause, bool) {
	work := e.Sum(func(f *Function) bool { return !f.Idle() })[0]
	i := slices.IndexFunc(e.Functions, func(f *Function) bool { return f.InVMM() && f.Object != Self && f.Change() > unexplained*work })
	if !e.window || i < 0 {
		return Cause{}, false
	}
	change := result.Work{Instructions: e.Functions[i].Change()}
	return Cause{Function: e.Functions[i], Change: change, Cycles: cost(e.set, change)}, true
}
