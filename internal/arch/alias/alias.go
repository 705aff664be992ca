// Package alias gives each exit reason one name, whichever version of the kernel,
// perf or another tool printed it. That name is the one that Linux uses today.
package alias

import "strings"

// former holds the names that no rule gives.
var former = map[string]string{
	// Intel, until Linux 5.5 and still in libtraceevent.
	"PENDING_INTERRUPT": "INTERRUPT_WINDOW",
	// Intel, until 2010. Its other names of that time, such as cpuid, are AMD's too.
	"exception": "EXCEPTION_NMI", "ext_irq": "EXTERNAL_INTERRUPT", "triple_fault": "TRIPLE_FAULT", "nmi_window": "NMI_WINDOW",
	"io_instruction": "IO_INSTRUCTION", "cr_access": "CR_ACCESS", "dr_access": "DR_ACCESS", "rdmsr": "MSR_READ", "wrmsr": "MSR_WRITE",
	"interrupt_window": "INTERRUPT_WINDOW", "halt": "HLT", "tpr_below_thres": "TPR_BELOW_THRESHOLD", "apic_access": "APIC_ACCESS",
	"ept_violation": "EPT_VIOLATION",
	// AMD, in libtraceevent.
	"EXIT_INTR": "interrupt", "EXIT_IOIO": "io", "EXIT_VMMCALL": "hypercall", "EXIT_EXCP_BASE": "DE excp", "EXIT_ERR": "invalid_guest_state",
	"EXIT_IDTR_READ": "read_idtr", "EXIT_GDTR_READ": "read_gdtr", "EXIT_LDTR_READ": "read_ldtr", "EXIT_TR_READ": "read_rt",
	"EXIT_IDTR_WRITE": "write_idtr", "EXIT_GDTR_WRITE": "write_gdtr", "EXIT_LDTR_WRITE": "write_ldtr", "EXIT_TR_WRITE": "write_rt",
	// LoongArch, in the postings of perf's support for it.
	"Mem store": "Mem Store", "Memory store": "Mem Store", "Mem read": "Mem Read", "Memory read": "Mem Read",
	"Mem modify": "Mem Modify", "Memory modify": "Mem Modify", "Inst fetch": "Inst Fetch", "Privilege error": "Privilege Error",
}

// Current returns today's name for an exit reason.
func Current(name string) string {
	// bcc prints the names of Intel's constants, and newer perf those of RISC-V's.
	for _, prefix := range []string{"EXIT_REASON_", "EXC_"} {
		if rest, ok := strings.CutPrefix(name, prefix); ok && rest != "" {
			name = rest
		}
	}
	if known, ok := former[name]; ok {
		return known
	}
	if vector, ok := strings.CutPrefix(name, "EXIT_EXCP_"); ok {
		return vector + " excp"
	}
	if amd, ok := strings.CutPrefix(name, "EXIT_"); ok && amd != "" {
		return strings.ToLower(amd)
	}
	return name
}

// PowerSleep is the reason under which a POWER guest sleeps. A trace says of each
// such exit whether it did, but a table does not, so there the whole row is idle.
const PowerSleep = "RETURN_TO_HOST"

// PerfTimesGuest reports whether, on an architecture, the times in a table of perf kvm
// stat run from the entry to the exit, and so are the guest's.
func PerfTimesGuest(arch string) bool { return arch == "arm64" || arch == "riscv64" }

// The reasons that stand for several, which a trace can tell apart. The name of each of those begins with one of these.
const (
	Exception = "EXCEPTION_NMI"
	VMGExit   = "vmgexit"
)

// Unrefined returns the reason that the exit tracepoint itself gives.
func Unrefined(name string) string {
	for _, coarse := range []string{Exception, VMGExit} {
		if strings.HasPrefix(name, coarse) {
			return coarse
		}
	}
	return name
}
