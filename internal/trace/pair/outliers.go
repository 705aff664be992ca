package pair

import (
	"cmp"
	"slices"

	"github.com/kvmbench/kvmbench/result"
)

const (
	// Kept is how many sites and slowest exits are kept in each listing.
	Kept         = 20
	maxSiteSlots = 1 << 17
)

type site struct {
	row            *row
	address, count uint64
	// kind is the slot of the exits' first detail.
	kind int
}

// siteTable counts exits by row and guest address, with open addressing. At its
// full size it forgets the rarer half.
type siteTable struct {
	slots  []site
	used   int
	pruned bool
	// backlog is not yet in the slots, which fall out of the processor's cache between two single exits.
	backlog []site
}

func (t *siteTable) add(s site) {
	if len(t.backlog) == 1<<14 {
		t.catchUp()
	}
	if s.address != 0 {
		t.backlog = append(t.backlog, s)
	}
}

// count adds an exit to a site that is kept outside the table for as long as the address stays the same.
func (t *siteTable) count(s *site, address uint64) {
	if s.address != address {
		t.moveOn(s, address)
	}
	s.count++
}

func (t *siteTable) moveOn(s *site, address uint64) {
	t.add(*s)
	s.address, s.count = address, 0
}

func (t *siteTable) catchUp() {
	for i := range t.backlog {
		// While the table is small it is kept emptier, so that the first slot tried is the right one.
		if t.used*2 >= len(t.slots) || t.used*8 >= len(t.slots) && len(t.slots) < maxSiteSlots/8 {
			t.makeRoom()
		}
		s := &t.backlog[i]
		t.slot(s.row, s.address, s.kind).count += s.count
	}
	t.backlog = t.backlog[:0]
}

func (t *siteTable) slot(r *row, address uint64, kind int) *site {
	mask := uint64(len(t.slots) - 1)
	for i := (address + r.number<<24) * 0x9e3779b97f4a7c15 >> 40; ; i++ {
		s := &t.slots[i&mask]
		if s.row == r && s.address == address && s.kind == kind {
			return s
		}
		if s.row == nil {
			s.row, s.address, s.kind = r, address, kind
			t.used++
			return s
		}
	}
}

func (t *siteTable) makeRoom() {
	size, kept := max(256, 2*len(t.slots)), t.list()
	if size > maxSiteSlots {
		// Dropping only some of a tie would drop them in the table's order, and crowd the rest together.
		slices.SortFunc(kept, func(a, b site) int { return cmp.Compare(b.count, a.count) })
		rarer := slices.IndexFunc(kept, func(s site) bool { return s.count == kept[len(kept)/2].count })
		size, kept, t.pruned = maxSiteSlots, kept[:rarer], true
	}
	t.rehash(size, kept)
}

// list takes the sites out of the table, which must then be rehashed.
func (t *siteTable) list() []site {
	return slices.DeleteFunc(t.slots, func(s site) bool { return s.row == nil || s.row.folded && s.row.heir == nil })
}

func (t *siteTable) rehash(size int, sites []site) {
	t.slots, t.used = make([]site, size), 0
	for _, s := range sites {
		t.slot(cmp.Or(s.row.heir, s.row), s.address, s.kind).count += s.count
	}
}

// pageMask has the bits of an address within a page.
const pageMask = 1<<12 - 1

// pageOf returns the last byte of an address's page, since a siteTable has no place for 0.
func pageOf(address uint64) uint64 { return address | pageMask }

// topSites returns the sites of each listing that exited most, without the bits of mask.
func (e *Engine) topSites(t *siteTable, mask uint64) []result.Site {
	t.catchUp()
	counts := map[result.Site]uint64{}
	for _, s := range t.slots {
		if s.row != nil && (s.row.owner == &e.rest || e.keeps(s.row.owner)) {
			counts[result.Site{VM: int(s.row.owner.process), Address: s.address &^ mask, Reason: s.row.Reason, Event: slotEvents[s.kind]}] += s.count
		}
	}
	var sites []result.Site
	for s, count := range counts {
		s.Count = count
		sites = append(sites, s)
	}
	slices.SortFunc(sites, func(a, b result.Site) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.VM, b.VM), cmp.Compare(a.Address, b.Address), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Event, b.Event))
	})
	return FirstSites(sites, Kept)
}

// noteOutliers counts the site and page of v's open exit, whose row is r, and keeps it if it is slow.
func (e *Engine) noteOutliers(v *vcpu, r *row, now uint64) {
	kind := v.kind()
	e.sites.add(site{r, v.address, 1, kind})
	e.pages.add(site{r, v.page, 1, kind})
	if now-v.start > v.slowBar[kind] && !r.Idle {
		v.keepSlow(e.describe(v, r, now), kind)
	}
}

// describe returns v's open exit, whose row is r.
func (e *Engine) describe(v *vcpu, r *row, now uint64) result.Exit {
	exit := result.Exit{At: v.start, Duration: now - v.start, Reason: r.Reason, Address: v.address,
		VM: int(v.process), VCPU: e.number(v), Thread: int(v.thread),
		VMMTime: v.inVMM(now), Preempted: v.preempted, Blocked: v.blocked, PreemptedBy: v.mainTaker()}
	if kind := v.kind(); kind != exitSlot {
		exit.Event, exit.Detail = slotEvents[kind], e.name(v.details[kind])
	}
	return exit
}

// slowestOf returns v's slowest exits, under what is now known of its process and number.
func (e *Engine) slowestOf(v *vcpu) []result.Exit {
	exits := slices.Concat(v.slowest[:]...)
	for i := range exits {
		exits[i].VM, exits[i].VCPU = int(v.process), e.number(v)
	}
	return exits
}

func slowestFirst(a, b result.Exit) int {
	return cmp.Or(cmp.Compare(b.Duration, a.Duration), cmp.Compare(a.At, b.At), cmp.Compare(a.Thread, b.Thread))
}

func (v *vcpu) keepSlow(exit result.Exit, kind int) {
	at, _ := slices.BinarySearchFunc(v.slowest[kind], exit, slowestFirst)
	kept := v.slowest[kind]
	kept = slices.Insert(kept[:max(at, min(len(kept), Kept-1))], at, exit)
	if len(kept) >= Kept {
		kept, v.slowBar[kind] = kept[:Kept], kept[Kept-1].Duration
	}
	v.slowest[kind] = kept
}

// listing is the exits of one VM that have one kind of detail, or none.
type listing struct {
	vm    int
	event string
}

// FirstExits keeps the first n exits of each VM and kind of detail.
func FirstExits(exits []result.Exit, n int) []result.Exit {
	seen := map[listing]int{}
	return slices.DeleteFunc(exits, func(exit result.Exit) bool {
		seen[listing{exit.VM, exit.Event}]++
		return seen[listing{exit.VM, exit.Event}] > n
	})
}

// FirstSites keeps the first n sites of each VM and kind of detail. What those
// addresses have of other kinds stays too, so that their sums are whole.
func FirstSites(sites []result.Site, n int) []result.Site {
	place := func(s result.Site) result.Site { return result.Site{VM: s.VM, Address: s.Address, Reason: s.Reason} }
	seen, kept := map[listing]int{}, map[result.Site]bool{}
	for _, s := range sites {
		seen[listing{s.VM, s.Event}]++
		if seen[listing{s.VM, s.Event}] <= n {
			kept[place(s)] = true
		}
	}
	return slices.Clone(slices.DeleteFunc(sites, func(s result.Site) bool { return !kept[place(s)] }))
}
