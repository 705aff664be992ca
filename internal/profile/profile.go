// Package profile reads profiles. It has their tree of calls, what an operation would
// cost on hardware, and the functions and source lines in which two profiles differ.
package profile

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/result"
)

// Side is one configuration's profile of a workload.
type Side struct {
	*result.Profile
	Origin result.Origin
	// RoundTrip is 0 for a workload that has none.
	RoundTrip float64
	// Start is true when the operation is QEMU's start, and RoundTrip is its time.
	Start bool
	// Tracer is set for a profile that the function-graph tracer made.
	Tracer *Tracer
}

// Tracer says how the function-graph tracer made a profile.
type Tracer struct {
	// Overhead is its cost for each call, which has been taken out.
	Overhead float64
	// Uniform is true when the profile is of a typical operation, not of all.
	Uniform bool
}

// SideOf returns the side that a result holds for a workload, if it has a profile.
func SideOf(r *result.Result, workload string) (Side, bool) {
	if w := r.Workload(workload); w != nil {
		for _, b := range w.Boots {
			if b.Profile != nil && len(b.Profile.Frames) > 0 {
				return Side{Profile: b.Profile, Origin: r.Origin, RoundTrip: b.RoundTrip}, true
			}
		}
	}
	return Side{}, false
}

// Explanation is how an operation's time moved between functions.
type Explanation struct {
	Workload string
	// Sides has the base and then the new side, as do all pairs in this package.
	Sides [2]Side
	// Functions has the largest rise first.
	Functions []*Function
	// Roots stand for the whole of each side, and have no function.
	Roots [2]*Call

	view
}

// Function is one function's part in an operation.
type Function struct {
	Name, Object string
	// Own leaves out the functions that it calls.
	Own, Calls [2]float64
	// LabOnly is the part of Own that hardware does not run.
	LabOnly [2]float64
	// Net is its change with that of the new and vanished functions below it, in
	// which renaming and inlining cancel out.
	Net float64
	// Caller is where most of its time is called from, on the new side if it runs there.
	// Under is the nearest function on that path that runs on both sides.
	Caller, Under string

	heaviest [2]*Call
}

// Change returns the rise in the function's own time.
func (f *Function) Change() float64 { return f.Own[1] - f.Own[0] }

// Status says whether only one side runs the function.
func (f *Function) Status() string {
	switch base, next := f.heaviest[0] != nil, f.heaviest[1] != nil; {
	case next && !base:
		return "new"
	case base && !next:
		return "vanished"
	}
	return ""
}

// Stored explains a workload from two results, if both have its profile. A window that
// was traced is not compared with one that was not.
func Stored(base, next *result.Result, workload string) *Explanation {
	a, inBase := SideOf(base, workload)
	b, inNext := SideOf(next, workload)
	if !inBase || !inNext || a.Window && (a.Hardware == nil) != (b.Hardware == nil) {
		return nil
	}
	return Between(workload, a, b)
}

// Between sums each side's call paths by function.
func Between(workload string, base, next Side) *Explanation {
	v := viewOf(next.set(), base.Profile, next.Profile)
	e := &Explanation{Workload: workload, Sides: [2]Side{base, next}, view: v}
	identify, functions := identifier(base, next), map[string]*Function{}
	for side := range e.Sides {
		e.Roots[side] = v.tree(e.Sides[side].Profile)
		e.Roots[side].Walk(func(c *Call) {
			id := identify(&c.Frame)
			if functions[id] == nil {
				functions[id] = &Function{Name: c.Function}
				e.Functions = append(e.Functions, functions[id])
			}
			c.Of = functions[id]
			c.Of.add(side, c)
		})
	}
	for side, root := range e.Roots {
		root.Walk(func(c *Call) { c.shared().Of.Net += [2]float64{-1, 1}[side] * c.Instructions })
	}
	for _, f := range e.Functions {
		c := cmp.Or(f.heaviest[1], f.heaviest[0])
		f.Caller = c.Caller.Function
		if under := c.shared(); under != c {
			f.Under = under.Function
		}
	}
	SortBy(e.Functions, (*Function).Change)
	return e
}

