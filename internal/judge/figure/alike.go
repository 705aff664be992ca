package figure

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/arch/alias"
	"github.com/kvmbench/kvmbench/result"
)

// Plain returns the row that the exit tracepoint alone would give: of any guest, and
// without the reason behind it.
func Plain(key result.Key) result.Key {
	if key.IsExit() {
		return result.Key{Event: result.VMExit, Reason: alias.Unrefined(key.Reason)}
	}
	return key
}

// Alike returns copies of two workloads whose rows mean the same. What one side could
// not tell apart is joined on both, and stated rates take the place of totals. unnested
// says that only one side traced which exits were a nested guest's.
func Alike(base, next *result.Workload) (a, b *result.Workload, unnested bool) {
	a, b = withOwnRows(base), withOwnRows(next)
	// onlyOne reports whether one side tells exits apart that the other has undivided.
	onlyOne := func(tells, undivided func(result.Key) bool) bool {
		return has(a, tells) && !has(b, tells) && has(b, undivided) || has(b, tells) && !has(a, tells) && has(a, undivided)
	}
	var joined []string
	for _, coarse := range []string{alias.Exception, alias.VMGExit} {
		refined := func(key result.Key) bool { return key.Reason != coarse && Plain(key).Reason == coarse }
		if onlyOne(refined, func(key result.Key) bool { return key.Reason == coarse }) {
			joined = append(joined, coarse)
		}
	}
	unnested = onlyOne(func(key result.Key) bool { return key.Event == result.Nested }, func(key result.Key) bool { return arch.EntersNested(key.Reason) })
	if unnested {
		a.Causes, b.Causes = plainAll(a.Causes), plainAll(b.Causes)
	}
	boots := slices.Concat(pointers(a), pointers(b))
	rated := !slices.ContainsFunc(boots, func(boot *result.Boot) bool {
		return boot.Window == 0 && (len(boot.Rows) == 0 || boot.Rows[0].Rate == nil)
	})
	for _, boot := range boots {
		for i := range boot.Rows {
			row := &boot.Rows[i]
			if slices.Contains(joined, Plain(row.Key).Reason) {
				row.Reason = Plain(row.Key).Reason
			}
			if unnested && row.Event == result.Nested {
				row.Event = result.VMExit
			}
		}
		if rated && boot.Window == 0 {
			toOneSecond(boot)
		}
	}
	return a, b, unnested
}

func plainAll(keys []result.Key) (plain []result.Key) {
	for _, key := range keys {
		plain = append(plain, Plain(key))
	}
	return plain
}

func withOwnRows(w *result.Workload) *result.Workload {
	own := *w
	own.Boots = slices.Clone(w.Boots)
	for i := range own.Boots {
		own.Boots[i].Rows = slices.Clone(own.Boots[i].Rows)
	}
	return &own
}

func pointers(w *result.Workload) (boots []*result.Boot) {
	for i := range w.Boots {
		boots = append(boots, &w.Boots[i])
	}
	return boots
}

func has(w *result.Workload, is func(result.Key) bool) bool {
	return slices.ContainsFunc(pointers(w), func(b *result.Boot) bool {
		for i := range b.Rows {
			if is(b.Rows[i].Key) {
				return true
			}
		}
		return false
	})
}

// IsLevel reports whether a row is a present value, which no time divides.
func IsLevel(key result.Key) bool { return key.Event == result.Counter && arch.IsLevel(key.Reason) }

// toOneSecond makes a boot whose rows state their rates one second at those rates.
// A row that states none becomes unknown.
func toOneSecond(b *result.Boot) {
	partial := map[string]bool{}
	for _, p := range b.Partial {
		partial[p.Event] = true
	}
	b.Rows = slices.DeleteFunc(b.Rows, func(row result.Row) bool {
		unknown := row.Rate == nil && !IsLevel(row.Key)
		partial[row.Event] = partial[row.Event] || unknown
		return unknown
	})
	b.Window, b.Partial = uint64(time.Second), nil
	for _, event := range slices.Sorted(maps.Keys(partial)) {
		if partial[event] {
			b.Partial = append(b.Partial, result.Partial{Event: event})
		}
	}
	for i := range b.Rows {
		if row := &b.Rows[i]; !IsLevel(row.Key) {
			count := math.Round(min(*row.Rate, 1<<47))
			sum := float64(row.Time.Sum) * count / max(1, float64(row.Time.Count))
			row.Time, row.Rate = result.Distribution{Count: uint64(count), Sum: uint64(sum), Min: row.Time.Min, Max: row.Time.Max}, nil
		}
	}
}
