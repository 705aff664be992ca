// Package arch says what each architecture's KVM tracepoints mean. An
// architecture is run-time data, so any machine reads any recording.
package arch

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
