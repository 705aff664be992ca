package settle

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
)

const (
	// earlyShare of the significance level is divided among the looks before the last.
	earlyShare = 0.25
	// The default budget is budgetFactor times the boots asked for, and at least leastBudget.
	budgetFactor, leastBudget = 4, 12
)

// BudgetUsage describes the budget as a flag.
const BudgetUsage = "add boots of an unsettled workload until it has `N` (default 4 times its boots, at least 12; 1 adds none)"

// CheckBudget refuses a budget that no workload could have. Zero is the default.
func CheckBudget(boots int) error {
	if boots < 0 || boots > likeness.MaxBoots {
		return fmt.Errorf("max-boots must be from 1 to %d", likeness.MaxBoots)
	}
	return nil
}

// plan is the boots after which a workload is judged, in rising order. It is fixed
// before the first look, and each look has a share of the significance level, so
// looking again adds no errors.
type plan []int

// newPlan looks at the boots there are, at those asked for, at the budget, and
// halfway to the budget as a ratio.
func newPlan(have, asked, budget int) plan {
	asked = max(have, asked)
	budget = max(asked, min(likeness.MaxBoots, cmp.Or(budget, max(budgetFactor*asked, leastBudget))))
	return slices.Compact(plan{have, asked, int(math.Round(math.Sqrt(float64(asked * budget)))), budget})
}

func (p plan) budget() int { return p[len(p)-1] }

// levels returns two parts of alpha for a look: what a workload must meet to get no
// more boots, and all that is unspent, which gives the verdict if no more come.
func (p plan) levels(look int, alpha float64) (early, unspent float64) {
	alpha = cmp.Or(alpha, tuning.FalseAlarms)
	early = alpha * earlyShare / float64(max(1, len(p)-1))
	return early, alpha - early*float64(look)
}
