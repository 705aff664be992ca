package instruction

const eret = 0xd69f03e0

// arm64InlineLock finds a CASA that stores the writer's mark, 255, which a MOV put in its register.
func arm64InlineLock(block []byte) int {
	const register, mark, casa, source = 0x1f, 0x52801fe0, 0x88e07c00, 0x1f03ff
	var marked uint32
	for i := 0; i+4 <= len(block); i += 4 {
		word := fixedWord(block[i:])
		if word&^register == mark {
			marked |= 1 << (word & register)
		} else if word&^source == casa && marked>>(word&register)&1 != 0 {
			return i / 4
		}
	}
	return -1
}

var arm64 = Set{
	// MOV XZR with an immediate that no compiler would discard.
	Marks:      map[Mark]string{Start: "\x3f\x6e\x8d\xd2", Stop: "\x5f\x6e\x8d\xd2", Begin: "\x7f\x6e\x8d\xd2", End: "\x9f\x6e\x8d\xd2"},
	EntersIn:   names(`__guest_enter`),
	Switches:   names(`__guest_enter`),
	Switch:     Cycles{50, 200},
	Programs:   0xaaaaaaaaa000,
	Interrupts: names(`el[01][ht]?_(64_)?irq`),
	Handlers: names(`handle_(hvc|other|smc|svc|sve|no_fpsimd)|kvm_hyp_handle_\w+|` +
		`kvm_handle_(cp10_id|cp1[45]_(32|64)|cp14_load_store|eret|fpasimd|gcs|guest_abort|guest_debug|ptrauth|sys_reg|unknown_ec|vncr_abort|wfx)`),
	word:       fixedWord,
	inlineLock: arm64InlineLock,
	returns:    []pattern{{0xfffffc1f, 0xd65f0000}, {0xfffffbff, 0xd65f0bff}, {0xffffffff, eret}},
	entries:    []pattern{{0xffffffff, eret}},
	free: []pattern{
		{0xffdfffe0, 0xd51b4220}, // MSR and MRS of DAIF, which masks interrupts
		{0xffffffe0, 0xd5384100}, // MRS SP_EL0, which finds the running task
		{0xfff8ff00, 0xd538d000}, // MRS TPIDR, which finds a CPU's or thread's data
		{0xfff8ff00, 0xd5087400}, // DC ZVA, which clears memory
		{0xfff8fe00, 0xd5087800}, // AT, which translates an address
		{0x3ffffc00, 0x38bfc000}, // LDAPR, which only loads
	},
	classes: []Class{
		{Name: "isb", Holds: "ISB", Cycles: Cycles{10, 50}, Common: true, patterns: []pattern{{0xfffff0ff, 0xd50330df}}},
		{Name: "dsb", Holds: "DSB", Cycles: Cycles{15, 100}, patterns: []pattern{{0xfffff0ff, 0xd503309f}, {0xfffff3ff, 0xd503323f}}},
		{Name: "dmb", Holds: "DMB", Cycles: Cycles{3, 15}, Common: true, patterns: []pattern{{0xfffff0ff, 0xd50330bf}}},
		{Name: "tlbi", Holds: "TLBI", Cycles: Cycles{100, 1000}, patterns: []pattern{{0xfff8e000, 0xd5088000}}},
		{Name: "cache-maintenance", Holds: "DC and IC, other than DC ZVA", Cycles: Cycles{3, 50}, Common: true, patterns: []pattern{{0xfff8f000, 0xd5087000}}},
		{Name: "sysreg-write", Holds: "MSR to a system register other than DAIF", Cycles: Cycles{5, 60}, patterns: []pattern{{0xfff00000, 0xd5100000}}},
		{Name: "sysreg-read", Holds: "MRS, other than of DAIF, SP_EL0 and TPIDR", Cycles: Cycles{2, 30}, Common: true, patterns: []pattern{{0xfff00000, 0xd5300000}}},
		{Name: "atomic", Holds: "exclusive stores, and atomic instructions such as CAS and LDADD", Cycles: Cycles{8, 40}, Common: true, patterns: []pattern{
			{0x3fc00000, 0x08000000}, {0xbfa07c00, 0x08207c00}, {0x3fa07c00, 0x08a07c00}, {0x3f200c00, 0x38200000},
		}},
	},
}
