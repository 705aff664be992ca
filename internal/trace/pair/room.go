package pair

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kvmbench/kvmbench/result"
)

const (
	// maxVCPUs is about how many vCPUs an engine follows at a time.
	maxVCPUs = 1 << 14
	// checkEvery is how much the tables of threads and vCPUs grow between two checks for room.
	checkEvery = 512
)

// makeRoom bounds the tables while new vCPUs keep coming. Quiet vCPUs give their
// counts to e.rest, and are forgotten if there are too many vCPUs.
func (e *Engine) makeRoom() {
	crowded := max(len(e.all), len(e.byThread)) > maxVCPUs
	if crowded || max(e.rows[0], e.rows[1]) > maxRows*3/4 {
		e.closeRoutes()
		e.sites.catchUp()
		e.pages.catchUp()
		for i, v := range e.quietest() {
			forget := crowded && len(e.all)-i > maxVCPUs*7/8
			if forget {
				e.abandon(v)
				v.gone = true
			}
			if forget || max(e.rows[0], e.rows[1]) > maxRows*5/8 {
				e.fold(v)
			}
		}
		if len(e.byThread) > maxVCPUs {
			maps.DeleteFunc(e.byThread, func(thread int32, v *vcpu) bool { return v.thread != thread })
		}
		e.sites.rehash(len(e.sites.slots), e.sites.list())
		e.pages.rehash(len(e.pages.slots), e.pages.list())
		e.unlink()
		e.all = slices.DeleteFunc(e.all, func(v *vcpu) bool { return v.gone && v.rows == nil && v.losses == result.Losses{} })
	}
	e.checkAt = len(e.all) + len(e.byThread) + checkEvery
}

// quietest returns all but the most recent quarter of the vCPUs, first those that
// lose least by being forgotten.
func (e *Engine) quietest() []*vcpu {
	quiet := slices.Clone(e.all)
	slices.SortStableFunc(quiet, func(a, b *vcpu) int { return cmp.Compare(a.last, b.last) })
	var ranks [5][]*vcpu
	for i, v := range quiet {
		e.number(v) // This keeps its thread's name from being dropped.
		var rank int
		switch {
		case v.gone:
		case i >= len(quiet)*3/4:
			continue
		case v.state != outside:
			rank = 1
		case !e.sleeps(v):
			rank = 2
		case v.handed != 0:
			rank = 3 // A vCPU that is killed in its sleep also leaves for the VMM.
		default:
			rank = 4
		}
		ranks[rank] = append(ranks[rank], v)
	}
	return slices.Concat(ranks[:]...)
}

// fold moves v's counts to e.rest, or drops them if the filters leave v out.
func (e *Engine) fold(v *vcpu) {
	keep := e.keeps(v)
	for c, r := range v.rows {
		*e.budget(c)--
		r.folded = true
		if keep {
			r.heir = e.row(&e.rest, c)
			r.heir.merge(r)
		}
	}
	if keep {
		e.rest.losses.Add(v.losses)
		for _, exit := range e.slowestOf(v) {
			e.rest.keepSlow(exit, slices.Index(slotEvents[:], exit.Event))
		}
	}
	v.gathered = gathered{}
}

// unlink keeps events from reaching the vCPUs that are gone.
func (e *Engine) unlink() {
	maps.DeleteFunc(e.byThread, func(_ int32, v *vcpu) bool { return v.gone })
	maps.DeleteFunc(e.byID, func(_ [2]int32, v *vcpu) bool { return v.gone })
	clear(e.recent[:])
	e.checkAt = min(e.checkAt, len(e.all)+len(e.byThread)+checkEvery)
}
