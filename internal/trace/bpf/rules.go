package bpf

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
	"github.com/kvmbench/kvmbench/result"
)

// rule is a tracepoint's meaning together with its format on this kernel.
type rule struct {
	*arch.Tracepoint
	format tracefmt.Format
}

// event returns what the tracepoint means with the given fields.
func (r *rule) event(code uint64, aux uint8) arch.Event {
	event := arch.Event{Kind: r.Kind, Set: r.Set, Flags: r.Flags, Code: code, VCPU: -1}
	if r.Adjust != nil {
		r.Adjust(&event, r.widen(aux))
	}
	return event
}

// widen restores an Aux of which the programs kept one byte. That of a return to
// the VMM is a small number, or else a negated error number.
func (r *rule) widen(aux uint8) uint64 {
	const small = 64
	if r.Kind == arch.Userspace && aux >= small {
		return uint64(aux) - 1<<8
	}
	return uint64(aux)
}

var detailKinds = [...]string{result.HCall, result.MMIO, result.IOPort, result.MSR}

// detailKind returns a detail's index in detailKinds.
func (r *rule) detailKind() int { return slices.Index(detailKinds[:], r.Set.Event()) }

// fields are the values of a tracepoint's Code and Aux.
type fields struct {
	code uint32
	aux  uint8
}

// find returns the fields that mean one of the codes that of gives for a set. A
// rule may take the set from either field, and the code from the other.
func (r *rule) find(of func(arch.Set) []uint64) (found []fields) {
	const choices = 4
	for choice := range uint8(choices) {
		for _, code := range slices.Sorted(slices.Values(of(r.event(0, choice).Set))) {
			if r.event(code, choice).Code == code && (r.Aux != "" || choice == 0) {
				found = append(found, fields{uint32(code), choice})
			}
		}
		for _, code := range of(r.event(uint64(choice), 0).Set) {
			if code != uint64(choice) && r.event(uint64(choice), uint8(code)).Code == code {
				found = append(found, fields{uint32(choice), uint8(code)})
			}
		}
	}
	return found
}

// only is find for one code of one set.
func (r *rule) only(set arch.Set, code uint64) []fields {
	return r.find(func(s arch.Set) []uint64 { return map[arch.Set][]uint64{set: {code}}[s] })
}

// idleWith reports whether the event is flagged idle when its Aux has the given value.
func (r *rule) idleWith(aux uint8) bool { return r.event(0, aux).Flags&arch.Idle != 0 }

// rules are the tracepoints of one architecture, by their part in an exit.
type rules struct {
	exit, entry, wait, nested, userspace *rule
	details, refiners                    []*rule
}

func findRules(formats []tracefmt.Format) (*rules, error) {
	all := &rules{}
	for _, format := range formats {
		tracepoint, _ := format.Tracepoint()
		if tracepoint == nil {
			continue
		}
		r := &rule{tracepoint, format}
		switch r.Kind {
		case arch.Exit:
			all.exit = r
		case arch.Entry:
			all.entry = r
		case arch.Wait:
			all.wait = r
		case arch.Userspace:
			all.userspace = r
		case arch.Detail:
			all.details = append(all.details, r)
		case arch.Nested:
			all.nested = r
		case arch.Refine:
			if r.Mask == 0 {
				return nil, fmt.Errorf("it cannot follow %s; it works on x86, arm64 and POWER", r.ID())
			}
			all.refiners = append(all.refiners, r)
		}
	}
	if all.exit == nil || all.entry == nil {
		return nil, errors.New("this kernel's exit and entry tracepoints have unknown fields")
	}
	return all, nil
}

// batch turns a cell back into events, which it appends to the given ones.
func (all *rules) batch(c *cell, events []arch.Event) pair.Batch {
	exit := all.exit.event(uint64(c.exitCode), c.exitAux)
	if c.flags&refined == exception {
		exit.Code = 0
		exit.NameException(uint64(c.exitCode))
	} else if number := c.flags & refined >> refinedShift; number > 0 {
		behind := all.refiners[number-1].event(uint64(c.exitCode), 0)
		exit.Set, exit.Code = behind.Set, behind.Code
	}
	exit.Process, exit.Thread, exit.Address = int32(c.who>>32), int32(c.who), c.address
	if all.exit.format.Fields[all.exit.VCPU].Size > 0 {
		exit.VCPU = int32(c.vcpu)
	}
	events = append(events, exit)
	if c.flags&nested != 0 {
		events = append(events, arch.Event{Kind: arch.Nested})
	}
	if c.waited != 0 {
		events = append(events, all.wait.event(0, c.waited-1))
	}
	if c.rule != 0 {
		events = append(events, all.details[c.rule-1].event(c.detail, c.detailAux))
	}
	if c.handed != 0 {
		events = append(events, all.userspace.event(uint64(c.handedCode), c.handedAux))
	}
	return pair.Batch{Events: events, Count: c.count, Sum: c.sum, Min: c.min, Max: c.max, VMMTime: c.vmm,
		DetailOnly: c.flags&detailOnly != 0, NoDetail: c.flags&noDetail != 0, NoAddress: c.flags&noAddress != 0}
}
