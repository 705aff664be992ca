package arch

import "github.com/kvmbench/kvmbench/result"

// RISCVCause holds the causes of a trap.
var RISCVCause = newSet(result.VMExit, "riscv64", riscvCauses)

var riscv = Arch{
	Name: "riscv64",
	Tracepoints: []Tracepoint{
		{System: "kvm", Name: "kvm_exit", Kind: Exit, Need: Required, Set: RISCVCause,
			Code: "scause", Aux: "stval", Address: "sepc", Adjust: func(e *Event, instruction uint64) {
				const virtualInstruction, wfi = 22, 0x10500073
				if e.Code == virtualInstruction && instruction == wfi {
					e.Flags |= Idle
				}
			}},
		{System: "kvm", Name: "kvm_entry", Kind: Entry, Need: Required, Mark: "pc"},
	},
}

const riscvIRQ = 1 << 63

var riscvCauses = map[uint64]string{
	0: "INST_MISALIGNED", 1: "INST_ACCESS", 2: "INST_ILLEGAL", 3: "BREAKPOINT", 4: "LOAD_MISALIGNED", 5: "LOAD_ACCESS",
	6: "STORE_MISALIGNED", 7: "STORE_ACCESS", 8: "SYSCALL", 9: "HYPERVISOR_SYSCALL", 10: "SUPERVISOR_SYSCALL",
	12: "INST_PAGE_FAULT", 13: "LOAD_PAGE_FAULT", 15: "STORE_PAGE_FAULT", 20: "INST_GUEST_PAGE_FAULT",
	21: "LOAD_GUEST_PAGE_FAULT", 22: "VIRTUAL_INST_FAULT", 23: "STORE_GUEST_PAGE_FAULT",
	riscvIRQ | 1: "IRQ_S_SOFT", riscvIRQ | 2: "IRQ_VS_SOFT", riscvIRQ | 3: "IRQ_M_SOFT", riscvIRQ | 5: "IRQ_S_TIMER",
	riscvIRQ | 6: "IRQ_VS_TIMER", riscvIRQ | 7: "IRQ_M_TIMER", riscvIRQ | 9: "IRQ_S_EXT", riscvIRQ | 10: "IRQ_VS_EXT",
	riscvIRQ | 11: "IRQ_M_EXT", riscvIRQ | 12: "IRQ_S_GEXT", riscvIRQ | 13: "IRQ_PMU_OVF",
}

// IsRISCVFault reports whether a cause is a fault on a guest's page, in a fetch, a load or a store.
func IsRISCVFault(cause uint64) bool { return cause == 20 || cause == 21 || cause == 23 }
