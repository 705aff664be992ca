package text

import (
	"bytes"

	"github.com/kvmbench/kvmbench/internal/arch"
)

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
