package arch

import (
	"cmp"
	"slices"
)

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
