package pair

import (
	"cmp"
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/result"
)

const (
	// maxPortions is how many reasons for a return, and how many tasks, one row or exit tells apart.
	maxPortions = 32
	otherTasks  = "other tasks"
	idleCPU     = "idle CPU"
)

// circumstances is what became of an open exit's time. Most exits have none.
type circumstances struct {
	// handed is when the kernel handed the exit to the VMM, or 0. offBefore is the
	// time off the CPU until then.
	handed, offBefore  uint64
	preempted, blocked uint64
	// polled is the part of a halt's waits that was spent on the CPU, or all of them if
	// the scheduler is not traced. offAtWake is the time off the CPU until the last one ended.
	polled, offAtWake uint64
	// returned is the reason of the latest return, which began after ran of the exit's time on the CPU.
	returned string
	ran      uint64
	returns  []result.Portion
	takers   []result.Portion
	// absences are kept only for Options.OnExit.
	absences []Absence
}

func (c *circumstances) clearContext() {
	*c = circumstances{returns: c.returns[:0], takers: c.takers[:0], absences: c.absences[:0]}
}

func (c *circumstances) off() uint64 { return c.preempted + c.blocked }

// inVMM returns the time on the CPU since the hand-over.
func (c *circumstances) inVMM(now uint64) uint64 {
	if c.handed == 0 {
		return 0
	}
	return now - c.handed - (c.off() - c.offBefore)
}

// leaveKernel notes a return to the VMM. One exit may make several.
func (e *Engine) leaveKernel(v *vcpu, event *arch.Event) {
	v.eventful = true
	if v.handed == 0 {
		v.handed, v.offBefore = event.Time, v.off()
	}
	if event.Flags&arch.Reasoned == 0 {
		return
	}
	v.endReturn(event.Time)
	v.returned = arch.ReturnName(event.Code)
}

func (v *vcpu) endReturn(now uint64) {
	ran := now - v.start - v.off()
	if v.returned != "" {
		v.returns = addPortion(v.returns, result.Portion{Name: v.returned, Count: 1, Time: ran - v.ran}, other)
	}
	v.returned, v.ran = "", ran
}

// addContext adds what became of v's exit to one of its rows.
func (r *row) addContext(v *vcpu, now uint64) {
	if v.handed != 0 {
		r.VMMExits++
		r.VMMTime += v.inVMM(now)
	}
	r.Preempted += v.preempted
	r.Blocked += v.blocked
	r.addPortions(v.returns, v.takers)
	if r.Idle {
		r.Slept += min(v.polled+v.blocked, now-v.start-v.preempted-v.inVMM(now))
	}
}

// addReturns adds exits that each went to the VMM once. The reason may be empty.
func (r *row) addReturns(count, time uint64, reason string) {
	r.VMMExits += count
	r.VMMTime += time
	if reason != "" {
		r.Returns = addPortion(r.Returns, result.Portion{Name: reason, Count: count, Time: time}, other)
	}
}

func (r *row) addPortions(returns, takers []result.Portion) {
	for _, p := range returns {
		r.Returns = addPortion(r.Returns, p, other)
	}
	for _, p := range takers {
		r.PreemptedBy = addPortion(r.PreemptedBy, p, otherTasks)
	}
}

// addPortion adds p to a list. In a full list, the least goes under the name rest.
func addPortion(list []result.Portion, p result.Portion, rest string) []result.Portion {
	for i := range list {
		if q := &list[i]; q.Thread == p.Thread && q.Name == p.Name {
			q.Count += p.Count
			q.Time += p.Time
			return list
		}
	}
	if len(list) < maxPortions || p.Name == rest {
		return append(list, p)
	}
	for i := range list {
		if list[i].Time < p.Time && list[i].Name != rest {
			list[i], p = p, list[i]
		}
	}
	p.Name, p.Thread = rest, 0
	return addPortion(list, p, rest)
}

func longerPortion(a, b result.Portion) int { return cmp.Compare(a.Time, b.Time) }

// mainTaker names the task that had the CPU longest during the open exit.
func (c *circumstances) mainTaker() string {
	if len(c.takers) == 0 {
		return ""
	}
	return slices.MaxFunc(c.takers, longerPortion).Name
}

// maxAbsences is how many of one exit's absences OnExit is given.
const maxAbsences = 1 << 10

// Absence is a time for which a vCPU's thread was off its CPU.
type Absence struct {
	At, Duration uint64
	// Taker names the task that had the CPU. It is empty if the thread was blocked.
	Taker string
}

// task is any thread of the host, by the kernel's own id.
type task struct {
	id   int32
	name arch.TaskName
}

func taskOf(event *arch.Event) task {
	return task{event.VCPU, arch.TaskName{event.Code, event.Address}}
}

// standing is where the thread of an open exit is.
type standing uint8

const (
	running   standing = iota
	blocked            // asleep
	woken              // runnable, and waiting for a CPU whose task is not known
	preempted          // runnable, and waiting for the CPU that holder has
)

// absent is a vCPU's state in the scheduler.
type absent struct {
	standing standing
	since    uint64
	// task is the thread's id in the scheduler's events, which know no pid namespace.
	task   int32
	holder task
}

