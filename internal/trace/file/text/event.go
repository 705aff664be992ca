package text

import (
	"bytes"

	"github.com/kvmbench/kvmbench/internal/arch"
)

// held is an event whose text may go on in the next line.
type held struct {
	shapes []shape
	body   []byte
	line   int
	// blank has only what the prefix says, and best what the text so far says.
	blank, best item
	fit         fit
}

// prefix reads an event's prefix, which may have been wrapped.
func (r *reader) prefix(text []byte) prefix {
	p := parsePrefix(text)
	if p.thread == 0 && len(r.other) > 0 {
		r.other = append(append(r.other, ' '), text...)
		joined := parsePrefix(r.other)
		// A bare number at the end of a line is not taken for a thread.
		if joined.clock > max(p.clock, garbled) || p.clock >= microseconds && bytes.IndexByte(r.other[len(joined.name):], '[') >= 0 && bytes.IndexByte(text, '[') < 0 {
			return joined
		}
	}
	return p
}

func (r *reader) readEvent(shapes []shape, before, body []byte, depth int) {
	p := r.prefix(before)
	blank := item{
		Event: arch.Event{Time: p.time, Process: p.pid, Thread: p.thread, VCPU: -1},
		line:  int32(r.line), depth: int32(depth), clock: p.clock, unnamed: len(p.name) == 0 && p.pid == 0, afterProse: r.prose,
	}
	if p.thread == 0 {
		blank.Process, blank.VCPU = 0, vcpuIn(before)
	}
	r.item, r.prose = blank, false
	fit := r.parse(shapes, body)
	if r.item.VCPU < 0 && p.thread != 0 && shapes[0].rule.Kind <= arch.Exit {
		r.noteName(&p)
	}
	if fit == whole {
		r.emit(&r.item)
		return
	}
	r.held = held{shapes, append(r.held.body[:0], body...), r.line, blank, r.item, fit}
}

// parse reads an event's text into r.item and r.implied.
func (r *reader) parse(shapes []shape, body []byte) fit {
	fit := r.parseBody(shapes, body, &r.item.Event)
	r.implied.kind = 0
	switch {
	case fit != whole:
	case r.item.Kind == arch.Exit, r.item.Kind == arch.Nested && !r.exits:
		var complete bool
		r.implied, complete = r.imply(&r.item.Event, body)
		if !complete && r.item.Kind == arch.Exit {
			return partial
		}
	case r.item.Kind == arch.Entry && !r.exits:
		r.item.Address = entryAddress(body)
	}
	return fit
}

// noteName gives the engine a thread's name, once it has a vCPU's number in it.
func (r *reader) noteName(p *prefix) {
	if len(r.named) >= maxThreads {
		clear(r.named)
	}
	if !r.named[p.thread] {
		name := string(p.threadName())
		r.engine.NameThread(int(p.thread), name)
		r.named[p.thread] = arch.VCPUOf(name) >= 0
	}
}

// extend tries a line as the rest of the held event, and reports whether that
// made the event whole.
func (r *reader) extend(text []byte) bool {
	h := &r.held
	if h.shapes == nil || len(text) == 0 || len(h.body)+len(text) > maxWrapped || stampedEvent.Match(text) {
		r.release()
		return false
	}
	h.body = append(append(h.body, ' '), text...)
	r.item = h.blank
	if r.parse(h.shapes, trimLeft(h.body)) != whole {
		return false
	}
	h.shapes = nil
	r.emit(&r.item)
	return true
}

// release passes on the held event, as far as it could be read. Text with no time
// stamp and no known name is prose that mentions an event.
func (r *reader) release() {
	h := &r.held
	switch {
	case h.shapes == nil:
		return
	case h.best.clock == noClock && (h.fit == unreadable || h.best.Set == arch.NamedExit):
	case h.fit == partial:
		r.emit(&h.best)
	default:
		r.damaged++
		if r.damaged == 1 {
			r.firstDamaged = h.line
		}
		if h.shapes[0].rule.Kind <= arch.Exit {
			r.feeder.gap(false, 0)
		}
	}
	h.shapes = nil
}

func (r *reader) emit(it *item) {
	r.exits = r.exits || it.Kind == arch.Exit
	r.feeder.ports = r.feeder.ports || it.isPort()
	r.feeder.add(it)
	if r.implied.kind != 0 {
		it.Kind, it.Set, it.Code, it.Flags, it.implied = r.implied.kind, r.implied.set, r.implied.code, arch.Early, true
		r.implied.kind = 0
		r.feeder.add(it)
	}
}

// implication is an event that follows from an exit's fields, or has no kind.
type implication struct {
	kind arch.Kind
	set  arch.Set
	code uint64
}

// imply reads the port, the exception or the faulting address in an exit's text. It returns
// false if the exit has one and the text ends before it.
func (r *reader) imply(exit *arch.Event, body []byte) (implication, bool) {
	switch set, code := exit.Set, exit.Code; {
	case !r.feeder.ports && (set == arch.VMX && code == arch.VMXIO || set == arch.SVM && code == arch.SVMIO):
		// Both vendors put the port in bits 31 to 16. A read sets bit 3 on Intel and bit 0 on AMD.
		info, _, ok := x86Info(body)
		port, read := implication{arch.Detail, arch.PortOut, info >> 16 & 0xffff}, uint64(1)
		if set == arch.VMX {
			read = 1 << 3
		}
		if info&read != 0 {
			port.set = arch.PortIn
		}
		return port.when(ok && info != 0), ok
	case set == arch.SVM && (code == arch.SVMPageFault || code == arch.SVMNestedFault):
		errorCode, address, ok := x86Info(body)
		return implication{kind: arch.Fault, code: address}.when(ok && errorCode|address != 0), ok
	case set == arch.VMX && code == arch.VMXExceptionNMI:
		// Before the field intr_info was added, the second of the two held it.
		const validPageFault = 1<<31 | 14
		address, info, ok := x86Info(body)
		if word, named := interruptInfo(body); named {
			info = word
		} else if bytes.Contains(body, []byte("info1 0x")) {
			return implication{}, false
		}
		if !r.in.Engine.LikePerf() {
			exit.NameException(info)
		}
		return implication{kind: arch.Fault, code: address}.when(ok && info&(1<<31|0xff) == validPageFault), ok
	case set == arch.RISCVCause && arch.IsRISCVFault(code):
		quarter, ok := riscvFault(body)
		return implication{kind: arch.Fault, code: quarter << 2}.when(quarter != 0), ok
	}
	return implication{}, true
}

func (i implication) when(holds bool) implication {
	if !holds {
		return implication{}
	}
	return i
}

var riscvFault = labelled("HTVAL:", 16)

func interruptInfo(body []byte) (uint64, bool) {
	rest, ok := after(body, "intr_info")
	if !ok {
		rest, _ = after(body, "ext_int:")
	}
	if raw, ok := bytes.CutPrefix(rest, []byte("=")); ok {
		return number(raw, 10)
	}
	return number(rest, 16)
}

// x86Info reads "info A B", "info1 A info2 B" or "info1=A info2=B".
func x86Info(body []byte) (first, second uint64, ok bool) {
	value := func(text []byte) (uint64, bool) {
		if len(text) > 0 && text[0] == '=' {
			text = text[1:]
		}
		return number(text, 16)
	}
	one, named := after(body, "info1")
	two, _ := after(one, "info2")
	if !named {
		one, _ = after(body, "info")
		_, two = firstWord(one)
	}
	first, hasFirst := value(one)
	second, hasSecond := value(trimLeft(two))
	return first, second, hasFirst && hasSecond
}
