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
