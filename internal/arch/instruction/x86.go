package instruction

import "encoding/binary"

// An x86 word is these flags, and then the three bytes that follow the prefixes.
const (
	lock = 1 << (24 + iota)
	// other is set by a prefix that may select another instruction: 66, F2 or F3.
	other
	// register is set if the third byte names a register as the operand, and not memory.
	// register1 is the same for the second byte.
	register
	register1
)

func x86Word(code []byte) (word uint32) {
	for len(code) > 1 && isPrefix(code[0]) {
		switch code[0] {
		case 0xf0:
			word |= lock
		case 0x66, 0xf2, 0xf3:
			word |= other
		}
		code = code[1:]
	}
	var b [3]byte
	copy(b[:], code)
	if b[2] >= 0xc0 {
		word |= register
	}
	if b[1] >= 0xc0 {
		word |= register1
	}
	return word | uint32(b[0])<<16 | uint32(b[1])<<8 | uint32(b[2])
}

func isPrefix(b byte) bool {
	switch b {
	case 0xf0, 0xf2, 0xf3, 0x66, 0x67, 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65:
		return true
	}
	return b&0xf0 == 0x40 // REX
}

// x86Loads knows a move of a constant to ECX, where WRMSR takes its register from,
// or to EDI, where a function that writes one takes it from.
func x86Loads(code []byte) (uint32, bool) {
	if len(code) != 5 || code[0] != 0xb9 && code[0] != 0xbf {
		return 0, false
	}
	return binary.LittleEndian.Uint32(code[1:]), true
}

// Patterns of one, two and three bytes.
func op1(opcode uint32) pattern { return pattern{0xff0000, opcode << 16} }
func op2(opcode uint32) pattern { return pattern{0xffff00, opcode << 8} }
func op3(opcode uint32) pattern { return pattern{0xffffff, opcode} }

// group is what the manuals write as "OPCODE /n", and inMemory is its form with a memory operand.
func group(opcode, n uint32) pattern    { return pattern{0xffff38, opcode<<8 | n<<3} }
func inMemory(opcode, n uint32) pattern { return group(opcode, n).without(register) }

func (p pattern) without(flag uint32) pattern { return pattern{p.mask | flag, p.value} }
func (p pattern) with(flag uint32) pattern    { return pattern{p.mask | flag, p.value | flag} }

