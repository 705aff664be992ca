package result

import (
	"slices"
)

// UnknownReason is the reason of exits whose source counts them without saying
// why they happened.
const UnknownReason = "unknown"

// Partial says that a boot has only some of the rows of one kind, as when a table
// was trimmed before it was pasted. The other rows are unknown, not zero.
type Partial struct {
	Event string `json:"event"`
	// Total counts the exits of this kind, with those that are in no row. It is 0
	// when that is not known.
	Total uint64 `json:"total,omitempty"`
	// Estimated says that Total was worked out from rounded percentages.
	Estimated bool `json:"estimated,omitempty"`
}

// Omits reports whether the boot has no row for key and yet may have had such
// exits: rows of that kind were cut, the source shows none of that kind, or it
// does not name its reasons.
func (b *Boot) Omits(key Key) bool {
	var hasKind, summary, unnamed bool
	for i := range b.Rows {
		row := &b.Rows[i]
		if row.Key == key {
			return false
		}
		hasKind = hasKind || row.Event == key.Event
		summary = summary || row.Lacks != ""
		unnamed = unnamed || row.Key == Key{key.Event, UnknownReason}
	}
	return key.Event == Counter || unnamed || key.Reason == UnknownReason || summary && !hasKind ||
		slices.ContainsFunc(b.Partial, func(p Partial) bool { return p.Event == key.Event })
}