func (f *Function) add(side int, c *Call) {
	f.Object = c.Object
	f.Own[side] += c.Instructions
	f.Calls[side] += c.Calls
	if c.part == labOnly {
		f.LabOnly[side] += c.Instructions
	}
	if f.heaviest[side] == nil || c.Instructions > f.heaviest[side].Instructions {
		f.heaviest[side] = c
	}
}

// shared returns the nearest call on the path to c whose function runs on both
// sides, or else the outermost.
func (c *Call) shared() *Call {
	for c.Of.Status() != "" && c.Caller.Of != nil {
		c = c.Caller
	}
	return c
}

// identifier matches functions between the sides by name, so that one may move
// from a module into the kernel. Only a name that two objects share needs its object.
func identifier(sides ...Side) func(*result.Frame) string {
	ambiguous := map[string]bool{}
	for _, s := range sides {
		objects := map[string]string{}
		for _, f := range s.Frames {
			objects[f.Function] = cmp.Or(objects[f.Function], f.Object)
			ambiguous[f.Function] = ambiguous[f.Function] || objects[f.Function] != f.Object
		}
	}
	return func(f *result.Frame) string {
		if ambiguous[f.Function] {
			return f.Function + " " + f.Object
		}
		return f.Function
	}
}

// Detour returns what finds the code that only the side's lab runs.
func (s Side) Detour() instruction.Detour {
	return s.set().LabOnly
}

// set returns the side's instructions, or an empty set outside a lab.
func (s Side) set() *instruction.Set {
	if s.Origin.Lab == "" {
		return &instruction.Set{}
	}
	return setOf(s.Origin.Arch)
}

// SortBy puts the largest first.
func SortBy(functions []*Function, key func(*Function) float64) {
	slices.SortFunc(functions, func(a, b *Function) int {
		return cmp.Or(cmp.Compare(key(b), key(a)), strings.Compare(a.Name, b.Name), strings.Compare(a.Object, b.Object))
	})
}

// Sum adds up, on each side, the own time of the functions that keep accepts.
func (e *Explanation) Sum(keep func(*Function) bool) (sum [2]float64) {
	for _, f := range e.Functions {
		if keep(f) {
			sum[0], sum[1] = sum[0]+f.Own[0], sum[1]+f.Own[1]
		}
	}
	return sum
}

// AnyKernel is the object of a function that may be in the kernel itself or in a module.
const AnyKernel = "kernel"

// InKernel reports whether the function is the host kernel's.
func (f *Function) InKernel() bool {
	return !f.Idle() && inKernel(f.Object)
}

func inKernel(object string) bool {
	return object == "vmlinux" || object == AnyKernel || strings.HasSuffix(object, ".ko")
}

// Polls reports whether most of its time is spent in halt polling, and so rises when other work falls.
func (f *Function) Polls() bool { return cmp.Or(f.heaviest[1], f.heaviest[0]).Polls() }

// InGuest reports whether it stands for the guest.
func (f *Function) InGuest() bool { return f.Name == instruction.Guest }

// Idle reports whether it stands for the time in which the host's CPU waits.
func (f *Function) Idle() bool { return f.Name == instruction.Idle }

// InVMM reports whether it is in a program of the host, or in one's libraries.
func (f *Function) InVMM() bool { return !f.InKernel() && !f.InGuest() && !f.Idle() }

// Unnamed reports whether it stands for code that has no symbol.
func (f *Function) Unnamed() bool { return strings.HasPrefix(f.Name, instruction.UnnamedPrefix) }

// Size returns how much it changed, either way.
func (f *Function) Size() float64 { return math.Abs(f.Change()) }
