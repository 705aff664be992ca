package profiler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/vm/profiler/symbols"
	"github.com/kvmbench/kvmbench/result"
)

// node is a frame of the profile that will be stored.
type node struct {
	result.Frame
	callees map[string]*node
	lines   map[string]*line
}

type line struct {
	places       []symbols.Place
	instructions float64
}

// callee returns the node for a function that n calls. Code without a symbol is
// named after its caller, which unlike its address stays the same between builds.
func (n *node) callee(f *symbols.Function) *node {
	name := f.Name
	if name == symbols.Unnamed && strings.HasPrefix(n.Function, instruction.UnnamedPrefix) && n.Object == f.Object.Name {
		return n
	}
	if name == symbols.Unnamed && n.Function != "" && n.Function[0] != '[' {
		name = instruction.UnnamedPrefix + " from " + n.Function + "]"
	}
	return n.named(name, f.Object.Name)
}

func (n *node) named(name, object string) *node {
	key := name + " " + object
	if n.callees == nil {
		n.callees = map[string]*node{}
	}
	if n.callees[key] == nil {
		n.callees[key] = &node{Frame: result.Frame{Function: name, Object: object, Costly: map[string]float64{}}, lines: map[string]*line{}}
	}
	return n.callees[key]
}

func (n *node) addLine(places []symbols.Place, instructions float64) {
	if len(places) == 0 {
		return
	}
	key := fmt.Sprint(places)
	n.lines[key] = cmp.Or(n.lines[key], &line{places: places})
	n.lines[key].instructions += instructions
}

// walk visits the nodes below n in the order of their names, each before its callees.
func (n *node) walk(depth int, visit func(n *node, depth int)) {
	for _, key := range slices.Sorted(maps.Keys(n.callees)) {
		visit(n.callees[key], depth)
		n.callees[key].walk(depth+1, visit)
	}
}

func (n *node) total() (sum float64) {
	n.walk(0, func(n *node, _ int) { sum += n.Instructions })
	return sum
}

func (n *node) ran(function string) (found bool) {
	n.walk(0, func(n *node, _ int) { found = found || n.Function == function })
	return found
}

// A tree of more than manyFrames is thinned, to those that hold a share of the host's work.
const manyFrames, thinShare = 1000, 0.0005

// thin keeps a large tree small enough to store. A function on a minor path loses its
// callers, and so each function's own figures stay exact. No path to a sleep is minor.
func (n *node) thin() {
	frames, work := 0, 0.0
	n.walk(0, func(n *node, _ int) {
		frames++
		if n.Function != instruction.Guest {
			work += n.Instructions
		}
	})
	if frames <= manyFrames {
		return
	}
	var minor []*node
	var prune func(*node) float64
	prune = func(caller *node) float64 {
		total := caller.Instructions
		if caller.Function == instruction.Sleep {
			total += thinShare * work
		}
		for _, key := range slices.Sorted(maps.Keys(caller.callees)) {
			callee := caller.callees[key]
			below := prune(callee)
			total += below
			if below < thinShare*work && caller != n {
				minor = append(minor, callee)
				delete(caller.callees, key)
			}
		}
		return total
	}
	prune(n)
	for _, m := range minor {
		into := n.named(m.Function, m.Object)
		into.Instructions += m.Instructions
		into.Calls += m.Calls
		for class, count := range m.Costly {
			into.Costly[class] += count
		}
		for _, l := range m.lines {
			into.addLine(l.places, l.instructions)
		}
	}
}

func (n *node) flatten(p *result.Profile) {
	files := map[string]int{}
	n.walk(0, func(n *node, depth int) {
		for _, key := range slices.Sorted(maps.Keys(n.lines)) {
			l := result.Line{Frame: len(p.Frames), Instructions: n.lines[key].instructions}
			for _, place := range n.lines[key].places {
				if _, listed := files[place.File]; !listed {
					files[place.File], p.Files = len(p.Files), append(p.Files, place.File)
				}
				l.Places = append(l.Places, result.Place{Function: cmp.Or(place.Function, symbols.Unnamed), File: files[place.File], Line: place.Line})
			}
			l.Places[0].Function = n.Function
			p.Lines = append(p.Lines, l)
		}
		n.Depth = depth
		if len(n.Costly) == 0 {
			n.Costly = nil
		}
		p.Frames = append(p.Frames, n.Frame)
	})
}
