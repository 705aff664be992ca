package arch

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kvmbench/kvmbench/internal/arch/alias"
	"github.com/kvmbench/kvmbench/result"
)

// Set is a space of codes, such as VMX's exit reasons or the ports written.
type Set uint8

// The sets of codes.
const (
	// Unnamed holds exit reasons whose vendor is not known.
	Unnamed Set = iota
	// NamedExit and NamedCall hold names that no table here has. Their codes
	// belong to the engine that met them.
	NamedExit
	NamedCall
	MMIORead
	MMIOWrite
	PortIn
	PortOut
	MSRRead
	MSRWrite
	VMX
	SVM
	KVMCall
	HyperVCall
	XenCall
	PowerTrap
	PowerCall
	ArmException
	ArmClass
	ArmCall
	S390Intercept
	S390Instruction
	S390SIGP
	S390Diagnose
	S390Program
	// VMXException and VMGExit hold the reasons behind Intel's EXCEPTION_NMI and AMD's vmgexit.
	VMXException
	VMGExit
)

type setRow struct {
	event, arch, suffix string
	names               map[uint64]string
}

// newSet lets an architecture's own file declare a set of codes that make rows of one kind.
func newSet(event, arch string, names map[uint64]string) Set {
	sets = append(sets, setRow{event: event, arch: arch, names: names})
	return Set(len(sets) - 1)
}

var sets = []setRow{
	Unnamed:         {event: result.VMExit},
	NamedExit:       {event: result.VMExit},
	NamedCall:       {event: result.HCall},
	MMIORead:        {event: result.MMIO, suffix: ":R"},
	MMIOWrite:       {event: result.MMIO, suffix: ":W"},
	PortIn:          {event: result.IOPort, arch: "amd64", suffix: ":PIN"},
	PortOut:         {event: result.IOPort, arch: "amd64", suffix: ":POUT"},
	MSRRead:         {event: result.MSR, arch: "amd64", suffix: ":R"},
	MSRWrite:        {event: result.MSR, arch: "amd64", suffix: ":W"},
	VMX:             {event: result.VMExit, arch: "amd64", names: vmxReasons},
	SVM:             {event: result.VMExit, arch: "amd64", names: svmReasons},
	KVMCall:         {event: result.HCall, arch: "amd64", names: kvmCalls},
	HyperVCall:      {event: result.HCall, arch: "amd64", names: hyperVCalls},
	XenCall:         {event: result.HCall, arch: "amd64", names: xenCalls},
	PowerTrap:       {event: result.VMExit, arch: "ppc64le", names: powerTraps},
	PowerCall:       {event: result.HCall, arch: "ppc64le", names: powerCalls},
	ArmException:    {event: result.VMExit, arch: "arm64", names: armExceptions},
	ArmClass:        {event: result.VMExit, arch: "arm64", names: armClasses},
	ArmCall:         {event: result.HCall, arch: "arm64", names: armCalls},
	S390Intercept:   {event: result.VMExit, arch: "s390x", names: s390Intercepts},
	S390Instruction: {event: result.VMExit, arch: "s390x", names: s390Instructions},
	S390SIGP:        {event: result.VMExit, arch: "s390x", names: s390Orders},
	S390Diagnose:    {event: result.VMExit, arch: "s390x", names: s390Diagnoses},
	S390Program:     {event: result.VMExit, arch: "s390x", names: s390Programs},
	VMXException:    {event: result.VMExit, arch: "amd64", names: vmxExceptions},
	VMGExit:         {event: result.VMExit, arch: "amd64", names: vmgReasons},
}

// hexPrefix keeps apart the unnamed codes of sets that share a table of rows.
var hexPrefix = map[Set]string{
	HyperVCall: "HVCALL_", XenCall: "XEN_", ArmException: "EXCEPTION_", VMXException: alias.Exception + " ", VMGExit: alias.VMGExit + "_",
	S390Instruction: "Instruction ", S390SIGP: "SIGP ", S390Diagnose: "DIAG ", S390Program: "Prog ",
}

// Event returns the kind of row that the set's codes make.
func (s Set) Event() string { return sets[s].event }

// Arch returns the name of the only architecture that has the set, or "".
func (s Set) Arch() string { return sets[s].arch }

// Name spells a code as the kernel or perf does, or else in hex.
func (s Set) Name(code uint64) string {
	set := &sets[s]
	if name, ok := set.names[code]; ok {
		return name
	}
	switch {
	case s == VMX && code&vmxFailedEntry != 0:
		return s.Name(code&^vmxFailedEntry) + " FAILED_VMENTRY"
	case code == 0 && set.suffix != "":
		return "0" + set.suffix
	}
	return hexPrefix[s] + "0x" + strconv.FormatUint(code, 16) + set.suffix
}

// Label describes a well-known address, port or MSR. The architecture may be nil.
func (s Set) Label(a *Arch, code uint64) string {
	switch s {
	case PortIn, PortOut:
		return labelIn(x86Ports, code)
	case MSRRead, MSRWrite:
		return labelMSR(code)
	case MMIORead, MMIOWrite:
		if a != nil && a.label != nil {
			return a.label(code)
		}
	}
	return ""
}

// IdleLabel names the call in which a guest sleeps, where the reason of an idle exit does not.
func (s Set) IdleLabel(code uint64, idle bool) string {
	if s == PowerTrap && code == 0 && idle {
		return "H_CEDE"
	}
	return ""
}

// Behind reports whether the set's codes refine an exit at once, with the reason
// that was behind it. perf has no rows for them.
func (s Set) Behind() bool { return s.Arch() == "amd64" }

// Lookup finds the exit reason or hypercall that has the given name.
func Lookup(name string) (set Set, code uint64, ok bool) {
	found, ok := byName()[name]
	return found.set, found.code, ok
}

