package pair

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/result"
)

const maxWarnings = 32

// Warn adds a caveat to the boot, once. It is safe to call beside Add.
func (e *Engine) Warn(text string) {
	e.beside.Lock()
	defer e.beside.Unlock()
	if len(e.warnings) < maxWarnings && !slices.Contains(e.warnings, text) {
		e.warnings = append(e.warnings, text)
	}
}

// Take returns what has been gathered and starts afresh. Open exits stay open.
func (e *Engine) Take() result.Boot {
	e.closeRoutes()
	steps := e.takeSteps()
	boot := result.Boot{Steps: steps, Scheduled: e.scheduled, Window: e.length(), Rows: e.appendRows([]result.Row{}, &e.rest), Losses: e.rest.losses,
		Slowest: slices.Concat(e.rest.slowest[:]...), Sites: e.topSites(&e.sites, 0), Pages: e.topSites(&e.pages, pageMask), Tick: e.Tick}
	boot.Losses.Lost = e.lost
	if e.lost == 0 {
		boot.Losses.Gaps = e.gaps
	}
	for _, v := range e.all {
		if e.keeps(v) {
			boot.Losses.Add(v.losses)
			boot.Rows = e.appendRows(boot.Rows, v)
			boot.Slowest = append(boot.Slowest, e.slowestOf(v)...)
		}
		v.gathered = gathered{}
	}
	e.all = slices.DeleteFunc(e.all, func(v *vcpu) bool { return v.gone })
	slices.SortStableFunc(boot.Rows, func(a, b result.Row) int {
		return cmp.Or(cmp.Compare(a.VM, b.VM), cmp.Compare(a.VCPU, b.VCPU), cmp.Compare(b.Event, a.Event),
			cmp.Compare(b.Time.Count, a.Time.Count), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Time.Sum, b.Time.Sum))
	})
	slices.SortFunc(boot.Slowest, slowestFirst)
	boot.Slowest = FirstExits(boot.Slowest, Kept)
	boot.Warnings = append(e.warnings, e.caveats()...)
	e.tally, e.sites, e.pages, e.rows, e.rest.gathered, e.checkAt = tally{}, siteTable{}, siteTable{}, [2]int{}, gathered{}, 0
	return boot
}

func (e *Engine) appendRows(rows []result.Row, v *vcpu) []result.Row {
	number := e.number(v)
	for c, r := range v.rows {
		r.VM, r.VCPU = int(v.process), number
		if r.Reason != other {
			r.Label = cmp.Or(c.set.Label(e.Arch, c.value), c.set.IdleLabel(c.value, r.Idle))
		}
		if r.Time.Count > 0 || r.Open > 0 {
			rows = append(rows, r.Row)
		}
		if r.untimed > 0 {
			rows = append(rows, result.Row{Key: r.Key, Label: r.Label, VM: r.VM, VCPU: r.VCPU, Idle: r.Idle,
				Time: result.Distribution{Count: r.untimed}, Lacks: "time"})
		}
	}
	return rows
}

// caveats returns the warnings that follow from the counts.
func (e *Engine) caveats() (warnings []string) {
	warn := func(applies bool, text string) {
		if applies {
			warnings = append(warnings, text)
		}
	}
	warn(e.zeros > e.pairs/100, "the trace's clock is too coarse: over 1% of the exits measured exactly 0")
	warn(e.gaps > 0 && e.lost == 0, "events were lost, and the trace does not say how many")
	warn(e.gaps > 0 && e.options.Perf, "--perf pairs exits with entries across lost events, as perf does, so some times are too long")
	warn(e.sites.pruned || e.pages.pruned, "the guest exited at too many addresses to keep them all, so the count at each address may be too low")
	warn(e.rest.rows != nil, "there were too many vCPU threads to list each one; the exits of those that had ended or gone quiet are in the totals, but under no VM or vCPU")
	return warnings
}

// Finish is Take for the end of the trace, which is its last event.
func (e *Engine) Finish() result.Boot { return e.FinishAt(0) }

// FinishAt is Finish for a trace that is known to have gone on until the given time.
// An exit that is still open lasts until then, unless its VM was stopped.
func (e *Engine) FinishAt(end uint64) result.Boot {
	lastOf := e.lastOfVMs()
	for _, v := range e.all {
		if v.replaced || e.ended[v.thread] || arch.StopsVCPU(v.returned) {
			e.stop(v, lastOf)
		} else {
			e.leaveOpen(v, max(end, e.last))
		}
	}
	return e.Take()
}

// End tells the engine of threads that have ended, once it has had all their
// events. Their counts stay, and a later thread with the same id starts afresh.
func (e *Engine) End(threads map[int32]bool) {
	lastOf := e.lastOfVMs()
	for _, v := range e.all {
		if threads[v.thread] {
			e.stop(v, lastOf)
			v.gone = true
		}
	}
	e.unlink()
}

// WillEnd says that a thread ends before the trace does. It is safe to call beside Add.
func (e *Engine) WillEnd(thread int32) {
	e.beside.Lock()
	defer e.beside.Unlock()
	if len(e.ended) >= maxNamed || e.ended == nil {
		e.ended = map[int32]bool{}
	}
	e.ended[thread] = true
}

// lastOfVMs returns the time of each known process's last event.
func (e *Engine) lastOfVMs() map[int32]uint64 {
	lastOf := map[int32]uint64{}
	for _, v := range e.all {
		lastOf[v.process] = max(lastOf[v.process], v.last)
	}
	delete(lastOf, 0)
	return lastOf
}

// stop ends the last exit of a vCPU that was stopped on purpose. The guest has lost
// time in it only for as long as its other vCPUs ran on.
func (e *Engine) stop(v *vcpu, lastOf map[int32]uint64) {
	if last := lastOf[v.process]; last > v.last {
		e.leaveOpen(v, last)
	}
	e.abandon(v)
}

// leaveOpen adds v's open exit, if it has one, to its rows, with its time up to
// the given end or that of the window.
func (e *Engine) leaveOpen(v *vcpu, end uint64) {
	if v.state == outside && v.counted && !e.options.Perf {
		if e.closed && !e.open {
			end = min(end, e.closedAt)
		}
		end = min(end, cmp.Or(e.end, end))
		e.addOpen(v, end-min(end, v.start))
	}
	e.abandon(v)
}

func (e *Engine) addOpen(v *vcpu, took uint64) {
	r := e.exitRow(v)
	r.Open, r.OpenTime = r.Open+1, r.OpenTime+took
	for detail := range v.carries(r) {
		d := e.row(v, detail)
		d.Open, d.OpenTime = d.Open+1, d.OpenTime+took
	}
}

// abandon counts v's open exit, if it has one, as unfinished.
func (e *Engine) abandon(v *vcpu) {
	e.forgetAbsence(v)
	if v.state != outside || !v.counted {
		return
	}
	v.state = unknown
	if e.closed && e.sleeps(v) { // It sleeps through the end mark, and has lost nothing.
		return
	}
	v.losses.Unfinished++
	if name := e.name(v.reason); arch.IsFatal(name) && e.keeps(v) {
		e.Warn(fmt.Sprintf("thread %d never re-entered the guest after a %s exit at %#x", v.thread, name, v.address))
	}
}

// sleeps reports whether v's open exit is idle.
func (e *Engine) sleeps(v *vcpu) bool { return v.reason.wait == idle || arch.IsIdle(e.name(v.reason)) }
