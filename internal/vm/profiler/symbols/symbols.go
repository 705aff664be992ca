// Package symbols names the code at an address of the lab's host: in its kernel, a
// module, a program or a library.
package symbols

import (
	"cmp"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync/atomic"
)

// Unnamed is the name of each function that has no symbol.
const Unnamed = "[unnamed]"

// Function is all the code of one name in one object, or one function with no name.
type Function struct {
	Name   string
	Object *Object
	// ID tells it from every other function.
	ID uint64
}

var lastID atomic.Uint64

// Object is a kernel, a module, a program or a library.
type Object struct {
	Name string

	spans     []span
	functions map[string]*Function
	has       map[string]bool
	// starts has where each function begins, with or without a name.
	starts []uint64
	// segments has a program's code, by its place in the file.
	segments []segment
	// source returns nil if there is no debug information.
	source func() *source
}

// span is a symbol, from start up to end.
type span struct {
	start, end uint64
	name       string
}

// Spot is an address within an object.
type Spot struct {
	*Function
	// Address is as the object's debug information has it.
	Address uint64
	// First is true at the first instruction of a symbol.
	First bool
}

// NewObject returns an object with no symbols.
func NewObject(name string) *Object {
	return &Object{Name: name, functions: map[string]*Function{}, has: map[string]bool{}, source: func() *source { return nil }}
}

// Function returns the one function of a name.
func (o *Object) Function(name string) *Function {
	if o.functions[name] == nil {
		o.functions[name] = &Function{name, o, lastID.Add(1)}
	}
	return o.functions[name]
}

// Has reports whether the object has a function with such a name.
func (o *Object) Has(name *regexp.Regexp) bool {
	found, known := o.has[name.String()]
	if !known {
		found = slices.ContainsFunc(o.spans, func(s span) bool { return name.MatchString(s.name) })
		o.has[name.String()] = found
	}
	return found
}

// suffix matches what compilers add to the name of a part or copy of a function.
// It comes and goes between builds.
var suffix = regexp.MustCompile(`(\.(isra|part|cold|constprop|lto_priv|llvm|localalias)(\.\d+)?)+$|@.*`)

// boundary matches the names of places in a kernel that are not functions.
var boundary = regexp.MustCompile(`^_+[se]?text$|_text_(start|end)$|^__(start|end|stop)_|_(begin|start|end|array)$`)

// setSpans keeps, of the names for one address, the one that a reader would know.
// A span with no end lasts until the next.
func (o *Object) setSpans(spans []span) {
	obscurity := func(s span) int {
		if boundary.MatchString(s.name) {
			return 100
		}
		return len(s.name) - len(strings.TrimLeft(s.name, "_"))
	}
	slices.SortFunc(spans, func(a, b span) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return cmp.Or(cmp.Compare(obscurity(a), obscurity(b)), cmp.Compare(a.name, b.name))
	})
	o.spans = slices.CompactFunc(spans, func(a, b span) bool { return a.start == b.start })
	for i := 1; i < len(o.spans); i++ {
		o.spans[i-1].end = cmp.Or(o.spans[i-1].end, o.spans[i].start)
	}
}

func (o *Object) at(address uint64) Spot {
	i := sort.Search(len(o.spans), func(i int) bool { return o.spans[i].start > address }) - 1
	if i < 0 || address >= o.spans[i].end {
		return o.unnamedAt(address)
	}
	name := o.spans[i].name
	if strings.ContainsAny(name, ".@") {
		name = suffix.ReplaceAllString(name, "")
	}
	return Spot{o.Function(name), address, address == o.spans[i].start}
}

func (o *Object) unnamedAt(address uint64) Spot {
	i, first := slices.BinarySearch(o.starts, address)
	if first {
		i++
	}
	key := Unnamed + strconv.Itoa(i)
	if o.functions[key] == nil {
		o.functions[key] = &Function{Unnamed, o, lastID.Add(1)}
	}
	return Spot{o.functions[key], address, first}
}

// Places returns the source line at an address, after the lines at which its
// function was inlined. It returns none without debug information.
func (o *Object) Places(address uint64) []Place {
	if s := o.source(); s != nil {
		return s.places(address)
	}
	return nil
}
