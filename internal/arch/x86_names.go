package arch

import (
	"maps"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/alias"
)

var vmxReasons = map[uint64]string{
	0: "EXCEPTION_NMI", 1: "EXTERNAL_INTERRUPT", 2: "TRIPLE_FAULT", 3: "INIT_SIGNAL", 4: "SIPI_SIGNAL", 6: "OTHER_SMI",
	7: "INTERRUPT_WINDOW", 8: "NMI_WINDOW", 9: "TASK_SWITCH", 10: "CPUID", 12: "HLT", 13: "INVD", 14: "INVLPG",
	15: "RDPMC", 16: "RDTSC", 18: "VMCALL", 19: "VMCLEAR", 20: "VMLAUNCH", 21: "VMPTRLD", 22: "VMPTRST", 23: "VMREAD",
	24: "VMRESUME", 25: "VMWRITE", 26: "VMOFF", 27: "VMON", 28: "CR_ACCESS", 29: "DR_ACCESS", 30: "IO_INSTRUCTION",
	31: "MSR_READ", 32: "MSR_WRITE", 33: "INVALID_STATE", 34: "MSR_LOAD_FAIL", 36: "MWAIT_INSTRUCTION",
	37: "MONITOR_TRAP_FLAG", 39: "MONITOR_INSTRUCTION", 40: "PAUSE_INSTRUCTION", 41: "MCE_DURING_VMENTRY",
	43: "TPR_BELOW_THRESHOLD", 44: "APIC_ACCESS", 45: "EOI_INDUCED", 46: "GDTR_IDTR", 47: "LDTR_TR",
	48: "EPT_VIOLATION", 49: "EPT_MISCONFIG", 50: "INVEPT", 51: "RDTSCP", 52: "PREEMPTION_TIMER", 53: "INVVPID",
	54: "WBINVD", 55: "XSETBV", 56: "APIC_WRITE", 57: "RDRAND", 58: "INVPCID", 59: "VMFUNC", 60: "ENCLS", 61: "RDSEED",
	62: "PML_FULL", 63: "XSAVES", 64: "XRSTORS", 67: "UMWAIT", 68: "TPAUSE", 74: "BUS_LOCK", 75: "NOTIFY",
	76: "SEAMCALL", 77: "TDCALL", 84: "MSR_READ_IMM", 85: "MSR_WRITE_IMM",
}