// scheduler follows the vCPU threads that are off their CPUs. The events name no CPU,
// so a CPU is followed from one task to the next.
type scheduler struct {
	away map[int32]*vcpu
	// queued are those of them that are preempted.
	queued []*vcpu
	// left is the task of the last Leave, which the next Arrive replaces.
	left      task
	scheduled bool
}

// schedule takes an event that says where a thread is, and no part in pairing.
func (e *Engine) schedule(event *arch.Event) {
	if event.Flags&arch.Untimed != 0 || e.options.Perf {
		return
	}
	now := event.Time
	switch event.Kind {
	case arch.Slept:
		if v := e.openOn(event); v != nil {
			e.present(v, now)
			v.polled += event.Code - min(event.Code, v.off()-v.offAtWake)
			v.offAtWake, v.eventful = v.off(), true
		}
	case arch.Leave:
		e.left, e.scheduled = taskOf(event), true
		if v := e.openOn(event); v != nil {
			e.leave(v, event)
		}
	case arch.Wake:
		if v := e.away[event.VCPU]; v != nil && v.standing == blocked && now >= v.since {
			e.account(v, now)
			v.standing = woken
		}
	case arch.Arrive:
		e.arrive(taskOf(event), now)
	}
}

// openOn returns the vCPU whose open exit an event of its thread lies in, or nil.
func (e *Engine) openOn(event *arch.Event) *vcpu {
	v := e.byThread[event.Thread]
	if v == nil || v.state != outside || event.Time < v.last || event.Time-v.last > leap {
		return nil
	}
	return v
}

func (e *Engine) leave(v *vcpu, event *arch.Event) {
	e.present(v, event.Time)
	v.absent = absent{standing: blocked, since: event.Time, task: event.VCPU, holder: e.left}
	v.last, v.eventful, e.away[v.task] = event.Time, true, v
	if event.Flags&arch.Idle == 0 {
		v.standing, e.queued = preempted, append(e.queued, v)
	}
}

func (e *Engine) arrive(next task, now uint64) {
	if v := e.away[next.id]; v != nil && now >= v.since {
		if v.standing == woken || v.holder.id == e.left.id {
			v.holder = e.left
		}
		e.account(v, now)
		e.forgetAbsence(v)
	}
	for _, v := range e.queued {
		// Every CPU's idle task has the id 0, so the trail ends there.
		if v.holder.id == e.left.id && v.holder.id != 0 && now >= v.since {
			v.holder.name = e.left.name // It may have called exec.
			e.account(v, now)
			v.holder = next
		}
	}
}

// present ends v's absence, if it has one, at an event that shows its thread running.
func (e *Engine) present(v *vcpu, now uint64) {
	if v.standing == running {
		return
	}
	e.Warn(`the trace does not always show when a vCPU got its CPU back, so preempted and blocked times are too long; record the scheduler's events for the whole host, as "perf record -a" does`)
	e.account(v, now)
	e.forgetAbsence(v)
}

// account adds the time since v's standing or holder last changed.
func (e *Engine) account(v *vcpu, now uint64) {
	if now <= v.since || now-v.since > leap {
		return
	}
	span := Absence{At: v.since, Duration: now - v.since}
	v.since, v.last = now, now
	if v.standing == blocked {
		v.blocked += span.Duration
	} else {
		span.Taker = v.holder.spell(v.task)
		v.preempted += span.Duration
		v.takers = addPortion(v.takers, result.Portion{Name: span.Taker, Thread: v.holder.thread(v.task), Count: 1, Time: span.Duration}, otherTasks)
	}
	if e.options.OnExit != nil && len(v.absences) < maxAbsences {
		v.absences = append(v.absences, span)
	}
}

// spell names the holder of a CPU, who is not known while it is the thread that waits.
func (t task) spell(waiting int32) string {
	switch name := t.name.String(); {
	case t.id == 0:
		return idleCPU
	case t.id == waiting || name == "":
		return otherTasks
	default:
		return name
	}
}

func (t task) thread(waiting int32) int {
	if t.id == waiting || t.id < 0 {
		return 0
	}
	return int(t.id)
}

func (e *Engine) forgetAbsence(v *vcpu) {
	if v.standing == running {
		return
	}
	if v.standing == preempted {
		e.queued = slices.DeleteFunc(e.queued, func(other *vcpu) bool { return other == v })
	}
	v.standing = running
	delete(e.away, v.task)
}

// Span is one exit on a timeline.
type Span struct {
	result.Exit
	// Track numbers the vCPUs. The exits of one never overlap.
	Track int
	Idle  bool
	// Details are the rows that it has besides that of its reason.
	Details  []result.Key
	Absences []Absence
}

// span returns v's open exit, whose row is r.
func (e *Engine) span(v *vcpu, r *row, now uint64) Span {
	span := Span{Exit: e.describe(v, r, now), Track: v.track, Idle: r.Idle, Absences: v.absences}
	for detail := range v.carries(r) {
		span.Details = append(span.Details, result.Key{Event: detail.set.Event(), Reason: e.name(detail)})
	}
	return span
}
