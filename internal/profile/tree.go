package profile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/result"
)

// Call is a function on one call path. The root of a tree has no function, and its
// zero value is an empty tree.
type Call struct {
	result.Frame
	Caller  *Call
	Callees []*Call
	// Lines are its source lines.
	Lines []result.Line
	// ID stands for its function in a tree that is still being recorded.
	ID uint64
	// Of is its function in an [Explanation].
	Of *Function

	byID map[uint64]*Call
	part part
}

// Numbered returns c's call of the function with an ID, and adds it if need be.
func (c *Call) Numbered(id uint64) *Call {
	callee := c.byID[id]
	if callee == nil {
		if c.byID == nil {
			c.byID = map[uint64]*Call{}
		}
		callee = &Call{Caller: c, ID: id}
		callee.Depth = c.Depth + 1
		c.byID[id], c.Callees = callee, append(c.Callees, callee)
	}
	return callee
}

// Named returns c's call of a function, and adds it if need be. It keeps Callees in
// the order of their names.
func (c *Call) Named(function, object string) *Call {
	i, found := slices.BinarySearchFunc(c.Callees, function, func(callee *Call, function string) int {
		return cmp.Or(strings.Compare(callee.Function, function), strings.Compare(callee.Object, object))
	})
	if !found {
		c.Callees = slices.Insert(c.Callees, i, &Call{Frame: result.Frame{Function: function, Object: object}, Caller: c})
	}
	return c.Callees[i]
}

// Walk visits every call below c, each before those that it makes.
func (c *Call) Walk(visit func(*Call)) {
	for _, callee := range c.Callees {
		visit(callee)
		callee.Walk(visit)
	}
}

// Total returns c's instructions with those of all that it calls.
func (c *Call) Total() float64 {
	total := c.Instructions
	c.Walk(func(below *Call) { total += below.Instructions })
	return total
}

// Count adds costly instructions or calls of a class.
func (c *Call) Count(class string, n float64) {
	if c.Costly == nil {
		c.Costly = map[string]float64{}
	}
	c.Costly[class] += n
}

// Add adds another tree, times a weight. It leaves out source lines.
func (c *Call) Add(other *Call, weight float64) {
	c.Instructions += weight * other.Instructions
	c.Calls += weight * other.Calls
	for class, n := range other.Costly {
		c.Count(class, weight*n)
	}
	for _, callee := range other.Callees {
		c.Named(callee.Function, callee.Object).Add(callee, weight)
	}
}

// Tree returns the root of a profile's frames.
func Tree(p *result.Profile) *Call { return grow(p, true) }

// grow builds a tree. Without groups, the minor calls stand at its root.
func grow(p *result.Profile, groups bool) *Call {
	root := &Call{}
	path, calls := []*Call{root}, make([]*Call, len(p.Frames))
	for i, f := range p.Frames {
		path = path[:min(len(path), max(0, f.Depth)+1)]
		c := &Call{Frame: f, Caller: path[len(path)-1]}
		calls[i] = c
		if !groups && slices.Contains(minorCalls[:], f.Function) {
			c = root
		} else {
			c.Caller.Callees = append(c.Caller.Callees, c)
		}
		path = append(path, c)
	}
	for _, l := range p.Lines {
		calls[l.Frame].Lines = append(calls[l.Frame].Lines, l)
	}
	return root
}

// Store lists the tree below c in a profile, whose Files its lines refer to.
func (c *Call) Store(p *result.Profile) {
	byPlace := func(a, b result.Line) int {
		return slices.CompareFunc(a.Places, b.Places, func(a, b result.Place) int {
			return cmp.Or(strings.Compare(p.Files[a.File], p.Files[b.File]), cmp.Compare(a.Line, b.Line), strings.Compare(a.Function, b.Function))
		})
	}
	c.Depth = -1
	c.Walk(func(c *Call) {
		slices.SortFunc(c.Lines, byPlace)
		for i, l := range c.Lines {
			if i > 0 && byPlace(l, c.Lines[i-1]) == 0 {
				p.Lines[len(p.Lines)-1].Instructions += l.Instructions
				continue
			}
			l.Frame = len(p.Frames)
			p.Lines = append(p.Lines, l)
		}
		c.Depth = c.Caller.Depth + 1
		p.Frames = append(p.Frames, c.Frame)
	})
}

// A tree of more than manyFrames is thinned, to those that hold a share of the host's work.
const manyFrames, thinShare = 1000, 0.0005

// minorCalls names, for each part of a tree, the group of the calls that lost their callers.
var minorCalls = [...]string{counted: "[minor calls]", labOnly: "[minor lab-only calls]", leftOut: "[minor uncounted calls]"}

// thin keeps a large tree small enough to store. A function on a minor path loses its
// callers, and so each function's own figures stay exact. No path to a sleep is minor.
func (c *Call) thin() {
	frames, work := 0, 0.0
	c.Walk(func(c *Call) {
		frames++
		if c.Function != instruction.Guest {
			work += c.Instructions
		}
	})
	if frames <= manyFrames {
		return
	}
	var minor []*Call
	var prune func(*Call) float64
	prune = func(caller *Call) float64 {
		total := caller.Instructions
		if caller.Function == instruction.Sleep {
			total += thinShare * work
		}
		caller.Callees = slices.DeleteFunc(caller.Callees, func(callee *Call) bool {
			below := prune(callee)
			total += below
			small := below < thinShare*work && caller != c
			if small {
				minor = append(minor, callee)
			}
			return small
		})
		return total
	}
	prune(c)
	for _, m := range minor {
		into := c.Named(minorCalls[m.part], "vmlinux").Named(m.Function, m.Object)
		into.Add(m, 1)
		into.Lines = append(into.Lines, m.Lines...)
	}
}

// Finish completes a profile that has its Costly, from the tree of one operation.
// Hardware is left unset for a window that was traced.
func Finish(p *result.Profile, root *Call, set *instruction.Set, traced bool) {
	v := view{set: set, exact: !traced, window: p.Window}
	v.divide(root)
	if !traced {
		w := v.work(root, p.Costly)
		maps.DeleteFunc(w.Costly, func(_ string, n float64) bool { return n == 0 })
		p.Hardware = &w
	}
	root.thin()
	root.Store(p)
}
