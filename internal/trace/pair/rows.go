package pair

import (
	"fmt"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/result"
)

// Past these limits, new reasons share the row "other".
const (
	maxRowsOfKind = 1 << 12 // for one vCPU
	maxRows       = 1 << 17
	maxNames      = 1 << 12
	maxNameLength = 80
	other         = "other"
)

// wait says whether an exit is idle.
type wait uint8

const (
	unsure wait = iota // its name decides
	idle
	busy
	// No event has these two, which mark the rows named "other".
	otherBusy
	otherIdle
)

// code identifies a row within a vCPU.
type code struct {
	value uint64
	set   arch.Set
	wait  wait
	// nested marks a nested guest's exit.
	nested bool
}

// codeOf returns the code of an event's row.
func codeOf(event *arch.Event) code {
	if event.Flags&arch.Idle != 0 {
		return code{value: event.Code, set: event.Set, wait: idle}
	}
	return code{value: event.Code, set: event.Set}
}

// An exit has one slot for each kind of detail.
const (
	callSlot = iota
	mmioSlot
	portSlot
	msrSlot
	slots
	// exitSlot stands for the exit itself where kinds of row are indexed.
	exitSlot = slots
)

// slotEvents are the kinds of row that the slots make.
var slotEvents = [slots + 1]string{callSlot: result.HCall, mmioSlot: result.MMIO, portSlot: result.IOPort, msrSlot: result.MSR}

func slotOf(set arch.Set) int {
	switch set {
	case arch.MMIORead, arch.MMIOWrite:
		return mmioSlot
	case arch.PortIn, arch.PortOut:
		return portSlot
	case arch.MSRRead, arch.MSRWrite:
		return msrSlot
	}
	return callSlot
}

type row struct {
	code code
	result.Row
	// untimed counts the exits that are not in Time.
	untimed uint64
	owner   *vcpu
	// number seeds the hash of the row's sites.
	number uint64
	// folded says that the row's counts have gone to heir, or were dropped if that is nil.
	folded bool
	heir   *row
}

func (r *row) merge(other *row) {
	r.Time.Merge(&other.Time)
	r.Open += other.Open
	r.OpenTime += other.OpenTime
	r.VMMExits += other.VMMExits
	r.VMMTime += other.VMMTime
	r.Stalls += other.Stalls
	r.untimed += other.untimed
	r.Preempted += other.Preempted
	r.Blocked += other.Blocked
	r.Slept += other.Slept
	r.GuestTime += other.GuestTime
	r.addPortions(other.Returns, other.PreemptedBy)
	r.growSteps(len(other.OverTime))
	for i, count := range other.OverTime {
		r.OverTime[i] += count
	}
}

func (r *row) add(took uint64) {
	r.Time.Add(took)
	if took > Stall && !r.Idle {
		r.Stalls++
	}
}

// row returns v's row for c.
func (e *Engine) row(v *vcpu, c code) *row {
	cached := &v.cache[(c.value+uint64(c.set)<<20)*0x9e3779b97f4a7c15>>58]
	if *cached == nil || (*cached).code != c {
		*cached = v.rows[c]
	}
	if *cached == nil {
		*cached = e.newRow(v, c)
	}
	return *cached
}

// exitRow returns the row of v's last exit, which an idle hypercall makes idle.
func (e *Engine) exitRow(v *vcpu) *row {
	if v.carried&(1<<callSlot) != 0 && e.row(v, v.details[callSlot]).Idle {
		v.reason.wait = idle
	}
	return e.row(v, v.reason)
}

// budget returns the count of rows that c's adds to. Exits have their own, which
// a flood of addresses cannot use up.
func (e *Engine) budget(c code) *int {
	if c.set.Event() == result.VMExit {
		return &e.rows[0]
	}
	return &e.rows[1]
}

func (e *Engine) newRow(v *vcpu, c code) *row {
	slot, rows := slotOf(c.set), e.budget(c)
	if c.set.Event() == result.VMExit {
		slot = exitSlot
	}
	var name string
	full := v.distinct[slot] >= maxRowsOfKind || *rows >= maxRows && v != &e.rest || c.wait >= otherBusy
	if !full || slot == exitSlot {
		name = e.name(c)
	}
	waits := c.wait == idle || c.wait == otherIdle || c.wait == unsure && arch.IsIdle(name)
	if full {
		c, name = code{set: c.set, wait: otherBusy, nested: c.nested}, other
		if waits {
			c.wait = otherIdle
		}
		if r := v.rows[c]; r != nil {
			return r
		}
		e.Warn(fmt.Sprintf("there are too many different %s reasons (the limits are %d for one vCPU and %d in all), so the later ones share the row %q", c.set.Event(), maxRowsOfKind, maxRows, other))
	}
	if e.Arch == nil && slot == exitSlot {
		e.Arch = arch.ByName(c.set.Arch())
	}
	*rows++
	r := &row{code: c, owner: v, number: uint64(*rows)}
	r.Key, r.Idle = result.Key{Event: c.set.Event(), Reason: name}, waits
	if c.nested {
		r.Event = result.Nested
	}
	if v.rows == nil {
		v.rows = map[code]*row{}
	}
	v.rows[c] = r
	v.distinct[slot]++
	return r
}

// names holds the reasons that a trace gives only as text.
type names struct {
	codes   map[string]code
	spelled []string
}

// Named returns the Set and Code for a reason that is known only by the kernel's name.
func (e *Engine) Named(name string) (arch.Set, uint64) {
	name = name[:min(len(name), maxNameLength)]
	c, ok := e.codes[name]
	if !ok {
		c = e.learn(name)
	}
	return c.set, c.value
}

func (e *Engine) learn(name string) code {
	if e.codes == nil {
		e.codes, e.spelled = map[string]code{}, []string{other}
	}
	c := code{set: arch.NamedExit}
	if set, value, ok := arch.Lookup(name); ok {
		c = code{value: value, set: set}
	} else if len(e.spelled) >= maxNames || name == "" {
		return c
	} else {
		c.value = uint64(len(e.spelled))
		e.spelled = append(e.spelled, name)
	}
	e.codes[name] = c
	return c
}

func (e *Engine) name(c code) string {
	if (c.set == arch.NamedExit || c.set == arch.NamedCall) && c.value < uint64(len(e.spelled)) {
		return e.spelled[c.value]
	}
	return c.set.Name(c.value)
}
