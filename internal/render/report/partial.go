package report

import (
	"math"
	"slices"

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
