package profile

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/result"
)

// Line is the change in one source line's instructions.
type Line struct {
	// Function is the one that the line was written in, and At is its file and line.
	Function, At string
	// In is the function that holds its code. If it was inlined there, InAt is the
	// line of In that called it.
	In     *Function
	InAt   string
	Change float64

	// places tells apart the copies of a line that was inlined more than once.
	places string
}

// Lines returns the source lines that changed, the largest rise first. It covers the
// functions that have debug information on each side where they run.
//
// Lines are grouped by the function that they were written in, so a function whose
// code is the same does not show, wherever it was inlined. Within a group, an edit
// moves the lines below it. So lines with the same count cancel, first those with
// the same number and then any.
func (e *Explanation) Lines() (changed []Line) {
	lacking := map[*Function]bool{}
	for _, root := range e.Roots {
		root.Walk(func(c *Call) { lacking[c.Of] = lacking[c.Of] || c.Instructions > 0 && len(c.Lines) == 0 })
	}
	groups := map[string][2][]Line{}
	for side, root := range e.Roots {
		root.Walk(func(c *Call) {
			for _, l := range c.Lines {
				if line := e.Sides[side].line(c, l); !lacking[c.Of] {
					group := groups[line.Function]
					group[side] = addLine(group[side], line)
					groups[line.Function] = group
				}
			}
		})
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		changed = append(changed, difference(groups[name][0], groups[name][1])...)
	}
	slices.SortStableFunc(changed, func(a, b Line) int { return cmp.Compare(b.Change, a.Change) })
	return changed
}

func (s Side) line(c *Call, l result.Line) Line {
	var all []string
	for _, p := range l.Places {
		// Two builds may be in different folders, and a long path says little.
		file := s.Files[p.File]
		all = append(all, fmt.Sprintf("%s:%d", path.Join(path.Base(path.Dir(file)), path.Base(file)), p.Line))
	}
	last := len(all) - 1
	line := Line{Function: l.Places[last].Function, At: all[last], In: c.Of, Change: l.Instructions, places: strings.Join(all, " ")}
	if last > 0 {
		line.InAt = all[0]
	}
	return line
}

func addLine(lines []Line, l Line) []Line {
	i := slices.IndexFunc(lines, func(other Line) bool { return other.places == l.places && other.In == l.In })
	if i < 0 {
		return append(lines, l)
	}
	lines[i].Change += l.Change
	return lines
}

func difference(base, next []Line) []Line {
	same := func(a, b float64) bool { return math.Abs(a-b) < 0.01 }
	sum := func(lines []Line) (total float64) {
		for _, l := range lines {
			total += l.Change
		}
		return total
	}
	if same(sum(base), sum(next)) {
		return nil
	}
	for _, anywhere := range []bool{false, true} {
		next = slices.DeleteFunc(next, func(l Line) bool {
			i := slices.IndexFunc(base, func(b Line) bool { return same(b.Change, l.Change) && (anywhere || b.places == l.places) })
			if i >= 0 {
				base = slices.Delete(base, i, i+1)
			}
			return i >= 0
		})
	}
	for _, l := range base {
		l.Change = -l.Change
		next = addLine(next, l)
	}
	return next
}
