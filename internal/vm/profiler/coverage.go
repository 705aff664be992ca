package profiler

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/kvmbench/kvmbench/internal/vm/profiler/symbols"
)

// Coverage collects which of KVM's functions run in the labs of one run. Those labs
// are followed from their first guest's start to their end, and give no profiles.
type Coverage struct {
	mu        sync.Mutex
	functions map[[2]string]*Covered
	lack      error
}

// Covered is one of KVM's functions.
type Covered struct {
	Name, Object string
	// Handler is true if KVM hands some kind of exit to it.
	Handler, Ran bool
}

// Functions returns all of KVM's functions in the order of their names.
func (c *Coverage) Functions() (all []Covered, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.functions {
		all = append(all, *f)
	}
	slices.SortFunc(all, func(a, b Covered) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Object, b.Object)) })
	if c.lack == nil && !slices.ContainsFunc(all, func(f Covered) bool { return f.Ran }) {
		return nil, errors.New("the emulator's plug-in saw none of KVM's functions run")
	}
	return all, c.lack
}

// list takes KVM's functions from the first host that is known. The others are copies of it.
func (c *Coverage) list(h *host) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.functions != nil || h.kernel == nil {
		return
	}
	c.functions = map[[2]string]*Covered{}
	for _, f := range h.kernel.KVM() {
		c.functions[[2]string{f.Name, f.Object.Name}] = &Covered{Name: f.Name, Object: f.Object.Name, Handler: h.set.Handlers.MatchString(f.Name)}
	}
}

func (c *Coverage) ran(f *symbols.Function) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if covered := c.functions[[2]string{f.Name, f.Object.Name}]; covered != nil {
		covered.Ran = true
	}
}

func (c *Coverage) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lack = cmp.Or(c.lack, err)
}
