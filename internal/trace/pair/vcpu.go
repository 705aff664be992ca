package pair

import (
	"cmp"
	"iter"
	"maps"
	"math/bits"
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/result"
)

// maxNamed is how many threads' names each of two generations holds.
const maxNamed = 1 << 16

type state uint8

const (
	unknown state = iota
	inside        // the guest is running
	outside       // an exit is open
)

// vcpu is the state and the rows of one vCPU.
type vcpu struct {
	// thread is the thread that last emitted an event for the vCPU.
	process, thread, id int32

	state   state
	entered bool
	// gone says that no event leads to the vCPU any more.
	gone bool
	// replaced says that another process has its thread's id now.
	replaced bool
	// last is the time of its last event, and resumed that of its last entry.
	last, resumed uint64
	track         int
	openExit
	absent
	perf [slots + 1]interval

	gathered
}

// gathered is what a vCPU has counted since the last Take.
type gathered struct {
	cache       [64]*row
	rows        map[code]*row
	distinct    [slots + 1]int
	lastCounted *row
	// announced is the last Early detail that was counted.
	announced code
	losses    result.Losses
	// slowest has the slowest exits by their first kind of detail, and slowBar what it takes to join them.
	slowest [slots + 1][]result.Exit
	slowBar [slots + 1]uint64
}

// openExit is an exit that has not yet re-entered.
type openExit struct {
	start, address uint64
	reason         code
	// details holds the first detail of each kind, and carried has a bit for each.
	details [slots]code
	carried uint8
	// counted says that it lies in the window, and opens that it is the start mark.
	counted, opens bool
	// page is the first that it faulted at, as pageOf gives it, or 0.
	page uint64
	// eventful says that context is not empty.
	eventful bool
	circumstances
}

// owns reports whether an event is v's, which may be nil, and tells nothing new about it.
func (v *vcpu) owns(event *arch.Event) bool {
	return v != nil && v.thread == event.Thread && (v.process == event.Process || event.Process == 0) && (v.id == event.VCPU || event.VCPU < 0)
}

// kind returns the slot of the exit's first detail, or exitSlot.
func (x *openExit) kind() int { return bits.TrailingZeros8(x.carried | 1<<exitSlot) }

// carries yields the codes of the exit's details, which are idle if its own row is.
func (x *openExit) carries(own *row) iter.Seq[code] {
	return func(yield func(code) bool) {
		for left := x.carried; left != 0; left &= left - 1 {
			detail := x.details[bits.TrailingZeros8(left)%slots]
			if own.Idle {
				detail.wait = idle
			}
			if !yield(detail) {
				return
			}
		}
	}
}

// vcpus finds the vCPU that an event belongs to.
type vcpus struct {
	// recent is a cache of byThread.
	recent   [256]*vcpu
	byThread map[int32]*vcpu
	// byID is keyed by process, or else by negated thread, and vCPU number.
	byID map[[2]int32]*vcpu
	all  []*vcpu
	// byName has the number in each thread's name, and byOldName what it held when last full.
	byName, byOldName map[int32]int
	// ended has the threads that WillEnd was told of.
	ended map[int32]bool
	// rest has the counts of the vCPUs that made room for others.
	rest vcpu
	// checkAt is the size of all and byThread together at which room is next checked.
	checkAt int
	// tracks counts the vCPUs that there have been.
	tracks         int
	knowsProcesses bool
}

// find returns the event's vCPU.
func (e *Engine) find(event *arch.Event) *vcpu {
	if len(e.all)+len(e.byThread) >= e.checkAt {
		e.makeRoom()
	}
	v, process, id := e.byThread[event.Thread], event.Process, event.VCPU
	if v != nil && process != 0 && v.process != 0 && v.process != process {
		v.replaced = true
		v = nil
	}
	switch {
	case v != nil:
		process = max(process, v.process)
	case e.options.Identify != nil && event.Thread != 0:
		knownProcess, knownID := e.options.Identify(int(event.Thread))
		if process == 0 {
			process = int32(knownProcess)
		}
		if id < 0 {
			id = int32(knownID)
		}
	}
	if v == nil || event.VCPU >= 0 && v.id != event.VCPU {
		v = e.numbered(v, event, process, id)
	}
	v.process, v.thread = process, event.Thread
	e.knowsProcesses = e.knowsProcesses || process != 0
	e.byThread[event.Thread], e.recent[uint8(event.Thread)] = v, v
	return v
}

// numbered returns the vCPU with the given number, for a thread that is new or
// that last ran the vCPU previous.
func (e *Engine) numbered(previous *vcpu, event *arch.Event, process, id int32) *vcpu {
	key := [2]int32{-event.Thread, id}
	if event.Flags&arch.Shared != 0 && process != 0 {
		key[0] = process
	}
	v := e.byID[key]
	switch {
	case v != nil && (v.process == process || v.process == 0):
		return v
	case previous != nil && previous.id < 0:
		v = previous
		delete(e.byID, [2]int32{-event.Thread, -1})
	default:
		e.tracks++
		v = &vcpu{track: e.tracks}
		e.all = append(e.all, v)
	}
	v.id, e.byID[key] = id, v
	return v
}

// keeps reports whether the filters keep v.
func (e *Engine) keeps(v *vcpu) bool {
	o := &e.options
	return (len(o.PIDs) == 0 || slices.Contains(o.PIDs, int(v.process)) || slices.Contains(o.PIDs, int(v.thread))) &&
		(len(o.VCPUs) == 0 || slices.Contains(o.VCPUs, e.number(v)))
}

// NameThread gives a thread the vCPU number in its name, for when its events carry
// none. It is safe to call beside Add.
func (e *Engine) NameThread(thread int, name string) {
	e.beside.Lock()
	defer e.beside.Unlock()
	if number := arch.VCPUOf(name); number >= 0 {
		e.keepName(int32(thread), number)
	}
}

// keepName drops the names that have been neither given nor used for two generations.
func (e *Engine) keepName(thread int32, number int) {
	if len(e.byName) >= maxNamed {
		e.byName, e.byOldName = map[int32]int{}, e.byName
	}
	e.byName[thread] = number
}

// number returns v's number, or -1.
func (e *Engine) number(v *vcpu) int {
	if v.id < 0 && v != &e.rest {
		e.beside.Lock()
		defer e.beside.Unlock()
		if number, ok := e.byName[v.thread]; ok {
			return number
		}
		if number, ok := e.byOldName[v.thread]; ok {
			e.keepName(v.thread, number)
			return number
		}
	}
	return int(v.id)
}

// KnowsProcesses reports whether any event has had a process id.
func (e *Engine) KnowsProcesses() bool { return e.knowsProcesses }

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
