package arch

// On POWER8 one thread enters and leaves the guest for a whole virtual core,
// so these events are all Shared.
var power = Arch{
	Name:     "ppc64le",
	Machines: []string{"ppc64le", "ppc64", "powerpc"},
	Tracepoints: []Tracepoint{
		{System: "kvm_hv", Name: "kvm_guest_exit", Kind: Exit, Need: Required, Set: PowerTrap, Flags: Shared,
			Code: "trap", Aux: "ceded", Address: "pc", VCPU: "vcpu_id", Adjust: func(e *Event, ceded uint64) {
				if ceded != 0 {
					e.Flags |= Idle
				}
			}},
		{System: "kvm_hv", Name: "kvm_guest_enter", Kind: Entry, Need: Required, Flags: Shared, VCPU: "vcpu_id"},
		{System: "kvm_hv", Name: "kvm_hcall_enter", Kind: Detail, Need: Required, Set: PowerCall, Flags: Shared, Code: "req", VCPU: "vcpu_id"},
		{System: "kvm_hv", Name: "kvm_hcall_exit", Kind: CallDone, Need: ForPerf, Flags: Shared, VCPU: "vcpu_id"},
	},
}
