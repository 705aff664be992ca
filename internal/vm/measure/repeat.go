package measure

import (
	"fmt"
	"slices"

	"github.com/kvmbench/kvmbench/result"
)

// mostRepeats is how often a disturbed boot is tried again.
const mostRepeats = 3

// repeatDisturbed has run boot again, as often for each spec as it is told, what other
// work has disturbed. It gives up once a whole round has had no quiet boot.
func (c *collector) repeatDisturbed(run func(boots []int) error) error {
	c.repeating = true
	boots, left := c.disturbed()
	for round, before := 0, left+1; round < mostRepeats && 0 < left && left < before; round++ {
		if err := run(boots); err != nil {
			return err
		}
		before = left
		boots, left = c.disturbed()
	}
	if left > 0 {
		c.stage.Progress.Note(fmt.Sprintf("This machine stayed too busy: %d of %d boots waited for a CPU, also when repeated, and cannot settle a comparison. "+
			"Stop the other work, or use the lab's instruction clock, which load does not disturb.", left, sum(c.wanted)))
	}
	return nil
}

// disturbed counts the disturbed boots of each spec, and of all.
func (c *collector) disturbed() (boots []int, all int) {
	boots = make([]int, len(c.stage.Specs))
	for i, spec := range c.stage.Specs {
		w := c.result.Workload(spec.Name)
		for _, b := range w.Boots {
			if b.Disturbed && w.Error == "" {
				boots[i]++
				all++
			}
		}
	}
	return boots, all
}

// replaceDisturbed puts a repeat in the place of a disturbed boot, if it is quiet.
func replaceDisturbed(w *result.Workload, repeat result.Boot) {
	if i := slices.IndexFunc(w.Boots, func(b result.Boot) bool { return b.Disturbed }); i >= 0 && !repeat.Disturbed {
		w.Boots[i] = repeat
	}
}

// repeatUnsteady has run boot more often each workload whose only boot may not stand for
// others. Its steady boots are then kept, or all of them if none is.
func (c *collector) repeatUnsteady(run func(boots []int) error) error {
	boots := make([]int, len(c.stage.Specs))
	for i, spec := range c.stage.Specs {
		if c.stage.Options.Boots == 0 && c.wanted[spec.Name] == 1 && len(c.unsteady[spec.Name]) > 0 {
			boots[i], c.wanted[spec.Name] = countedBoots-1, countedBoots
			c.stage.Progress.Note("The operations of " + spec.Name + " did not repeat, so it is booted again.")
		}
	}
	if slices.Max(boots) == 0 {
		return nil
	}
	err := run(boots)
	for i, spec := range c.stage.Specs {
		w := c.result.Workload(spec.Name)
		steady := slices.DeleteFunc(slices.Clone(w.Boots), func(b result.Boot) bool { return slices.Contains(c.unsteady[w.Name], b.Profile) })
		if boots[i] > 0 && len(steady) > 0 {
			w.Boots, c.wanted[w.Name] = steady, len(steady)
		}
	}
	return err
}
