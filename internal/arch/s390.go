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

var s390Intercepts = map[uint64]string{
	0x0: "Host interruption", 0x4: "Instruction", 0x8: "Program interruption",
	0xc: "Instruction and program interruption", 0x10: "External request", 0x14: "External interruption",
	0x18: "I/O request", 0x1c: "Wait state", 0x20: "Validity", 0x28: "Stop request", 0x2c: "Operation exception",
	0x38: "Partial-execution", 0x3c: "I/O interruption", 0x40: "I/O instruction", 0x48: "Timing subset",
}

var s390Instructions = map[uint64]string{
	0xa: "SVC", 0x80: "SSM", 0x82: "LPSW", 0x83: "DIAG", 0xac: "STNSM", 0xad: "STOSM", 0xae: "SIGP", 0xb1: "LRA",
	0xb6: "STCTL", 0xb7: "LCTL", 0xee: "PLO", 0x101: "0x01 PR", 0x104: "0x01 PTFF", 0x107: "0x01 SCKPF",
	0xaa00: "0xAA RINEXT", 0xaa01: "0xAA RION", 0xaa02: "0xAA TRIC", 0xaa03: "0xAA RIOFF", 0xaa04: "0xAA RIEMIT",
	0xb202: "0xB2 STIDP", 0xb204: "0xB2 SCK", 0xb205: "0xB2 STCK", 0xb206: "0xB2 SCKC", 0xb207: "0xB2 STCKC",
	0xb208: "0xB2 SPT", 0xb209: "0xB2 STPT", 0xb20d: "0xB2 PTLB", 0xb210: "0xB2 SPX", 0xb211: "0xB2 STPX",
	0xb212: "0xB2 STAP", 0xb214: "0xB2 SIE", 0xb216: "0xB2 SETR", 0xb217: "0xB2 STETR", 0xb218: "0xB2 PC",
	0xb220: "0xB2 SERVC", 0xb221: "0xB2 IPTE", 0xb228: "0xB2 PT", 0xb229: "0xB2 ISKE", 0xb22a: "0xB2 RRBE",
	0xb22b: "0xB2 SSKE", 0xb22c: "0xB2 TB", 0xb22e: "0xB2 PGIN", 0xb22f: "0xB2 PGOUT", 0xb230: "0xB2 CSCH",
	0xb231: "0xB2 HSCH", 0xb232: "0xB2 MSCH", 0xb233: "0xB2 SSCH", 0xb234: "0xB2 STSCH", 0xb235: "0xB2 TSCH",
	0xb236: "0xB2 TPI", 0xb237: "0xB2 SAL", 0xb238: "0xB2 RSCH", 0xb239: "0xB2 STCRW", 0xb23a: "0xB2 STCPS",
	0xb23b: "0xB2 RCHP", 0xb23c: "0xB2 SCHM", 0xb240: "0xB2 BAKR", 0xb248: "0xB2 PALB", 0xb24c: "0xB2 TAR",
	0xb250: "0xB2 CSP", 0xb254: "0xB2 MVPG", 0xb256: "0xB2 STHYI", 0xb258: "0xB2 BSG", 0xb25a: "0xB2 BSA",
	0xb25f: "0xB2 CHSC", 0xb274: "0xB2 SIGA", 0xb276: "0xB2 XSCH", 0xb278: "0xB2 STCKE", 0xb27c: "0xB2 STCKF",
	0xb27d: "0xB2 STSI", 0xb2b0: "0xB2 STFLE", 0xb2b1: "0xB2 STFL", 0xb2b2: "0xB2 LPSWE", 0xb2f8: "0xB2 TEND",
	0xb2fc: "0xB2 TABORT", 0xb91e: "0xB9 KMAC", 0xb928: "0xB9 PCKMO", 0xb92a: "0xB9 KMF", 0xb92b: "0xB9 KMO",
	0xb92d: "0xB9 KMCTR", 0xb92e: "0xB9 KM", 0xb92f: "0xB9 KMC", 0xb93e: "0xB9 KIMD", 0xb93f: "0xB9 KLMD",
	0xb98a: "0xB9 CSPG", 0xb98d: "0xB9 EPSW", 0xb98e: "0xB9 IDTE", 0xb98f: "0xB9 CRDTE", 0xb99c: "0xB9 EQBS",
	0xb9a2: "0xB9 PTF", 0xb9ab: "0xB9 ESSA", 0xb9ae: "0xB9 RRBM", 0xb9af: "0xB9 PFMF", 0xc801: "0xC8 ECTG",
	0xe303: "0xE3 LRAG", 0xe313: "0xE3 LRAY", 0xe325: "0xE3 NTSTG", 0xe500: "0xE5 LASP", 0xe501: "0xE5 TPROT",
	0xe560: "0xE5 TBEGIN", 0xe561: "0xE5 TBEGINC", 0xeb25: "0xEB STCTG", 0xeb2f: "0xEB LCTLG", 0xeb60: "0xEB LRIC",
	0xeb61: "0xEB STRIC", 0xeb62: "0xEB MRIC", 0xeb8a: "0xEB SQBS",
}