var svmReasons = map[uint64]string{
	0x0: "read_cr0", 0x2: "read_cr2", 0x3: "read_cr3", 0x4: "read_cr4", 0x8: "read_cr8", 0x10: "write_cr0",
	0x12: "write_cr2", 0x13: "write_cr3", 0x14: "write_cr4", 0x18: "write_cr8", 0x20: "read_dr0", 0x21: "read_dr1",
	0x22: "read_dr2", 0x23: "read_dr3", 0x24: "read_dr4", 0x25: "read_dr5", 0x26: "read_dr6", 0x27: "read_dr7",
	0x30: "write_dr0", 0x31: "write_dr1", 0x32: "write_dr2", 0x33: "write_dr3", 0x34: "write_dr4", 0x35: "write_dr5",
	0x36: "write_dr6", 0x37: "write_dr7", 0x40: "DE excp", 0x41: "DB excp", 0x43: "BP excp", 0x44: "OF excp",
	0x45: "BR excp", 0x46: "UD excp", 0x47: "NM excp", 0x48: "DF excp", 0x4a: "TS excp", 0x4b: "NP excp",
	0x4c: "SS excp", 0x4d: "GP excp", 0x4e: "PF excp", 0x50: "MF excp", 0x51: "AC excp", 0x52: "MC excp",
	0x53: "XF excp", 0x60: "interrupt", 0x61: "nmi", 0x62: "smi", 0x63: "init", 0x64: "vintr", 0x65: "cr0_sel_write",
	0x66: "read_idtr", 0x67: "read_gdtr", 0x68: "read_ldtr", 0x69: "read_rt", 0x6a: "write_idtr", 0x6b: "write_gdtr",
	0x6c: "write_ldtr", 0x6d: "write_rt", 0x6e: "rdtsc", 0x6f: "rdpmc", 0x70: "pushf", 0x71: "popf", 0x72: "cpuid",
	0x73: "rsm", 0x74: "iret", 0x75: "swint", 0x76: "invd", 0x77: "pause", 0x78: "hlt", 0x79: "invlpg",
	0x7a: "invlpga", 0x7b: "io", 0x7c: "msr", 0x7d: "task_switch", 0x7e: "ferr_freeze", 0x7f: "shutdown",
	0x80: "vmrun", 0x81: "hypercall", 0x82: "vmload", 0x83: "vmsave", 0x84: "stgi", 0x85: "clgi", 0x86: "skinit",
	0x87: "rdtscp", 0x88: "icebp", 0x89: "wbinvd", 0x8a: "monitor", 0x8b: "mwait", 0x8d: "xsetbv",
	0x8f: "write_efer_trap", 0x90: "write_cr0_trap", 0x94: "write_cr4_trap", 0x98: "write_cr8_trap", 0xa2: "invpcid",
	0xa5: "buslock", 0xa6: "idle-halt", 0x400: "npf", 0x401: "avic_incomplete_ipi", 0x402: "avic_unaccelerated_access",
	0x403: "vmgexit", 0x80000001: "vmgexit_mmio_read", 0x80000002: "vmgexit_mmio_write",
	0x80000003: "vmgexit_nmi_complete", 0x80000004: "vmgexit_ap_hlt_loop", 0x80000005: "vmgexit_ap_jump_table",
	0x80000010: "vmgexit_page_state_change", 0x80000011: "vmgexit_guest_request",
	0x80000012: "vmgexit_ext_guest_request", 0x80000013: "vmgexit_ap_creation",
	0x8000fffd: "vmgexit_hypervisor_feature", 0xffffffff: "invalid_guest_state",
}

var kvmCalls = map[uint64]string{
	1: "KVM_HC_VAPIC_POLL_IRQ", 2: "KVM_HC_MMU_OP", 3: "KVM_HC_FEATURES", 5: "KVM_HC_KICK_CPU",
	9: "KVM_HC_CLOCK_PAIRING", 10: "KVM_HC_SEND_IPI", 11: "KVM_HC_SCHED_YIELD", 12: "KVM_HC_MAP_GPA_RANGE",
}

var hyperVCalls = map[uint64]string{
	0x2: "HVCALL_FLUSH_VIRTUAL_ADDRESS_SPACE", 0x3: "HVCALL_FLUSH_VIRTUAL_ADDRESS_LIST",
	0x8: "HVCALL_NOTIFY_LONG_SPIN_WAIT", 0xb: "HVCALL_SEND_IPI", 0xf: "HVCALL_ENABLE_VP_VTL",
	0x13: "HVCALL_FLUSH_VIRTUAL_ADDRESS_SPACE_EX", 0x14: "HVCALL_FLUSH_VIRTUAL_ADDRESS_LIST_EX",
	0x15: "HVCALL_SEND_IPI_EX", 0x46: "HVCALL_GET_PARTITION_ID", 0x48: "HVCALL_DEPOSIT_MEMORY",
	0x4e: "HVCALL_CREATE_VP", 0x50: "HVCALL_GET_VP_REGISTERS", 0x51: "HVCALL_SET_VP_REGISTERS",
	0x5c: "HVCALL_POST_MESSAGE", 0x5d: "HVCALL_SIGNAL_EVENT", 0x69: "HVCALL_POST_DEBUG_DATA",
	0x6a: "HVCALL_RETRIEVE_DEBUG_DATA", 0x6b: "HVCALL_RESET_DEBUG_SESSION", 0x76: "HVCALL_ADD_LOGICAL_PROCESSOR",
	0x7c: "HVCALL_MAP_DEVICE_INTERRUPT", 0x7d: "HVCALL_UNMAP_DEVICE_INTERRUPT", 0x7e: "HVCALL_RETARGET_INTERRUPT",
	0x99: "HVCALL_START_VP", 0x9a: "HVCALL_GET_VP_ID_FROM_APIC_ID", 0xaf: "HVCALL_FLUSH_GUEST_PHYSICAL_ADDRESS_SPACE",
	0xb0: "HVCALL_FLUSH_GUEST_PHYSICAL_ADDRESS_LIST", 0xdb: "HVCALL_MODIFY_SPARSE_GPA_PAGE_HOST_VISIBILITY",
	0x106: "HVCALL_MMIO_READ", 0x107: "HVCALL_MMIO_WRITE", 0x8001: "HV_EXT_CALL_QUERY_CAPABILITIES",
	0x8003: "HV_EXT_CALL_MEMORY_HEAT_HINT",
}

