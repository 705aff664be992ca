package text

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/arch/alias"
	"github.com/kvmbench/kvmbench/result"
)

// A fit says how much of an event's text could be read.
type fit uint8

const (
	unreadable fit = iota
	// partial text gives the event, but may go on in the next line.
	partial
	whole
)

// findEvent splits a line at the name of a KVM event, which may follow the name
// of its subsystem.
func findEvent(line []byte) (before, name, body []byte, ok bool) { return findEventOf(line, "kvm_") }

// findEventOf is findEvent for the events whose names begin with family.
func findEventOf(line []byte, family string) (before, name, body []byte, ok bool) {
	for from := 0; ; {
		i := bytes.Index(line[from:], []byte(family))
		if i < 0 {
			return before, name, body, ok
		}
		start, end := from+i, from+i
		for end < len(line) && isWord(line[end]) {
			end++
		}
		from = end
		if end == len(line) || line[end] != ':' || end+1 < len(line) && !isBlank(line[end+1]) {
			continue
		}
		before, name, body, ok = line[:start], line[start:end], trimLeft(line[end+1:]), true
		// A time stamp may touch the name.
		for len(before) > 0 && !isBlank(before[len(before)-1]) && !endsInStamp(before) {
			before = before[:len(before)-1]
		}
		// A name at the very start may be that of a trace-cmd instance.
		if len(before) > 0 {
			return before, name, body, ok
		}
	}
}

func endsInStamp(text []byte) bool {
	if !hasSuffix(text, ':') {
		return false
	}
	head, fraction := cutDigits(text[:len(text)-1])
	return len(fraction) >= 6 && hasSuffix(head, '.')
}

// parseBody fills in what the text after an event's name says. The shapes are
// those of that name.
func (r *reader) parseBody(shapes []shape, body []byte, event *arch.Event) fit {
	if rest, failed := bytes.CutPrefix(body, []byte("[FAILED TO PARSE]")); failed {
		return parseRaw(shapes[0].event, nil, rest, event)
	}
	if word, _ := firstWord(body); bytes.IndexByte(word, '=') > 0 {
		return parseRaw(shapes[0].event, shapes[0].hex, body, event)
	}
	body = skipComplaints(body)
	for i := range shapes {
		if fit := r.parseShape(&shapes[i], body, event); fit != unreadable {
			return fit
		}
	}
	switch address, early := onlyPC(body); {
	case shapes[0].rule.Kind != arch.Exit:
		return unreadable
	case bytes.HasSuffix(body, []byte("FAILED TO PARSE")):
		r.engine.Warn("the tool that printed the trace failed to parse exits, so their reasons are unknown; give kvmbench the recording itself")
	case early:
		r.engine.Warn("the exits have no reason, which early Arm kernels did not trace, so their times include the guest's sleep")
		event.Address = address
	default:
		return unreadable
	}
	event.Kind = arch.Exit
	event.Set, event.Code = r.engine.Named(result.UnknownReason)
	return whole
}

// skipComplaints removes what libtraceevent's kvm plugin puts in front of the
// kernel's text for a layout that it does not know.
func skipComplaints(body []byte) []byte {
	if rest, ok := after(body[:min(len(body), 64)], "<CANT FIND FIELD"); ok {
		return body[min(len(body), 64)-len(rest)+bytes.IndexByte(rest, '>')+1:]
	}
	return body
}

func (r *reader) parseShape(s *shape, body []byte, event *arch.Event) fit {
	var code, aux uint64
	set, ok := s.rule.Set, true
	if s.code != nil {
		code, ok = s.code(body)
	} else if s.symbol != nil {
		var name []byte
		name, ok = s.symbol(body)
		if ok {
			symbol := r.symbol(name, &s.rule)
			set, code = symbol.set, symbol.code
		}
	}
	if !ok {
		return unreadable
	}
	fit := whole
	if s.aux != nil {
		aux, ok = s.aux(body)
		if !ok && (s.rule.Kind != arch.Exit || set == arch.ArmException) {
			return unreadable
		} else if !ok {
			fit = partial
		}
	}
	if s.address != nil {
		event.Address, ok = s.address(body)
		if !ok {
			event.Address, fit = 0, partial
		}
	}
	if s.vcpu != nil {
		if vcpu, ok := s.vcpu(body); ok && vcpu <= maxID {
			event.VCPU = int32(vcpu)
		} else if len(body) <= len("vcpu") {
			fit = partial
		}
	}
	event.Kind, event.Set, event.Code = s.rule.Kind, set, code
	event.Flags |= s.rule.Flags
	if s.rule.Adjust != nil {
		s.rule.Adjust(event, aux)
	}
	return fit
}

// parseRaw reads the FIELD=VALUE pairs that "trace-cmd report -R" prints.
func parseRaw(name string, hex []string, body []byte, event *arch.Event) fit {
	value := func(field string) (uint64, bool) {
		for rest, ok := body, field != ""; ok; {
			rest, ok = after(rest, field)
			if len(rest) > 0 && rest[0] == '=' {
				if digits, negative := bytes.CutPrefix(rest, []byte("=-")); negative && field == "errno" {
					n, ok := number(digits, 10)
					return -n, ok
				}
				if slices.Contains(hex, field) {
					return number(rest[1:], 16)
				}
				return number(rest[1:], 10)
			}
		}
		return 0, false
	}
	rule, _ := arch.Find(name, func(field string) bool { _, ok := value(field); return ok })
	if rule == nil {
		return unreadable
	}
	aux, hasAux := value(rule.Aux)
	vcpu, hasVCPU := value(rule.VCPU)
	if hasVCPU && vcpu <= maxID {
		event.VCPU = int32(vcpu)
	}
	event.Kind, event.Set, event.Flags = rule.Kind, rule.Set, rule.Flags
	event.Code, _ = value(rule.Code)
	event.Address, _ = value(rule.Address)
	if rule.Adjust != nil {
		rule.Adjust(event, aux)
	}
	if rule.Aux != "" && !hasAux {
		return partial
	}
	return whole
}

// symbol is what a printed name stands for.
type symbol struct {
	set  arch.Set
	code uint64
}

const maxSymbols = 1 << 12

// symbol resolves the name of an exit reason or hypercall.
func (r *reader) symbol(name []byte, rule *arch.Tracepoint) symbol {
	if code, ok := number(name, 10); ok {
		return symbol{set: rule.Set, code: code}
	}
	found, ok := r.symbols[string(name)]
	if !ok {
		found = r.resolve(strings.Join(strings.Fields(string(name)), " "))
		if len(r.symbols) < maxSymbols {
			r.symbols[string(name)] = found
		}
	}
	if found.set == arch.NamedExit && rule.Kind == arch.Detail {
		found.set = arch.NamedCall
	}
	return found
}

var pluginUnknown = regexp.MustCompile(`^UNKNOWN \((\d+)\)$`)

func (r *reader) resolve(name string) symbol {
	if match := pluginUnknown.FindStringSubmatch(name); match != nil {
		code, _ := strconv.ParseUint(match[1], 10, 64)
		return symbol{set: arch.Unnamed, code: code}
	}
	set, code := r.engine.Named(alias.Current(name))
	return symbol{set, code}
}