var s390Orders = map[uint64]string{
	0x1: "SIGP sense", 0x2: "SIGP external call", 0x3: "SIGP emergency signal", 0x4: "SIGP start", 0x5: "SIGP stop",
	0x6: "SIGP restart", 0x9: "SIGP stop and store status", 0xb: "SIGP initial cpu reset", 0xc: "SIGP cpu reset",
	0xd: "SIGP set prefix", 0xe: "SIGP store status at address", 0x12: "SIGP set architecture",
	0x13: "SIGP conditional emergency signal", 0x15: "SIGP sense running", 0x16: "SIGP set multithreading",
	0x17: "SIGP store additional status at address",
}

var s390Diagnoses = map[uint64]string{
	0x10: "DIAG (0x10) release pages", 0x44: "DIAG (0x44) time slice end", 0x9c: "DIAG (0x9c) time slice end directed",
	0x204: "DIAG (0x204) logical-cpu utilization", 0x258: "DIAG (0x258) page-reference services",
	0x288: "DIAG (0x288) watchdog functions", 0x308: "DIAG (0x308) ipl functions",
	0x500: "DIAG (0x500) KVM virtio functions", 0x501: "DIAG (0x501) KVM breakpoint",
}

var s390Programs = map[uint64]string{
	0x1: "Prog Operation", 0x2: "Prog Privileged Operation", 0x3: "Prog Execute", 0x4: "Prog Protection",
	0x5: "Prog Addressing", 0x6: "Prog Specification", 0x7: "Prog Data", 0x8: "Prog Fixedpoint overflow",
	0x9: "Prog Fixedpoint divide", 0xa: "Prog Decimal overflow", 0xb: "Prog Decimal divide",
	0xc: "Prog HFP exponent overflow", 0xd: "Prog HFP exponent underflow", 0xe: "Prog HFP significance",
	0xf: "Prog HFP divide", 0x10: "Prog Segment translation", 0x11: "Prog Page translation",
	0x12: "Prog Translation specification", 0x13: "Prog Special operation", 0x15: "Prog Operand",
	0x16: "Prog Trace table", 0x17: "Prog ASNtranslation specification", 0x1c: "Prog Spaceswitch event",
	0x1d: "Prog HFP square root", 0x1f: "Prog PCtranslation specification", 0x20: "Prog AFX translation",
	0x21: "Prog ASX translation", 0x22: "Prog LX translation", 0x23: "Prog EX translation",
	0x24: "Prog Primary authority", 0x25: "Prog Secondary authority", 0x26: "Prog LFXtranslation exception",
	0x27: "Prog LSXtranslation exception", 0x28: "Prog ALET specification", 0x29: "Prog ALEN translation",
	0x2a: "Prog ALE sequence", 0x2b: "Prog ASTE validity", 0x2c: "Prog ASTE sequence", 0x2d: "Prog Extended authority",
	0x2e: "Prog LSTE sequence", 0x2f: "Prog ASTE instance", 0x30: "Prog Stack full", 0x31: "Prog Stack empty",
	0x32: "Prog Stack specification", 0x33: "Prog Stack type", 0x34: "Prog Stack operation",
	0x39: "Prog Region first translation", 0x3a: "Prog Region second translation",
	0x3b: "Prog Region third translation", 0x40: "Prog Monitor event", 0x80: "Prog PER event",
	0x119: "Prog Crypto operation",
}
