package profiler

import (
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/vm/profiler/symbols"
)

// callee returns a caller's call of a function.
func callee(caller *profile.Call, function *symbols.Function) *profile.Call {
	c := caller.Numbered(function.ID)
	c.Function, c.Object = function.Name, function.Object.Name
	return c
}

// nearest returns the innermost call of a function on the path to c, or nil.
func nearest(c *profile.Call, function *symbols.Function) *profile.Call {
	for c != nil && c.ID != function.ID {
		c = c.Caller
	}
	return c
}

const (
	// maxDepth ends a chain of jumps that never returns.
	maxDepth = 100
	// maxParked is more than the threads that take turns in a workload.
	maxParked = 16
)

// stack works out the call path from the order in which functions run, since a
// plug-in cannot read the stack pointer. Its mistakes put instructions under the
// wrong caller, never in the wrong function.
type stack struct {
	set       *instruction.Set
	root, top *profile.Call
	// parked has the paths of threads that lost the CPU, the latest last.
	parked []*profile.Call
	thunks map[*symbols.Function]bool
	// inGuest is the guest's frame, below top.
	inGuest *profile.Call
}

func newStack(root *profile.Call, set *instruction.Set) stack {
	return stack{set: set, root: root, top: root, thunks: map[*symbols.Function]bool{}}
}

func (s *stack) isThunk(function *symbols.Function) bool {
	thunk, known := s.thunks[function]
	if !known {
		thunk = function.Name == symbols.Generated || function.Name == symbols.PLT || s.set.Thunks != nil && s.set.Thunks.MatchString(function.Name)
		s.thunks[function] = thunk
	}
	return thunk
}

// aside returns the frame of a thunk. It has no caller, or it would be the caller
// of half the kernel.
func (s *stack) aside(function *symbols.Function) *profile.Call { return callee(s.root, function) }

func (s *stack) guest(function *symbols.Function) *profile.Call {
	if s.inGuest == nil || s.inGuest.Caller != s.top {
		s.inGuest = callee(s.top, function)
	}
	return s.inGuest
}

// move goes to the code at a spot, and returns its frame and whether that was a
// call. A jump to another function counts as a call, and so does an interrupt.
func (s *stack) move(to symbols.Spot, byReturn bool) (_ *profile.Call, called bool) {
	switch {
	case to.ID == s.top.ID:
	case byReturn && !to.First:
		s.top = s.returnTo(to.Function)
	case s.top.Depth >= maxDepth:
		s.top, called = callee(s.root, to.Function), true
	default:
		s.top, called = callee(s.top, to.Function), true
	}
	return s.top, called
}

// returnTo finds a function among the callers. If it is not there, another thread
// has the CPU, or the function was called before the recording began.
func (s *stack) returnTo(function *symbols.Function) *profile.Call {
	if found := nearest(s.top, function); found != nil {
		return found
	}
	found := callee(s.root, function)
	for _, path := range slices.Backward(s.parked) {
		if f := nearest(path, function); f != nil {
			found = f
			break
		}
	}
	s.parked = slices.DeleteFunc(s.parked, func(path *profile.Call) bool { return path == s.top })
	s.parked = append(s.parked[max(0, len(s.parked)+1-maxParked):], s.top)
	return found
}
