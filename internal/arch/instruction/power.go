package instruction

// extended matches instructions by their primary and extended opcodes.
func extended(primary uint32, opcodes ...uint32) (patterns []pattern) {
	for _, opcode := range opcodes {
		patterns = append(patterns, pattern{0xfc0007fe, primary<<26 | opcode<<1})
	}
	return patterns
}

var power = Set{
	// TDI with no condition, which never traps. Each reads the same in both byte
	// orders, since a bare-metal guest is big-endian.
	Marks:      map[Mark]string{Start: "\x08\x11\x11\x08", Stop: "\x08\x12\x12\x08", Begin: "\x08\x13\x13\x08", End: "\x08\x14\x14\x08"},
	EntersIn:   names(`plpar_hcall\w*|kvmppc_p9_enter_guest`), // A nested host asks its own hypervisor to run a guest.
	Switches:   names(`kvmhv_run_single_vcpu`),
	Switch:     Cycles{400, 600},
	Programs:   0x100000000,
	Interrupts: names(`(decrementer|hardware_interrupt|h_virt_irq|doorbell_super)_common\w*|replay_soft_interrupts`),
	// POWER has no table of handlers. These are what its switches on an exit and on a hypercall call.
	Handlers: names(`kvmppc_h_\w+|kvmppc_(rtas|xics|xive_xics)_hcall|kvmppc_(book3s_hv_page|hpte_hv)_fault|kvmppc_emulate_(debug_inst|doorbell_instr)|` +
		`kvmhv_(enter_nested_guest|set_partition_table|do_nested_tlbie|copy_tofrom_guest_nested|p9_tm_emulation)|do_h_register_vpa`),
	Thunks: names(`_(save|rest)(gpr|fpr|vr)\w+`),
	word:   fixedWord,
	spinsForMMU: names(`kvmppc_(create_pte|book3s_instantiate_page|book3s_(radix|hv)_page_fault|radix_flush_memslot|hv_get_dirty_log_radix)|` +
		`kvm_(radix_test_clear_dirty|mmu_notifier_\w+|(get|clear)_dirty_log_protect)|(__)?kvmhv_\w*nested\w*`),
	// BCLR without a link, RFID, HRFID and RFSCV.
	returns: append(extended(19, 18, 274, 82), pattern{0xfc0007ff, 0x4c000020}),
	entries: []pattern{{0xffffffff, 0x44000022}, {0xffffffff, 0x4c000224}}, // SC 1 and HRFID
	// Moves to and from XER, LR and CTR, which ordinary code is full of.
	free: []pattern{{0xfc1ffeff, 0x7c0102a6}, {0xfc1ffeff, 0x7c0802a6}, {0xfc1ffeff, 0x7c0902a6}},
	classes: []Class{
		{Name: "mtspr", Holds: "mtspr to a register other than LR, CTR and XER", Cycles: Cycles{10, 60}, patterns: extended(31, 467)},
		{Name: "mfspr", Holds: "mfspr from such a register, and mfmsr", Cycles: Cycles{3, 30}, Common: true, patterns: extended(31, 339, 83)},
		{Name: "mftb", Holds: "mftb", Cycles: Cycles{40, 60}, Common: true, patterns: append(extended(31, 371), pattern{0xfc1ffffe, 0x7c0c42a6})},
		{Name: "mtmsrd", Holds: "mtmsrd", Cycles: Cycles{10, 40}, Common: true, patterns: extended(31, 178, 146)},
		{Name: "lwsync", Holds: "lwsync", Cycles: Cycles{10, 60}, Common: true, patterns: []pattern{{0xfc2007fe, 0x7c2004ac}}},
		{Name: "sync", Holds: "the heavy barriers", Cycles: Cycles{30, 300}},
		{Name: "hwsync", Within: "sync", Holds: "sync and eieio", Cycles: Cycles{30, 120}, patterns: append(extended(31, 854), pattern{0xfc6007fe, 0x7c0004ac})},
		{Name: "ptesync", Within: "sync", Holds: "ptesync", Cycles: Cycles{100, 300}, patterns: []pattern{{0xfc6007fe, 0x7c4004ac}}},
		{Name: "isync", Holds: "isync", Cycles: Cycles{15, 90}, Common: true, patterns: extended(19, 150)},
		{Name: "tlbie", Holds: "tlbie, tlbiel and tlbsync", Cycles: Cycles{100, 500}, patterns: extended(31, 306, 274, 566)},
		{Name: "slb", Holds: "slbie, slbieg, slbia, slbiag, slbmte and slbsync", Cycles: Cycles{30, 150}, patterns: extended(31, 434, 466, 498, 850, 402, 338)},
		{Name: "stcx", Holds: "conditional stores, such as stdcx.", Cycles: Cycles{15, 80}, Common: true, patterns: extended(31, 150, 214, 694, 726, 182)},
	},
}
