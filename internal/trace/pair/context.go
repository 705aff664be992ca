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
