package arch

import (
	"bytes"
	"encoding/binary"
	"strconv"
)

// The tracepoints in this file say more about an exit than its reason and its time.
// A capture enables them only when it is asked to.

// Scheduler are the scheduler's tracepoints. A capture needs no sched_waking.
var Scheduler = []Tracepoint{
	{System: "sched", Name: "sched_switch", Kind: Leave, Need: Required, Flags: Twin, VCPU: "prev_pid", Comm: "prev_comm", Aux: "prev_state",
		Adjust: func(e *Event, state uint64) {
			const sleepStates = 0xff // The mark of a preemption lies above them in every release.
			if state&sleepStates != 0 {
				e.Flags |= Idle
			}
		},
		Twin: &Tracepoint{Kind: Arrive, VCPU: "next_pid", Comm: "next_comm"}},
	{System: "sched", Name: "sched_wakeup", Kind: Wake, Need: Required, VCPU: "pid"},
}

var waking = Tracepoint{System: "sched", Name: "sched_waking", Kind: Wake, VCPU: "pid"}

// Sleep is the tracepoint that ends a halt's wait.
var Sleep = Tracepoint{System: "kvm", Name: "kvm_vcpu_wakeup", Kind: Slept, Code: "ns"}

// Faults has the tracepoint that gives a page fault's address, by architecture.
var Faults = map[string]Tracepoint{
	"amd64": {System: "kvm", Name: "kvm_page_fault", Kind: Fault, Need: Required, Code: "fault_address"},
	"arm64": {System: "kvm", Name: "kvm_guest_fault", Kind: Fault, Need: Required, Code: "ipa"},
}

// TaskName is a task's name as the kernel keeps it, in the form of an event's Code and Address.
type TaskName [2]uint64

// NewTaskName keeps the first 16 bytes of a name.
func NewTaskName(name []byte) TaskName {
	var b [16]byte
	copy(b[:], name)
	return TaskName{binary.LittleEndian.Uint64(b[:]), binary.LittleEndian.Uint64(b[8:])}
}

func (n TaskName) String() string {
	name, _, _ := bytes.Cut(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, n[0]), n[1]), []byte{0})
	return string(bytes.ToValidUTF8(name, []byte("?")))
}

// returnFailed marks the code of a return that holds an error's number.
const returnFailed = 1 << 32

// explainReturn puts the error in place of the reason, which is then stale.
func explainReturn(e *Event, status uint64) {
	const interrupted, exitIntr = 4, 10
	switch errno := -int64(int32(status)); {
	case errno == interrupted:
		e.Code = exitIntr
	case errno > 0:
		e.Code = returnFailed | uint64(errno)
	}
}

// ReturnName spells the code of a Userspace event.
func ReturnName(code uint64) string {
	switch {
	case code < uint64(len(returns)):
		return returns[code]
	case code&returnFailed != 0:
		return "error " + strconv.FormatUint(code&^returnFailed, 10)
	}
	return "KVM_EXIT_" + strconv.FormatUint(code, 10)
}

// StopsVCPU reports whether a return, as [ReturnName] spells it, is the last that a
// vCPU makes when its VM is paused or shut down.
func StopsVCPU(name string) bool {
	return name == "KVM_EXIT_INTR" || name == "KVM_EXIT_SYSTEM_EVENT" || name == "KVM_EXIT_SHUTDOWN"
}

var returns = prefixed("KVM_EXIT_", []string{
	"UNKNOWN", "EXCEPTION", "IO", "HYPERCALL", "DEBUG", "HLT", "MMIO", "IRQ_WINDOW_OPEN", "SHUTDOWN", "FAIL_ENTRY",
	"INTR", "SET_TPR", "TPR_ACCESS", "S390_SIEIC", "S390_RESET", "DCR", "NMI", "INTERNAL_ERROR", "OSI", "PAPR_HCALL",
	"S390_UCONTROL", "WATCHDOG", "S390_TSCH", "EPR", "SYSTEM_EVENT", "S390_STSI", "IOAPIC_EOI", "HYPERV", "ARM_NISV", "X86_RDMSR",
	"X86_WRMSR", "DIRTY_RING_FULL", "AP_RESET_HOLD", "X86_BUS_LOCK", "XEN", "RISCV_SBI", "RISCV_CSR", "NOTIFY", "LOONGARCH_IOCSR", "MEMORY_FAULT",
	"TDX", "ARM_SEA", "ARM_LDST64B", "SNP_REQ_CERTS",
})

func prefixed(prefix string, names []string) []string {
	for i := range names {
		names[i] = prefix + names[i]
	}
	return names
}
