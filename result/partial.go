package result

import (
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch/alias"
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

// rename gives the reasons in a stored result the names that they have today.
func (r *Result) rename() {
	for _, w := range r.Workloads {
		for i := range w.Causes {
			if w.Causes[i].Event == VMExit {
				w.Causes[i].Reason = alias.Current(w.Causes[i].Reason)
			}
		}
		for _, b := range w.Boots {
			for i := range b.Rows {
				if row := &b.Rows[i]; row.Event == VMExit {
					row.Reason = alias.Current(row.Reason)
					row.Idle = row.Idle || row.Reason == alias.PowerSleep && r.Origin.Capture == "table"
					// The first release took the guest's times in these tables for the exits'.
					if r.Origin.Capture == "table" && alias.PerfTimesGuest(r.Origin.Arch) && row.Lacks == "quantiles" && !row.Bucketed {
						row.GuestTime, row.Time, row.Lacks = row.Time.Sum, Distribution{Count: row.Time.Count}, "time"
					}
				}
			}
			for i := range b.Sites {
				b.Sites[i].Reason = alias.Current(b.Sites[i].Reason)
			}
			for i := range b.Slowest {
				b.Slowest[i].Reason = alias.Current(b.Slowest[i].Reason)
			}
		}
	}
}
