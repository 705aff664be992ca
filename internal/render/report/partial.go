package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/result"
)

// leftOut returns how many exits of a kind are in rows that a paste left out, or
// NaN if that is not known. cut says whether any rows were, and exact that the
// number is no estimate.
func (s *Section) leftOut(event string) (exits float64, cut, exact bool) {
	exact = true
	for _, boot := range s.Workload.Boots {
		i := slices.IndexFunc(boot.Partial, func(p result.Partial) bool { return p.Event == event })
		if i < 0 {
			continue
		}
		partial := boot.Partial[i]
		cut, exact = true, exact && !partial.Estimated && partial.Total > 0
		exits += known(float64(partial.Total), partial.Total > 0)
		for _, row := range boot.Rows {
			if row.Event == event {
				exits -= float64(row.Time.Count)
			}
		}
	}
	return math.Max(0, exits), cut, exact
}

// spin says where the guest spins, if nearly all of its exits are at one address.
func (s *Section) spin() string {
	const leastExits, leastShare = 3, 0.9
	sites, exits := s.sites(1), s.Totals().Exits
	// A run's guest repeats its operation on purpose.
	if !s.Workload.IsRecording() || len(sites) == 0 || sites[0].Count < leastExits || float64(sites[0].Count) < leastShare*float64(exits) ||
		slices.ContainsFunc(s.Lines, func(l Line) bool { return l.Idle && l.Reason == sites[0].Reason }) {
		return ""
	}
	site := sites[0]
	text := fmt.Sprintf("The guest spins at %#x: %s of its %s exits are there, with the reason %s", site.Address, plain.Count(site.Count), plain.Count(exits), site.Reason)
	if pages := s.pages(1); len(pages) > 0 && float64(pages[0].Count) >= leastShare*float64(site.Count) {
		text += fmt.Sprintf(", and fault on the page at %#x", pages[0].Address)
	}
	return text + "."
}