type coded struct {
	set  Set
	code uint64
}

var byName = sync.OnceValue(func() map[string]coded {
	index := map[string]coded{}
	for s, set := range slices.Backward(sets) {
		for code, name := range set.names {
			index[name] = coded{Set(s), code}
		}
	}
	return index
})

// IsIdle reports whether an exit reason or hypercall is the guest's own waiting.
func IsIdle(name string) bool {
	switch name {
	case "HLT", "hlt", "idle-halt", "vmgexit_hlt", "vmgexit_ap_hlt_loop", "H_CEDE", "WFx",
		"PSCI_CPU_SUSPEND", "PSCI_CPU_SUSPEND64", "Wait state", "Idle":
		return true
	}
	return false
}

// IsFatal reports whether an exit reason means that the guest cannot go on.
func IsFatal(name string) bool {
	switch name {
	case "TRIPLE_FAULT", "shutdown", "invalid_guest_state", "INVALID_STATE FAILED_VMENTRY",
		"MSR_LOAD_FAIL FAILED_VMENTRY", "MCE_DURING_VMENTRY FAILED_VMENTRY", "ILLEGAL", "HYP_GONE", "Validity":
		return true
	}
	return false
}

// Idle lists the set's codes that are the guest's own waiting, by their names.
func (s Set) Idle() (codes []uint64) {
	for code, name := range sets[s].names {
		if IsIdle(name) {
			codes = append(codes, code)
		}
	}
	return codes
}

// hostInterrupts are the reasons for which the host takes the CPU from a guest, on
// VMX, SVM, arm64 and POWER.
var hostInterrupts = []string{
	"EXTERNAL_INTERRUPT", "EXCEPTION_NMI", "EXCEPTION_NMI NMI", "interrupt", "nmi", "smi", "IRQ", "HV_DECREMENTER", "RETURN_TO_HOST", "H_VIRT", "EXTERNAL", "H_DOORBELL",
}

// IsHostInterrupt reports whether an exit's reason is an interrupt of the host's own.
func IsHostInterrupt(reason string) bool { return slices.Contains(hostInterrupts, reason) }

// EntersNested reports whether an exit's reason is a guest hypervisor's entry into its own guest.
func EntersNested(reason string) bool {
	return reason == "vmrun" || reason == "VMLAUNCH" || reason == "VMRESUME"
}

// svmNames gives the reasons that VMX and SVM name differently the name that SVM has.
var svmNames = map[string]string{
	"IO_INSTRUCTION": "io", "MSR_READ": "msr", "MSR_WRITE": "msr", "MSR_READ_IMM": "msr", "MSR_WRITE_IMM": "msr", "VMCALL": "hypercall",
	"vmgexit_msr": "msr", "vmgexit_io": "io", "vmgexit_cpuid": "cpuid", "vmgexit_hypercall": "hypercall",
	"EPT_VIOLATION": "npf", "EPT_MISCONFIG": "npf", "CPUID": "cpuid", "HLT": "hlt", "XSETBV": "xsetbv", "EXTERNAL_INTERRUPT": "interrupt",
}

// CommonReason returns one name for an exit's reason, whichever vendor's CPU gave it.
func CommonReason(reason string) string { return cmp.Or(svmNames[reason], reason) }

var (
	// statistic matches the names that show a number to be one of KVM's statistics or tracepoint counts.
	statistic = regexp.MustCompile(`^(?:kvm_\w+|exits|\w+_exits|\w+_exit_(?:stat|user|kernel)|(?:exit|instruction|deliver|inject|diagnose|mmu|pf|directed_yield|preemption)_\w+|` +
		`halt_(?:attempted_poll|successful_\w+|wakeup|wait_ns|poll_(?:invalid|\w+_ns)|no_poll_steal)|\w*tlb_flush\w*|\w+_injections|insn_emulation\w*|` +
		`(?:efer|fpu|host_state)_reload|hypercalls|l1d_flush|req_event|nested_run|pages_\d[kmg]|largepages|nx_lpage_splits|max_mmu_\w+|fast_page_fault)$`)
	module = regexp.MustCompile(`^kvm_(?:intel|amd|hv|pr|stat)$`)
	// ungated matches the counters that repeat the exits, follow the host's timing, or are no worse for rising.
	ungated = regexp.MustCompile(`exit|^(?:halt|preemption|directed_yield|deliver|instruction|diag)|_(?:reload|ns)$|^(?:pf_fast|hypercalls|nested_run|l1d_flush)$`)
	level   = regexp.MustCompile(`^(?:(?:num_)?(?:\d[kmgKMG]_)?(?:huge|large)?pages(?:_\d[kmg])?|mmu_unsync|nx_lpage_splits|nx_largepages_splitted|blocking|guest_mode)$`)
)

// IsStatistic reports whether a name is surely that of one of KVM's counters.
func IsStatistic(name string) bool { return statistic.MatchString(name) && !module.MatchString(name) }

// IsCost reports whether a statistic counts work of KVM's, of which more is worse.
func IsCost(name string) bool { return !ungated.MatchString(name) && !IsLevel(name) }

// IsLevel reports whether a counter is a present value or a peak, and so has no rate.
func IsLevel(name string) bool { return level.MatchString(name) || IsPeak(name) }

// IsPeak reports whether a counter is the highest value so far.
func IsPeak(name string) bool { return strings.HasPrefix(name, "max_") }

// CounterLabel says what a counter holds, unless that is a count.
func CounterLabel(name string) string {
	switch {
	case IsPeak(name):
		return "peak"
	case IsLevel(name):
		return "present value"
	case strings.HasSuffix(name, "_ns") && !strings.HasPrefix(name, "kvm_"):
		return "nanoseconds"
	}
	return ""
}
