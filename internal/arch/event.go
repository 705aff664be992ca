// Package arch says what each architecture's KVM tracepoints mean. An
// architecture is run-time data, so any machine reads any recording.
package arch

import (
	"bytes"
	"encoding/binary"
	"strconv"
)

// Event is one tracepoint hit, reduced to what pairing needs. It holds no
// pointers, so that queues of events cost the collector nothing.
type Event struct {
	// Time is in nanoseconds.
	Time uint64
	// Code is the reason, hypercall, address, port or MSR, as named by Set.
	// For Lost it is the number of events lost, or 0 when that is not known.
	// For Leave and Arrive, Code and Address together are a [TaskName].
	Code uint64
	// Address is the guest's program counter at an Exit.
	Address uint64
	// Process and Thread are 0 when they are not known.
	Process, Thread int32
	// VCPU is -1 when the event does not give it. For Leave, Arrive and Wake it is the
	// kernel's id of the task that the event is about.
	VCPU  int32
	Kind  Kind
	Set   Set
	Flags Flags
}

// Kind is the part that an event plays in an exit.
type Kind uint8

// The kinds of event.
const (
	// Entry ends an exit.
	Entry Kind = iota + 1
	// Exit begins one.
	Exit
	// Refine replaces the reason of the open exit with a more exact one.
	Refine
	// Detail is a hypercall, address, port or MSR that the open exit carries.
	Detail
	// CallDone is where the kernel stops handling a POWER hcall.
	CallDone
	// Userspace is where the kernel hands the exit to the VMM.
	Userspace
	// Wait says whether the open exit is idle, by its Idle flag.
	Wait
	// Fault gives the address in guest memory that the open exit is a page fault at.
	Fault
	// Nested says that the open exit is a nested guest's. It repeats the exit's reason.
	Nested
	// Lost marks a gap in the trace.
	Lost
	// Slept ends a halt's wait, whose nanoseconds are its Code. It and the later kinds
	// play no part in pairing.
	Slept
	// Leave is where a task leaves its CPU: to sleep if it is Idle, and else runnable.
	Leave
	// Arrive follows a Leave at once, and gives the task that gets the CPU.
	Arrive
	// Wake makes a task runnable.
	Wake
	// Trips is no tracepoint's. It stands for a row of whole exits, which a reader has paired where they lay.
	Trips
)

// Flags qualify an event.
type Flags uint8

// The flags of an event.
const (
	// Idle marks an exit that the event's fields, not its reason, show as idle.
	Idle Flags = 1 << iota
	// Shared marks an event that one thread may emit for several vCPUs.
	Shared
	// Early marks a detail that perf ignores, and that a later event may repeat: an
	// unsatisfied MMIO read, a fast write, or a port taken from the exit's own fields.
	Early
	// Untimed marks an event that lacks a time or a thread, and so can be
	// counted but not paired.
	Untimed
	// Twin marks an event whose tracepoint gives a second one.
	Twin
	// Reasoned marks a Userspace event whose Code is for [ReturnName].
	Reasoned
	// Elsewhere marks an entry on a CPU whose exits are not traced. It can only end an exit.
	Elsewhere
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
