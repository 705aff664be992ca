package table

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/result"
)

func (t *table) samples() (sum uint64) {
	for i := range t.entries {
		sum += uint64(t.entries[i].cells[0])
	}
	return sum
}

// totals returns the least and the most exits in all of which an entry's count can
// be its share. perf's interactive screen rounds shares down to whole numbers.
func (t *table) totals(e *entry) (least, most float64) {
	share, ok := t.figures(e)["share"]
	if !ok {
		return 0, math.Inf(1)
	}
	step := e.step
	if !strings.HasPrefix(e.shape, "n%%") && math.Abs(share-math.Round(share)) < 1e-9 {
		step = 1
	}
	return 100 * e.cells[0] / (share + step), 100 * e.cells[0] / max(0, share-step/2)
}

// admits reports whether an entry's share is of the same total as the table's first.
func (t *table) admits(e *entry) bool {
	least, most := t.totals(e)
	firstLeast, firstMost := t.totals(&t.entries[0])
	return least <= firstMost && firstLeast <= most
}

// extent returns how many exits the whole table held, and says why if rows are missing.
func (t *table) extent() (all result.Partial, missing string) {
	samples := t.samples()
	all = result.Partial{Event: t.event, Total: samples}
	var least, shares float64
	for i := range t.entries {
		bound, _ := t.totals(&t.entries[i])
		least, shares = max(least, bound), shares+t.figures(&t.entries[i])["share"]
	}
	switch {
	case t.total > samples:
		all.Total = t.total
		return all, fmt.Sprintf("its rows hold %s exits, but its total says %s", plain.Count(samples), plain.Count(t.total))
	case t.total > 0:
		return all, ""
	case least > float64(samples)+0.5:
		missing = fmt.Sprintf("its rows' shares add up to %.4g%%", shares)
	case t.listed > uint64(len(t.entries)):
		missing = fmt.Sprintf("it shows %d of its %d rows", len(t.entries), t.listed)
	case t.cut:
		missing = "it has no total, and lines were left out"
	default:
		return all, ""
	}
	all.Total = 0
	if shares > 0 {
		all.Total, all.Estimated = max(samples, uint64(math.Round(min(100*float64(samples)/shares, 1<<48)))), true
	}
	return all, missing
}

// partial lists the kinds of row of which some were cut, and warns of each table.
func partial(tables []*table, warn func(string)) []result.Partial {
	var kinds []result.Partial
	cut := map[string]bool{}
	for _, t := range tables {
		if t.event == result.Counter {
			continue
		}
		all, missing := t.extent()
		if missing != "" {
			cut[t.event] = true
			warn(fmt.Sprintf("rows are missing from %s: %s; those rows are unknown, not zero", t, missing))
		} else if t.total > 0 && t.total < all.Total && t.tool == perfTool {
			warn(fmt.Sprintf("the rows of %s hold %s exits, but its total says only %s; check that they are of one table", t, plain.Count(all.Total), plain.Count(t.total)))
		}
		i := slices.IndexFunc(kinds, func(p result.Partial) bool { return p.Event == t.event })
		switch {
		case i < 0:
			kinds = append(kinds, all)
		case kinds[i].Total == 0 || all.Total == 0:
			kinds[i] = result.Partial{Event: t.event}
		default:
			kinds[i].Total += all.Total
			kinds[i].Estimated = kinds[i].Estimated || all.Estimated
		}
	}
	return slices.DeleteFunc(kinds, func(p result.Partial) bool { return !cut[p.Event] })
}
