package pair

import "github.com/kvmbench/kvmbench/internal/arch"

// count handles an event that cannot be paired.
func (e *Engine) count(v *vcpu, event *arch.Event) {
	c := codeOf(event)
	switch {
	case event.Kind == arch.Exit:
		e.exits++
		v.lastCounted, v.page, v.announced = e.row(v, c), 0, code{}
		v.lastCounted.untimed++
		if e.options.Outliers {
			e.sites.add(site{v.lastCounted, event.Address, 1, exitSlot})
		}
	case v.lastCounted != nil && (event.Kind == arch.Nested || event.Kind == arch.Refine && (event.Thread != 0 || event.Set.Behind())):
		c.nested = v.lastCounted.code.nested
		if event.Kind == arch.Nested {
			c = v.lastCounted.code
			c.nested = true
		}
		v.lastCounted.untimed--
		v.lastCounted = e.row(v, c)
		v.lastCounted.untimed++
	case event.Kind == arch.Fault && v.lastCounted != nil && v.page == 0 && e.options.Outliers:
		v.page = pageOf(event.Code)
		e.pages.add(site{v.lastCounted, v.page, 1, exitSlot})
	case event.Kind != arch.Detail:
	case event.Flags&arch.Early != 0:
		e.row(v, c).untimed++
		v.announced = c
	case c == v.announced:
		v.announced = code{}
	default:
		e.row(v, c).untimed++
	}
}
