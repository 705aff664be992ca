package measure

import (
	"cmp"
	"slices"

	"github.com/kvmbench/kvmbench/internal/vm/profiler"
	"github.com/kvmbench/kvmbench/result"
)

// takeProfile returns the profile of the boot that has just ended, if there is one.
// The lab cannot have gone on to the next, since it waits for each event to be taken.
func (c *collector) takeProfile(from *profiler.Profiler) *result.Profile {
	p, lack := from.Take()
	if lack != nil && !c.unprofiled {
		c.unprofiled = true
		c.stage.Progress.Note("The result will have no profile, so it names no functions and counts no costly instructions: " + lack.Error() + ".")
	}
	return p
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
