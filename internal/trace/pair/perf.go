package pair

import "github.com/kvmbench/kvmbench/internal/arch"

// interval is a span that perf would time for one kind of row.
type interval struct {
	start        uint64
	code         code
	begun, keyed bool
}

// likePerf applies the rules of "perf kvm stat" to one event. perf has no rule
// for hypercalls other than POWER's; those run from the call to the entry.
func (e *Engine) likePerf(v *vcpu, event *arch.Event) {
	if !v.entered {
		return
	}
	c := codeOf(event)
	begun := interval{event.Time, c, true, true}
	switch event.Kind {
	case arch.Exit:
		v.perf[exitSlot] = begun
		v.perf[mmioSlot] = interval{start: event.Time, begun: true}
	case arch.Refine:
		v.perf[exitSlot].code = c
	case arch.Detail:
		switch mmio := &v.perf[mmioSlot]; {
		case event.Flags&arch.Early != 0:
		case event.Set != arch.MMIORead:
			v.perf[slotOf(event.Set)] = begun
		case mmio.begun:
			if !mmio.keyed {
				mmio.code, mmio.keyed = c, true
			}
			e.endInterval(v, mmio, event.Time)
		}
	case arch.CallDone:
		e.endInterval(v, &v.perf[callSlot], event.Time)
	case arch.Entry:
		for i := range v.perf {
			if span := &v.perf[i]; span.keyed && span.code.set != arch.PowerCall {
				e.endInterval(v, span, event.Time)
			}
		}
	}
}

func (e *Engine) endInterval(v *vcpu, span *interval, now uint64) {
	if span.begun && now >= span.start && e.counts(span.start) {
		e.row(v, span.code).add(now - span.start)
	}
	*span = interval{}
}
