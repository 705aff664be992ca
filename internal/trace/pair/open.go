package pair

import (
	"cmp"
	"fmt"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/result"
)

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
