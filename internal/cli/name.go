package cli

import (
	"github.com/kvmbench/kvmbench/baselines"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/result"
)

// defaultName names the baseline for a kind of host. The chip is part of the name
// only where the store has given the usual one to another chip.
func defaultName(store *baselines.Store, origin result.Origin) string {
	usual := baselines.DefaultName(origin)
	if taken, err := store.Load(usual); err != nil || !likeness.OtherChip(taken.Result.Origin, origin) {
		return usual
	}
	origin.CPU += " " + origin.Chip
	return baselines.DefaultName(origin)
}
