package text

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch"
)

// A layout says where the kernel's text for a tracepoint shows the fields that
// the architecture's rule needs.
type layout struct {
	arch, event              string
	code, aux, address, vcpu field
	// symbol finds the code where the kernel prints its name.
	symbol func(body []byte) ([]byte, bool)
	// hex lists the raw fields that are printed in hexadecimal with no "0x".
	hex []string
	// like names the event whose rule applies, where this one has none.
	like string
	// kind is that of an event that is read only from text, and so has no rule.
	kind arch.Kind
}

// A field finds one number in an event's text.
type field func(body []byte) (uint64, bool)

var (
	leadingVCPU   = leading("vcpu", 10)
	powerVCPU     = leading("VCPU", 10)
	s390VCPU      = leading("", 10)
	onlyPC        = leading("PC:", 16)
	inParentheses = behind("(", 10) // reason NAME (NUMBER)
	armWait       = oneOf("guest executed wfi", "guest executed wfe")
)

// layouts are tried in order among those of one event.
var layouts = []layout{
	{arch: "amd64", event: "kvm_exit", symbol: x86Reason, address: labelled("rip", 16), vcpu: leadingVCPU},
	{arch: "amd64", event: "kvm_entry", vcpu: leadingVCPU}, // It also serves arm64 and RISC-V, whose entries have no vCPU.
	{arch: "amd64", event: "kvm_pio", code: labelled("at", 16), aux: oneOf("pio_read", "pio_write")},
	{arch: "amd64", event: "kvm_msr", code: secondWord, aux: oneOf("msr_read", "msr_write"), hex: []string{"ecx"}},
	{arch: "amd64", event: "kvm_fast_mmio", code: labelled("gpa", 16)},
	{arch: "amd64", event: "kvm_hypercall", code: labelled("nr", 16)},
	{arch: "amd64", event: "kvm_hv_hypercall", code: labelled("code", 16)},
	{arch: "amd64", event: "kvm_xen_hypercall", code: labelled("nr", 16)},
	{arch: "amd64", event: "kvm_nested_vmexit", symbol: x86Reason, address: optional(labelled("rip", 16)), vcpu: leadingVCPU},
	{arch: "amd64", event: "kvm_vmgexit_enter", code: labelled("exit_reason", 16), vcpu: leadingVCPU, hex: []string{"exit_reason"}},
	{arch: "amd64", event: "kvm_vmgexit_msr_protocol_enter", code: labelled("ghcb_gpa", 16), vcpu: leadingVCPU, hex: []string{"ghcb_gpa"}},
	{arch: "amd64", event: "kvm_mmio", code: labelled("gpa", 16), aux: oneOf("mmio unsatisfied-read", "mmio read", "mmio write")},
	{arch: "amd64", event: "kvm_userspace_exit", code: inParentheses, aux: returnStatus},
	{arch: "amd64", event: "kvm_userspace_exit", kind: arch.Userspace},
	{arch: "amd64", event: "kvm_page_fault", kind: arch.Fault, code: labelled("address", 16), address: optional(labelled("rip", 16)), vcpu: leadingVCPU},

	{arch: "ppc64le", event: "kvm_guest_exit", symbol: wordAfter("trap="), aux: labelled("ceded=", 10), address: labelled("pc=", 16), vcpu: powerVCPU},
	{arch: "ppc64le", event: "kvm_guest_enter", vcpu: powerVCPU},
	{arch: "ppc64le", event: "kvm_hcall_enter", symbol: wordAfter("hcall="), vcpu: powerVCPU},
	{arch: "ppc64le", event: "kvm_hcall_exit", vcpu: powerVCPU},

	{arch: "arm64", event: "kvm_exit", symbol: armException, aux: labelled("HSR_EC:", 16), address: labelled("PC:", 16)},
	{arch: "arm64", event: "kvm_hvc_arm64", code: labelled("r0:", 16)},
	{arch: "arm64", event: "kvm_wfx_arm64", aux: armWait},
	{arch: "arm64", event: "kvm_wfx", like: "kvm_wfx_arm64", aux: armWait},
	{arch: "arm64", event: "kvm_wfi", like: "kvm_wfx_arm64", aux: armWait},
	{arch: "arm64", event: "kvm_hvc", like: "kvm_hvc_arm64", code: labelled("r0:", 16)},
	{arch: "arm64", event: "kvm_guest_fault", kind: arch.Fault, code: labelled("ipa", 16), address: labelled("pc", 16)},

	{arch: "s390x", event: "kvm_s390_sie_exit", code: labelled("icptcode", 10), address: behind("-", 16), vcpu: s390VCPU, hex: []string{"pswaddr"}},
	{arch: "s390x", event: "kvm_s390_sie_enter", vcpu: s390VCPU},
	{arch: "s390x", event: "kvm_s390_intercept_instruction", code: labelled("instruction", 16), vcpu: s390VCPU, hex: []string{"instruction"}},
	{arch: "s390x", event: "kvm_s390_intercept_prog", code: labelled("interruption", 16), vcpu: s390VCPU, hex: []string{"code"}},
	{arch: "s390x", event: "kvm_s390_handle_diag", code: labelled("call", 16), vcpu: s390VCPU, hex: []string{"code"}},
	{arch: "s390x", event: "kvm_s390_handle_sigp", code: labelled("order", 16), vcpu: s390VCPU, hex: []string{"order_code"}},

	{arch: "riscv64", event: "kvm_exit", code: labelled("SCAUSE:", 16), aux: labelled("STVAL:", 16), address: labelled("SEPC:", 16)},

	{arch: "loong64", event: "kvm_exit", code: behind("[", 16), address: labelled("PC:", 16), vcpu: leadingVCPU},
	{arch: "loong64", event: "kvm_enter", vcpu: leadingVCPU},
	{arch: "loong64", event: "kvm_reenter", vcpu: leadingVCPU},
	{arch: "loong64", event: "kvm_exit_gspr", code: labelled("word:", 16), vcpu: leadingVCPU},
}

