package arch

import (
	"cmp"
	"maps"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/alias"
)

const (
	vmxFailedEntry = 1 << 31
	isaVMX, isaSVM = 1, 2
)

// The exits that need more than a name.
const (
	VMXExceptionNMI = 0
	VMXIO           = 30
	SVMPageFault    = 0x4e
	SVMIO           = 0x7b
	SVMNestedFault  = 0x400
	// SVMMSR follows its own fast-path write in a trace from before Linux 6.5.
	SVMMSR = 0x7c
)

var x86 = Arch{
	Name:     "amd64",
	Machines: []string{"x86_64", "i686", "i386"},
	Tracepoints: []Tracepoint{
		{System: "kvm", Name: "kvm_exit", Kind: Exit, Need: Required, Mark: "guest_rip",
			Code: "exit_reason", Aux: "isa", Address: "guest_rip", VCPU: "vcpu_id", Adjust: x86Exit,
			Twin: &Tracepoint{Kind: Fault, Code: "info2", Aux: "isa", Address: "intr_info", Adjust: x86Twin}},
		{System: "kvm", Name: "kvm_entry", Kind: Entry, Need: Required, Mark: "vcpu_id", VCPU: "vcpu_id"},
		{System: "kvm", Name: "kvm_pio", Kind: Detail, Set: PortIn, Code: "port", Aux: "rw", Adjust: writeIf(PortOut)},
		{System: "kvm", Name: "kvm_msr", Kind: Detail, Set: MSRRead, Code: "ecx", Aux: "write", Adjust: writeIf(MSRWrite)},
		{System: "kvm", Name: "kvm_fast_mmio", Kind: Detail, Set: MMIOWrite, Flags: Early, Code: "gpa"},
		{System: "kvm", Name: "kvm_hypercall", Kind: Detail, Set: KVMCall, Code: "nr"},
		{System: "kvm", Name: "kvm_hv_hypercall", Kind: Detail, Set: HyperVCall, Code: "code"},
		{System: "kvm", Name: "kvm_xen_hypercall", Kind: Detail, Set: XenCall, Code: "nr"},
		{System: "kvm", Name: "kvm_nested_vmexit", Kind: Nested, Code: "exit_reason", Aux: "isa", VCPU: "vcpu_id", Adjust: x86Reason},
		{System: "kvm", Name: "kvm_nested_vmexit", Kind: Nested, Code: "exit_code", Aux: "isa", Adjust: x86Reason}, // Before Linux 5.10.
		{System: "kvm", Name: "kvm_vmgexit_enter", Kind: Refine, Set: VMGExit, Code: "exit_reason", VCPU: "vcpu_id", Mask: -1, Adjust: low32},
		{System: "kvm", Name: "kvm_vmgexit_msr_protocol_enter", Kind: Refine, Set: VMGExit, Code: "ghcb_gpa", VCPU: "vcpu_id",
			Mask: ghcbRequest, Adjust: func(e *Event, _ uint64) {
				e.Code = cmp.Or(ghcbRequests[e.Code&ghcbRequest], ghcbOnly|e.Code&ghcbRequest)
			}},
	},
	label: func(address uint64) string {
		if address>>12 == 0xfee00 {
			return labelAPIC("APIC", address&0xfff>>4)
		}
		return labelIn(x86Addresses, address)
	},
}

func x86Reason(e *Event, isa uint64) {
	switch isa {
	case isaVMX:
		e.Set = VMX
		e.Code &= vmxFailedEntry | 0xffff
	case isaSVM:
		e.Set = SVM
		e.Code &= 1<<32 - 1
	}
}

func x86Exit(e *Event, isa uint64) {
	x86Reason(e, isa)
	if isa == isaSVM && (e.Code == SVMNestedFault || e.Code == SVMPageFault) || isa == isaVMX && e.Code == VMXExceptionNMI {
		e.Flags |= Twin
	}
}

// x86Twin takes AMD's faulting address as it is, and names Intel's exception. Before
// there was a field intr_info, info2 held that word.
func x86Twin(e *Event, isa uint64) {
	if isa == isaVMX {
		info := cmp.Or(e.Address, e.Code)
		e.Kind, e.Set, e.Code, e.Address = Refine, VMX, VMXExceptionNMI, 0
		e.NameException(info)
	}
}

// NameException makes Intel's EXCEPTION_NMI the exception that its interruption word gives, if that is valid.
func (e *Event) NameException(info uint64) {
	if info&(1<<31) != 0 {
		e.Set, e.Code = VMXException, info&0xff
	}
}

var x86Addresses = []region{
	{0xa0000, 0xbffff, "VGA memory"}, {0xc0000, 0xfffff, "BIOS area"},
	{0xfec00000, 0xfec00fff, "I/O APIC"}, {0xfed00000, 0xfed003ff, "HPET"}, {0xfed40000, 0xfed44fff, "TPM"},
}