var xenCalls = map[uint64]string{
	0: "XEN_set_trap_table", 1: "XEN_mmu_update", 2: "XEN_set_gdt", 3: "XEN_stack_switch", 4: "XEN_set_callbacks",
	5: "XEN_fpu_taskswitch", 6: "XEN_sched_op_compat", 7: "XEN_platform_op", 8: "XEN_set_debugreg",
	9: "XEN_get_debugreg", 10: "XEN_update_descriptor", 12: "XEN_memory_op", 13: "XEN_multicall",
	14: "XEN_update_va_mapping", 15: "XEN_set_timer_op", 16: "XEN_event_channel_op_compat", 17: "XEN_xen_version",
	18: "XEN_console_io", 19: "XEN_physdev_op_compat", 20: "XEN_grant_table_op", 21: "XEN_vm_assist",
	22: "XEN_update_va_mapping_otherdomain", 23: "XEN_iret", 24: "XEN_vcpu_op", 25: "XEN_set_segment_base",
	26: "XEN_mmuext_op", 27: "XEN_xsm_op", 28: "XEN_nmi_op", 29: "XEN_sched_op", 30: "XEN_callback_op",
	31: "XEN_xenoprof_op", 32: "XEN_event_channel_op", 33: "XEN_physdev_op", 34: "XEN_hvm_op", 35: "XEN_sysctl",
	36: "XEN_domctl", 37: "XEN_kexec_op", 38: "XEN_tmem_op", 39: "XEN_xc_reserved_op", 40: "XEN_xenpmu_op",
	41: "XEN_dm_op",
}

// vmxExceptions are by vector, under the names that AMD's exits have.
var vmxExceptions = func() map[uint64]string {
	const first, vectors = 0x40, 32
	names := map[uint64]string{2: alias.Exception + " NMI", 20: alias.Exception + " VE", 21: alias.Exception + " CP"}
	for vector := range uint64(vectors) {
		if name, ok := strings.CutSuffix(svmReasons[first+vector], " excp"); ok {
			names[vector] = alias.Exception + " " + name
		}
	}
	return names
}()

const (
	// ghcbRequest has the bits that say what an SEV-ES guest asks for through the MSR.
	ghcbRequest = 0xfff
	// ghcbOnly marks such a request that has no exit code.
	ghcbOnly = 1 << 32
)

// ghcbRequests gives the exit code that means the same as a request.
var ghcbRequests = map[uint64]uint64{0x4: 0x72, 0x6: 0x80000004, 0x14: 0x80000010, 0x80: 0x8000fffd, 0x100: 0x8000fffe}

var vmgReasons = func() map[uint64]string {
	names := map[uint64]string{
		0x8000fffe: "termination", 0x8000ffff: "unsupported", 0x80000018: "run_vmpl",
		ghcbOnly | 0x2: "sev_info", ghcbOnly | 0x10: "preferred_gpa", ghcbOnly | 0x12: "register_gpa",
	}
	maps.Copy(names, svmReasons)
	for code, name := range names {
		names[code] = alias.VMGExit + "_" + strings.ReplaceAll(strings.TrimPrefix(name, alias.VMGExit+"_"), " ", "_")
	}
	return names
}()