var x86 = Set{
	// NOPL with a displacement that spells "kvm" and a number.
	Marks:      map[Mark]string{Start: "\x0f\x1f\x80kvm\x01", Stop: "\x0f\x1f\x80kvm\x02", Begin: "\x0f\x1f\x80kvm\x03", End: "\x0f\x1f\x80kvm\x04"},
	EntersIn:   names(`.*`),
	Switches:   names(`__svm_(sev_es_)?vcpu_run|__vmx_vcpu_run`),
	Switch:     Cycles{600, 1100},
	Programs:   0x555555554000,
	Interrupts: names(`asm_(sysvec_\w+|common_interrupt)|irq_entries_start`),
	// Those of AMD, as only that lab has the plug-in. The handlers of MSRs, interrupts and the
	// interrupt window are inlined. The first is known by its two callees, and the others are left out.
	Handlers: names(`(ac|bp|bus_lock|clgi|cr|cr8_write|db|dr|gp|invlpga?|invpcid|io|iret|mc|nmi|npf|pause|pf|rsm|shutdown|skinit|smi|stgi|task_switch|ud|` +
		`vm(load|mcall|run|save)|avic_\w+)_interception|(cr|efer)_trap|bus_lock_exit|sev_handle_vmgexit|kvm_handle_invalid_op|` +
		`kvm_emulate_(cpuid|halt|hypercall|invd|monitor|mwait|rdmsr|rdpmc|wbinvd|wrmsr|xsetbv)`),
	Thunks: names(`__x86_(indirect|return)_\w+|(srso|retbleed|zen|its)\w*_(return_thunk|safe_ret)|__SCT__\w+`),
	LabOnly: Detour{
		Caller: names(`(__)?svm_skip_emulated_instruction|(cr|dr|invlpg|emulate_on)_interception`), Callee: names(`(kvm|x86)_emulate_instruction`),
		Ends: names(`kvm_(set_cr[0348]|[gs]et_dr|mmu_invlpg)`),
		Why:  "whose AMD CPU lacks next-RIP save and decode assists: KVM decodes an instruction there to skip it, or to find its register",
	},
	word:    x86Word,
	loads:   x86Loads,
	returns: []pattern{op1(0xc3), op1(0xc2), op1(0xcb), op1(0xcf), op2(0x0f07)},
	entries: []pattern{op3(0x0f01d8), op3(0x0f01c2), op3(0x0f01c3)},
	classes: []Class{
		{Name: "wrmsr", Holds: "WRMSR", Cycles: Cycles{50, 3500}, patterns: []pattern{op2(0x0f30), op3(0x0f01c6)}},
		{Name: "wrmsr-base", Within: "wrmsr", Holds: "the FS and GS bases, and TSC_AUX", Cycles: Cycles{50, 150}, registers: []uint32{0xc0000100, 0xc0000101, 0xc0000102, 0xc0000103}},
		{Name: "wrmsr-apic", Within: "wrmsr", Holds: "the x2APIC's EOI, IPIs and timer", Cycles: Cycles{100, 500}, registers: []uint32{0x6e0, 0x80b, 0x830, 0x838, 0x83f}},
		{Name: "wrmsr-spec-ctrl", Within: "wrmsr", Holds: "SPEC_CTRL", Cycles: Cycles{100, 800}, registers: []uint32{0x48}},
		{Name: "wrmsr-ibpb", Within: "wrmsr", Holds: "PRED_CMD, which flushes the branch predictors", Cycles: Cycles{500, 3500}, registers: []uint32{0x49}},
		{Name: "wrmsr-l1d-flush", Within: "wrmsr", Holds: "FLUSH_CMD", Cycles: Cycles{1200, 1700}, registers: []uint32{0x10b}},
		{Name: "wrmsr-efer", Within: "wrmsr", Holds: "EFER", Cycles: Cycles{1800, 2700}, registers: []uint32{0xc0000080}},
		{Name: "rdmsr", Holds: "RDMSR", Cycles: Cycles{70, 130}, patterns: []pattern{op2(0x0f32)}},
		{Name: "rdtsc", Holds: "RDTSC and RDTSCP", Cycles: Cycles{25, 40}, Common: true, patterns: []pattern{op2(0x0f31), op3(0x0f01f9)}},
		{Name: "xsetbv", Holds: "XSETBV", Cycles: Cycles{100, 250}, patterns: []pattern{op3(0x0f01d1)}},
		{Name: "xsave", Holds: "XSAVE, XRSTOR and their variants", Cycles: Cycles{80, 250}, patterns: []pattern{
			inMemory(0x0fae, 0), inMemory(0x0fae, 1), inMemory(0x0fae, 4).without(other), inMemory(0x0fae, 5), inMemory(0x0fae, 6).without(other),
			inMemory(0x0fc7, 3), inMemory(0x0fc7, 4), inMemory(0x0fc7, 5),
		}},
		{Name: "fence", Holds: "the fences", Cycles: Cycles{1, 80}, Common: true},
		{Name: "lfence", Within: "fence", Holds: "LFENCE", Cycles: Cycles{4, 20}, Common: true, patterns: []pattern{op3(0x0faee8).without(other)}},
		{Name: "mfence", Within: "fence", Holds: "MFENCE", Cycles: Cycles{33, 80}, Common: true, patterns: []pattern{op3(0x0faef0).without(other)}},
		{Name: "sfence", Within: "fence", Holds: "SFENCE", Cycles: Cycles{1, 40}, Common: true, patterns: []pattern{op3(0x0faef8).without(other)}},
		{Name: "serialising", Holds: "SERIALIZE, and others that empty the pipeline", Cycles: Cycles{30, 650}, patterns: []pattern{op3(0x0f01e8).without(other)}},
		{Name: "cpuid", Within: "serialising", Holds: "CPUID", Cycles: Cycles{100, 650}, patterns: []pattern{op2(0x0fa2)}},
		{Name: "iret", Within: "serialising", Holds: "IRET", Cycles: Cycles{100, 400}, patterns: []pattern{op1(0xcf)}},
		{Name: "table-load", Within: "serialising", Holds: "LGDT, LIDT, LLDT and LTR", Cycles: Cycles{30, 650}, patterns: []pattern{
			inMemory(0x0f01, 2), inMemory(0x0f01, 3), group(0x0f00, 2), group(0x0f00, 3),
		}},
		{Name: "locked", Holds: "a LOCK prefix, and XCHG with memory", Cycles: Cycles{8, 25}, Common: true, patterns: []pattern{
			{lock, lock}, op1(0x86).without(register1), op1(0x87).without(register1),
		}},
		{Name: "cr-write", Holds: "a write to a control register or to PKRU", Cycles: Cycles{20, 300}},
		{Name: "mov-cr", Within: "cr-write", Holds: "MOV to a control register, and CLTS", Cycles: Cycles{70, 300}, patterns: []pattern{op2(0x0f22), op2(0x0f06)}},
		{Name: "wrpkru", Within: "cr-write", Holds: "WRPKRU", Cycles: Cycles{20, 30}, patterns: []pattern{op3(0x0f01ef).without(other)}},
		{Name: "cr-read", Holds: "MOV from a control or debug register", Cycles: Cycles{5, 50}, patterns: []pattern{op2(0x0f20), op2(0x0f21)}},
		{Name: "dr-write", Holds: "MOV to a debug register", Cycles: Cycles{75, 200}, patterns: []pattern{op2(0x0f23)}},
		{Name: "tlb-flush", Holds: "INVLPG, INVLPGA, INVLPGB, INVPCID, INVEPT and INVVPID", Cycles: Cycles{150, 500}, patterns: []pattern{
			inMemory(0x0f01, 7), op3(0x0f01df), op3(0x0f01fe), op3(0x0f3880), op3(0x0f3881), op3(0x0f3882),
		}},
		{Name: "cache-flush", Holds: "CLFLUSH, CLWB and WBINVD, which can take milliseconds", Cycles: Cycles{100, 500}, patterns: []pattern{
			inMemory(0x0fae, 7), inMemory(0x0fae, 6).with(other), op2(0x0f09), op2(0x0f08),
		}},
		{Name: "verw", Holds: "VERW", Cycles: Cycles{75, 270}, patterns: []pattern{group(0x0f00, 5)}},
		{Name: "vmload-vmsave", Holds: "VMLOAD and VMSAVE", Cycles: Cycles{50, 170}, patterns: []pattern{op3(0x0f01da), op3(0x0f01db)}},
		{Name: "vmread-vmwrite", Holds: "VMREAD and VMWRITE", Cycles: Cycles{10, 45}, patterns: []pattern{op2(0x0f78).without(other), op2(0x0f79).without(other)}},
	},
}