// A shape is a layout with its architecture's rule.
type shape struct {
	layout
	rule arch.Tracepoint
}

// shapes holds the layouts by the event's name.
var shapes = func() map[string][]shape {
	index := map[string][]shape{}
	for _, l := range layouts {
		rule := arch.Tracepoint{Kind: l.kind}
		if l.kind == 0 {
			rules := arch.ByName(l.arch).Traced()
			rule = rules[slices.IndexFunc(rules, func(t arch.Tracepoint) bool { return t.Name == cmp.Or(l.like, l.event) })]
		}
		index[l.event] = append(index[l.event], shape{l, rule})
	}
	return index
}()

// labelled finds the number after a label.
func labelled(label string, base uint64) field {
	return func(body []byte) (uint64, bool) {
		rest, _ := after(body, label)
		return number(rest, base)
	}
}

// leading is labelled for a label that starts the text.
func leading(label string, base uint64) field {
	return func(body []byte) (uint64, bool) {
		if rest, ok := bytes.CutPrefix(body, []byte(label)); ok {
			return number(trimLeft(rest), base)
		}
		return 0, false
	}
}

// optional is for a field that only some kernels print.
func optional(f field) field {
	return func(body []byte) (uint64, bool) {
		if n, ok := f(body); ok {
			return n, true
		}
		return 0, true
	}
}

// entryAddress finds where the guest goes on, or returns 0.
func entryAddress(body []byte) uint64 {
	for _, label := range []string{"rip", "PC:", "pc="} {
		rest, _ := after(body, label)
		// RISC-V prints a stray "016" where Arm pads to 8 or 16 digits.
		if word, _ := firstWord(rest); label == "PC:" && len(word) != len("0x")+8 && len(word) != len("0x")+16 {
			rest = bytes.TrimPrefix(rest, []byte("0x016"))
		}
		if address, ok := number(rest, 16); ok {
			return address
		}
	}
	return 0
}

// oneOf gives the position of the phrase that the text starts with.
func oneOf(phrases ...string) field {
	return func(body []byte) (uint64, bool) {
		i := slices.IndexFunc(phrases, func(phrase string) bool { return startsWith(body, phrase) })
		return uint64(i), i >= 0
	}
}

// startsWith is bytes.HasPrefix, but a space in phrase stands for any blanks.
func startsWith(text []byte, phrase string) bool {
	for i := range len(phrase) {
		switch {
		case phrase[i] == ' ':
			text = trimLeft(text)
		case len(text) > 0 && text[0] == phrase[i]:
			text = text[1:]
		default:
			return false
		}
	}
	return true
}

func secondWord(body []byte) (uint64, bool) {
	_, rest := firstWord(body)
	return number(trimLeft(rest), 16)
}

func wordAfter(label string) func([]byte) ([]byte, bool) {
	return func(body []byte) ([]byte, bool) {
		rest, _ := after(body, label)
		word, _ := firstWord(rest)
		return word, len(word) > 0
	}
}

// x86Reason finds a reason of one or two words: "HLT", "PF excp", "UNKNOWN (74)"
// or "INVALID_STATE FAILED_VMENTRY".
func x86Reason(body []byte) ([]byte, bool) {
	text, _ := after(body, "reason")
	text = trimLeft(bytes.TrimPrefix(text, []byte(":")))
	name, rest := firstWord(text)
	if second, rest := firstWord(rest); string(second) == "excp" || string(second) == "FAILED_VMENTRY" || string(name) == "UNKNOWN" && hasSuffix(second, ')') {
		name = text[:len(text)-len(rest)]
	}
	return name, len(name) > 0 && isWord(name[0])
}

// armException finds the word before "HSR_EC:". Before Linux 4.4 there was none,
// and only traps were traced. 32-bit Arm calls a trap HVC.
func armException(body []byte) ([]byte, bool) {
	head, _, ok := bytes.Cut(body, []byte("HSR_EC:"))
	if _, word := lastWord(head); len(word) > 0 && string(word) != "HVC:" {
		return bytes.TrimSuffix(word, []byte(":")), ok
	}
	return []byte("TRAP"), ok
}

// behind finds the number that follows a sign.
func behind(sign string, base uint64) field {
	return func(body []byte) (uint64, bool) {
		_, rest, _ := bytes.Cut(body, []byte(sign))
		return number(rest, base)
	}
}

// returnStatus finds what KVM_RUN returned. After an error the number is the error's.
func returnStatus(body []byte) (uint64, bool) {
	if startsWith(body, "reason restart") || startsWith(body, "reason error") {
		errno, ok := inParentheses(body)
		return -errno, ok
	}
	return 0, true
}