var x86Ports = []region{
	{0x20, 0x21, "PIC"}, {0x40, 0x43, "PIT"}, {0x60, 0x60, "keyboard data"}, {0x61, 0x61, "speaker and NMI status"},
	{0x64, 0x64, "keyboard control"}, {0x70, 0x71, "RTC"}, {0x80, 0x80, "POST code and I/O delay"}, {0x92, 0x92, "A20 gate"},
	{0xa0, 0xa1, "second PIC"}, {0xb2, 0xb3, "SMI control"}, {0x170, 0x177, "second IDE"}, {0x1f0, 0x1f7, "IDE"},
	{0x2f8, 0x2ff, "COM2"}, {0x3c0, 0x3df, "VGA"}, {0x3f8, 0x3ff, "COM1"}, {0x402, 0x402, "firmware log"},
	{0x4d0, 0x4d1, "PIC trigger mode"}, {0x510, 0x51b, "fw_cfg"}, {0x608, 0x608, "ACPI timer"},
	{0xcf9, 0xcf9, "reset control"}, {0xcf8, 0xcfb, "PCI config address"}, {0xcfc, 0xcff, "PCI config data"},
	{0x5658, 0x5658, "VMware port"}, {0xb008, 0xb008, "ACPI timer"},
}

var apicRegisters = map[uint64]string{
	0x2: "ID", 0x3: "version", 0x8: "TPR", 0xb: "EOI", 0xd: "LDR", 0xf: "spurious vector", 0x28: "error status",
	0x30: "ICR", 0x31: "ICR2", 0x32: "timer LVT", 0x34: "PMU LVT", 0x35: "LINT0", 0x36: "LINT1",
	0x38: "timer initial count", 0x39: "timer count", 0x3e: "timer divider", 0x3f: "self IPI",
}

func labelAPIC(mode string, register uint64) string {
	if name, ok := apicRegisters[register]; ok {
		return mode + " " + name
	}
	return mode
}

var msrs = map[uint64]string{
	0x10: "TSC", 0x1b: "APIC_BASE", 0x3a: "FEATURE_CONTROL", 0x3b: "TSC_ADJUST", 0x48: "SPEC_CTRL", 0x49: "PRED_CMD",
	0x8b: "UCODE_REV", 0xe7: "MPERF", 0xe8: "APERF", 0xfe: "MTRR_CAP", 0x10a: "ARCH_CAPABILITIES", 0x10b: "FLUSH_CMD",
	0x122: "TSX_CTRL", 0x174: "SYSENTER_CS", 0x175: "SYSENTER_ESP", 0x176: "SYSENTER_EIP", 0x179: "MCG_CAP",
	0x17a: "MCG_STATUS", 0x1a0: "MISC_ENABLE", 0x1d9: "DEBUGCTL", 0x277: "PAT", 0x2ff: "MTRR_DEF_TYPE",
	0x38d: "FIXED_CTR_CTRL", 0x38e: "PERF_GLOBAL_STATUS", 0x38f: "PERF_GLOBAL_CTRL", 0x6e0: "TSC_DEADLINE", 0xda0: "XSS",
	0x40000020: "Hyper-V reference count", 0x40000070: "Hyper-V EOI", 0x40000071: "Hyper-V ICR",
	0x4b564d00: "KVM wall clock", 0x4b564d01: "KVM system time", 0x4b564d02: "KVM async page faults",
	0x4b564d03: "KVM steal time", 0x4b564d04: "KVM PV EOI", 0x4b564d05: "KVM poll control",
	0xc0000080: "EFER", 0xc0000081: "STAR", 0xc0000082: "LSTAR", 0xc0000083: "CSTAR", 0xc0000084: "SYSCALL_MASK",
	0xc0000100: "FS_BASE", 0xc0000101: "GS_BASE", 0xc0000102: "KERNEL_GS_BASE", 0xc0000103: "TSC_AUX",
	0xc0010015: "HWCR", 0xc001011f: "VIRT_SPEC_CTRL",
}

var msrRanges = []region{
	{0x200, 0x26f, "MTRR"}, {0x400, 0x47f, "machine-check bank"}, {0x400000b0, 0x400000b7, "Hyper-V timer"},
	{0x40000000, 0x400001ff, "Hyper-V"}, {0xc0010200, 0xc001020b, "AMD performance counter"},
}

func labelMSR(msr uint64) string {
	if name, ok := msrs[msr]; ok {
		return name
	}
	if msr>>8 == 8 {
		return labelAPIC("x2APIC", msr&0xff)
	}
	return labelIn(msrRanges, msr)
}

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
