package measure

import (
	"cmp"
	"slices"

	"github.com/kvmbench/kvmbench/internal/vm/profiler"
	"github.com/kvmbench/kvmbench/result"
)

// takeProfile returns the profile of the boot that has just ended, if there is one.
// The lab cannot have gone on to the next, since it waits for each event to be taken.
func (c *collector) takeProfile(from *profiler.Profiler) profiler.Taken {
	p, lack := from.Take()
	if lack != nil && !c.unprofiled {
		c.unprofiled = true
		c.stage.Progress.Note("The result will have no profile, so it names no functions and counts no costly instructions: " + lack.Error() + ".")
	}
	return p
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

// withOneTree returns boots in which only the one with the median round trip, or
// else window, keeps its profile's frames. All of them would make a result large.
func withOneTree(boots []result.Boot) []result.Boot {
	profiled := slices.DeleteFunc(slices.Clone(boots), func(b result.Boot) bool { return b.Profile == nil })
	slices.SortStableFunc(profiled, func(a, b result.Boot) int {
		return cmp.Or(cmp.Compare(a.RoundTrip, b.RoundTrip), cmp.Compare(a.HostCPU, b.HostCPU))
	})
	boots = slices.Clone(boots)
	for i, b := range boots {
		if b.Profile != nil && b.Profile != profiled[len(profiled)/2].Profile {
			counts := *b.Profile
			counts.Frames, counts.Lines, counts.Files = nil, nil, nil
			boots[i].Profile = &counts
		}
	}
	return boots
}
