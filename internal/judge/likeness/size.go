package likeness

import (
	"fmt"

	"github.com/kvmbench/kvmbench/result"
)

// Limits on each side of a comparison. It keeps every row's figures in every boot,
// whether the boot has the row or not, so a small file could ask for a lot.
const (
	// MaxBoots is the most boots of one workload.
	MaxBoots     = 10000
	maxWorkloads = 1000
	maxRows      = 100_000
	maxRowBoots  = 2_000_000
)

// Fits returns an error for a result that no comparison would take.
func Fits(r *result.Result) error {
	if excess := Excess(r, r); excess != "" {
		return fmt.Errorf("the result would hold %s, which is too large to compare; give fewer files", excess)
	}
	return nil
}

// Excess names the limit that keeps two results from being compared, or is "".
func Excess(base, next *result.Result) string {
	tooMany := func(what string, limit int) string { return fmt.Sprintf("more than %d %s", limit, what) }
	if max(len(base.Workloads), len(next.Workloads)) > maxWorkloads {
		return tooMany("workloads", maxWorkloads)
	}
	for _, sides := range [][2]*result.Result{{base, next}, {next, base}} {
		rows, rowBoots := 0, 0
		for _, w := range sides[0].Workloads {
			keys, boots := map[result.Key]bool{}, len(w.Boots)
			for _, boot := range w.Boots {
				for i := range boot.Rows {
					keys[boot.Rows[i].Key] = true
				}
			}
			if other := sides[1].Workload(w.Name); other != nil {
				boots = max(boots, len(other.Boots))
			}
			rows, rowBoots = rows+len(keys), rowBoots+len(keys)*boots
			switch {
			case boots > MaxBoots:
				return tooMany("boots of a workload", MaxBoots)
			case rows > maxRows:
				return tooMany("distinct rows", maxRows)
			case rowBoots > maxRowBoots:
				return tooMany("rows times boots", maxRowBoots)
			}
		}
	}
	return ""
}
