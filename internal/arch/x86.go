package arch

import "cmp"

const (
	vmxFailedEntry = 1 << 31
	isaVMX, isaSVM = 1, 2
)

// The exits that need more than a name.
const (
	VMXExceptionNMI, VMXIO              = 0, 30
	SVMPageFault, SVMIO, SVMNestedFault = 0x4e, 0x7b, 0x400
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
