package arch

var s390 = Arch{
	Name:     "s390x",
	Machines: []string{"s390x", "s390"},
	Tracepoints: []Tracepoint{
		{System: "kvm", Name: "kvm_s390_sie_exit", Kind: Exit, Need: Required, Set: S390Intercept, Code: "icptcode", Address: "pswaddr", VCPU: "id"},
		{System: "kvm", Name: "kvm_s390_sie_enter", Kind: Entry, Need: Required, VCPU: "id"},
		{System: "kvm", Name: "kvm_s390_intercept_instruction", Kind: Refine, Set: S390Instruction, Code: "instruction", VCPU: "id", Adjust: s390Opcode},
		{System: "kvm", Name: "kvm_s390_handle_sigp", Kind: Refine, Set: S390SIGP, Code: "order_code", VCPU: "id"},
		{System: "kvm", Name: "kvm_s390_handle_diag", Kind: Refine, Set: S390Diagnose, Code: "code", VCPU: "id"},
		{System: "kvm", Name: "kvm_s390_intercept_prog", Kind: Refine, Set: S390Program, Code: "code", VCPU: "id"},
	},
}

// s390Opcode reduces an instruction to its opcode, whose second part lies in a
// place that depends on the first byte.
func s390Opcode(e *Event, _ uint64) {
	first := e.Code >> 56
	switch first {
	case 0x01, 0xb2, 0xb9, 0xe3, 0xe5:
		e.Code = first<<8 | e.Code>>48&0xff
	case 0xaa, 0xc8:
		e.Code = first<<8 | e.Code>>48&0xf
	case 0xeb:
		e.Code = first<<8 | e.Code>>16&0xff
	default:
		e.Code = first
	}
}
