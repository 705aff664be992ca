package arch

var arm64 = Arch{
	Name:     "arm64",
	Machines: []string{"aarch64"},
	Tracepoints: []Tracepoint{
		{System: "kvm", Name: "kvm_exit", Kind: Exit, Need: Required, Mark: "esr_ec", Code: "ret", Aux: "esr_ec", Address: "vcpu_pc", Adjust: armExit},
		{System: "kvm", Name: "kvm_exit", Kind: Exit, Mark: "vcpu_pc", Code: "idx", Aux: "exit_reason", Address: "vcpu_pc", Adjust: armExit},
		{System: "kvm", Name: "kvm_entry", Kind: Entry, Need: Required, Mark: "vcpu_pc"},
		{System: "kvm", Name: "kvm_hvc_arm64", Kind: Detail, Set: ArmCall, Code: "r0", Adjust: low32},
		{System: "kvm", Name: "kvm_wfx_arm64", Kind: Wait, Aux: "is_wfe", Adjust: func(e *Event, wfe uint64) {
			if wfe == 0 {
				e.Flags |= Idle
			}
		}},
	},
	label: func(address uint64) string { return labelIn(armAddresses, address) },
}

// armExit names a trap by its class. For other exceptions the class is stale.
func armExit(e *Event, class uint64) {
	const trap, withSError = 2, 1 << 31
	e.Set, e.Code = ArmException, e.Code&(withSError-1)
	if e.Code == trap {
		e.Set, e.Code = ArmClass, class
	}
}

// armAddresses is the memory map of QEMU's virt machine.
var armAddresses = []region{
	{0x8000000, 0x800ffff, "QEMU virt GIC distributor"}, {0x8080000, 0x809ffff, "QEMU virt GIC ITS"},
	{0x80a0000, 0x8ffffff, "QEMU virt GIC redistributor"}, {0x9000000, 0x9000fff, "QEMU virt UART"},
	{0x9010000, 0x9010fff, "QEMU virt RTC"}, {0x9020000, 0x9020017, "QEMU virt fw_cfg"},
	{0xa000000, 0xa003fff, "QEMU virt virtio-mmio"}, {0x4010000000, 0x401fffffff, "QEMU virt PCI config"},
}

var armExceptions = map[uint64]string{
	0x0: "IRQ", 0x1: "SERROR", 0x2: "TRAP", 0x3: "ILLEGAL", 0xbadca11: "HYP_GONE",
}

var armClasses = map[uint64]string{
	0x0: "UNKNOWN", 0x1: "WFx", 0x3: "CP15_32", 0x4: "CP15_64", 0x5: "CP14_MR", 0x6: "CP14_LS", 0x7: "FP_ASIMD",
	0x8: "CP10_ID", 0x9: "PAC", 0xa: "OTHER", 0xc: "CP14_64", 0xd: "BTI", 0xe: "ILL", 0x11: "SVC32", 0x12: "HVC32", 0x13: "SMC32",
	0x15: "SVC64", 0x16: "HVC64", 0x17: "SMC64", 0x18: "SYS64", 0x19: "SVE", 0x1a: "ERET", 0x1c: "FPAC", 0x1d: "SME",
	0x1f: "IMP_DEF", 0x20: "IABT_LOW", 0x21: "IABT_CUR", 0x22: "PC_ALIGN", 0x24: "DABT_LOW", 0x25: "DABT_CUR",
	0x26: "SP_ALIGN", 0x27: "MOPS", 0x28: "FP_EXC32", 0x2c: "FP_EXC64", 0x2d: "GCS", 0x2f: "SERROR", 0x30: "BREAKPT_LOW",
	0x31: "BREAKPT_CUR", 0x32: "SOFTSTP_LOW", 0x33: "SOFTSTP_CUR", 0x34: "WATCHPT_LOW", 0x35: "WATCHPT_CUR",
	0x38: "BKPT32", 0x3a: "VECTOR32", 0x3c: "BRK64",
}

// armCalls holds the function ids of PSCI and the rest of SMCCC.
var armCalls = map[uint64]string{
	0x80000000: "SMCCC_VERSION", 0x80000001: "SMCCC_ARCH_FEATURES", 0x80000002: "SMCCC_ARCH_SOC_ID",
	0x80003fff: "SMCCC_ARCH_WORKAROUND_3", 0x80007fff: "SMCCC_ARCH_WORKAROUND_2",
	0x80008000: "SMCCC_ARCH_WORKAROUND_1", 0x84000000: "PSCI_VERSION", 0x84000001: "PSCI_CPU_SUSPEND",
	0x84000002: "PSCI_CPU_OFF", 0x84000003: "PSCI_CPU_ON", 0x84000004: "PSCI_AFFINITY_INFO",
	0x84000005: "PSCI_MIGRATE", 0x84000006: "PSCI_MIGRATE_INFO_TYPE", 0x84000007: "PSCI_MIGRATE_INFO_UP_CPU",
	0x84000008: "PSCI_SYSTEM_OFF", 0x84000009: "PSCI_SYSTEM_RESET", 0x8400000a: "PSCI_FEATURES",
	0x8400000b: "PSCI_CPU_FREEZE", 0x8400000c: "PSCI_CPU_DEFAULT_SUSPEND", 0x8400000d: "PSCI_NODE_HW_STATE",
	0x8400000e: "PSCI_SYSTEM_SUSPEND", 0x8400000f: "PSCI_SET_SUSPEND_MODE", 0x84000010: "PSCI_STAT_RESIDENCY",
	0x84000011: "PSCI_STAT_COUNT", 0x84000012: "PSCI_SYSTEM_RESET2", 0x84000013: "PSCI_MEM_PROTECT",
	0x84000014: "PSCI_MEM_PROTECT_CHECK_RANGE", 0x84000015: "PSCI_SYSTEM_OFF2", 0x84000050: "TRNG_VERSION",
	0x84000051: "TRNG_FEATURES", 0x84000052: "TRNG_GET_UUID", 0x84000053: "TRNG_RND32", 0x84000063: "FFA_VERSION",
	0x86000000: "KVM_FEATURES", 0x86000001: "KVM_PTP", 0x8600ff01: "VENDOR_HYP_CALL_UID",
	0xc4000001: "PSCI_CPU_SUSPEND64", 0xc4000003: "PSCI_CPU_ON64", 0xc4000004: "PSCI_AFFINITY_INFO64",
	0xc4000005: "PSCI_MIGRATE64", 0xc4000007: "PSCI_MIGRATE_INFO_UP_CPU64", 0xc400000c: "PSCI_CPU_DEFAULT_SUSPEND64",
	0xc400000d: "PSCI_NODE_HW_STATE64", 0xc400000e: "PSCI_SYSTEM_SUSPEND64", 0xc4000010: "PSCI_STAT_RESIDENCY64",
	0xc4000011: "PSCI_STAT_COUNT64", 0xc4000012: "PSCI_SYSTEM_RESET2_64", 0xc4000014: "PSCI_MEM_PROTECT_CHECK_RANGE64",
	0xc4000015: "PSCI_SYSTEM_OFF2_64", 0xc4000053: "TRNG_RND64", 0xc5000020: "PV_TIME_FEATURES",
	0xc5000021: "PV_TIME_ST", 0xc6000002: "KVM_HYP_MEMINFO", 0xc6000003: "KVM_MEM_SHARE",
	0xc6000004: "KVM_MEM_UNSHARE", 0xc6000007: "KVM_MMIO_GUARD",
}
