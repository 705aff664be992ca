package profiler

import (
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/vm/profiler/symbols"
)

// frame is a function on one call path. The root has no function.
type frame struct {
	*symbols.Function
	caller  *frame
	depth   int
	callees map[*symbols.Function]*frame
}

func (f *frame) callee(function *symbols.Function) *frame {
	callee := f.callees[function]
	if callee == nil {
		callee = &frame{function, f, f.depth + 1, map[*symbols.Function]*frame{}}
		f.callees[function] = callee
	}
	return callee
}

// nearest returns the innermost frame of a function on the path to f, or nil.
func (f *frame) nearest(function *symbols.Function) *frame {
	for f != nil && f.Function != function {
		f = f.caller
	}
	return f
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
	root, top *frame
	// parked has the paths of threads that lost the CPU, the latest last.
	parked []*frame
	thunks map[*symbols.Function]bool
	// inGuest is the guest's frame, below top.
	inGuest *frame
}

func newStack(root *frame, set *instruction.Set) stack {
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
func (s *stack) aside(function *symbols.Function) *frame { return s.root.callee(function) }

func (s *stack) guest(function *symbols.Function) *frame {
	if s.inGuest == nil || s.inGuest.caller != s.top {
		s.inGuest = s.top.callee(function)
	}
	return s.inGuest
}

// move goes to the code at a spot, and returns its frame and whether that was a
// call. A jump to another function counts as a call, and so does an interrupt.
func (s *stack) move(to symbols.Spot, byReturn bool) (_ *frame, called bool) {
	switch {
	case to.Function == s.top.Function:
	case byReturn && !to.First:
		s.top = s.returnTo(to.Function)
	case s.top.depth >= maxDepth:
		s.top, called = s.root.callee(to.Function), true
	default:
		s.top, called = s.top.callee(to.Function), true
	}
	return s.top, called
}

// returnTo finds a function among the callers. If it is not there, another thread
// has the CPU, or the function was called before the recording began.
func (s *stack) returnTo(function *symbols.Function) *frame {
	if found := s.top.nearest(function); found != nil {
		return found
	}
	found := s.root.callee(function)
	for _, path := range slices.Backward(s.parked) {
		if f := path.nearest(function); f != nil {
			found = f
			break
		}
	}
	s.parked = slices.DeleteFunc(s.parked, func(path *frame) bool { return path == s.top })
	s.parked = append(s.parked[max(0, len(s.parked)+1-maxParked):], s.top)
	return found
}
