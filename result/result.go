// Package result is kvmbench's data model and its versioned JSON form.
//
// A [Result] holds workloads, a [Workload] holds boots, and a [Boot] holds one
// [Row] for each reason that the guest exited. Boots stay apart because the
// boot, not the exit, is the sample that a comparison tests.
//
// Times are nanoseconds. On the instruction clock one nanosecond is one
// instruction.
package result

import "time"

// Kinds of row. Every exit is a VMExit row. An exit that carries a hypercall,
// address, port or MSR is also a row of that kind, with the whole exit's time.
const (
	VMExit = "vmexit"
	HCall  = "hcall"
	MMIO   = "mmio"
	IOPort = "ioport"
	MSR    = "msr"
	// Nested takes the place of VMExit for the exits of a nested guest.
	Nested = "nested"
	// Counter is one of KVM's statistics or tracepoint counts. Counters overlap
	// each other and the exits, and one that has no row is unknown.
	Counter = "counter"
)

// Clocks that a result can be measured on.
const (
	ClockWall         = "ns"
	ClockInstructions = "instructions"
)

// Result is one run, one recording, or a baseline made of several runs.
type Result struct {
	Created   time.Time  `json:"created,omitzero"`
	Origin    Origin     `json:"origin"`
	Workloads []Workload `json:"workloads"`
}

// Origin says where and how a result was measured. Empty means unknown.
type Origin struct {
	// Tool is the version of kvmbench.
	Tool string `json:"tool,omitempty"`
	// Edition numbers the set of workloads that this version shipped, from 0.
	Edition int `json:"edition,omitempty"`
	// Host is the machine's name.
	Host string `json:"host,omitempty"`
	// Arch is amd64, arm64, ppc64le, s390x, riscv64 or loong64.
	Arch string `json:"arch,omitempty"`
	CPU  string `json:"cpu,omitempty"`
	// Chip tells apart processors whose CPU is the same, such as Graviton2 and
	// Ampere Altra. Its first word says where the rest comes from.
	Chip      string `json:"chip,omitempty"`
	CPUs      int    `json:"cpus,omitempty"`
	Microcode string `json:"microcode,omitempty"`
	// Kernel is the host kernel's release (uname -r).
	Kernel string `json:"kernel,omitempty"`
	// KernelBuild tells builds of one release apart (uname -v).
	KernelBuild string `json:"kernel_build,omitempty"`
	// Commit is that of the tree that was built, where git knows it. Compiler is the
	// host kernel's, and Config is the digest of its configuration.
	Commit   string `json:"commit,omitempty"`
	Compiler string `json:"compiler,omitempty"`
	Config   string `json:"config,omitempty"`
	Cmdline  string `json:"cmdline,omitempty"`
	// QEMU is the version of the QEMU that ran the guests.
	QEMU     string   `json:"qemu,omitempty"`
	QEMUArgs []string `json:"qemu_args,omitempty"`
	// KVMParams maps MODULE.NAME to its value.
	KVMParams   map[string]string `json:"kvm_params,omitempty"`
	Mitigations map[string]string `json:"mitigations,omitempty"`
	// Nested is true when the host is itself a virtual machine.
	Nested bool `json:"nested,omitempty"`
	// Lab is the version of the emulator, and is empty for a native run.
	Lab string `json:"lab,omitempty"`
	// Parts maps each part of the lab to the digest of its contents: emulator,
	// kernel, modules, qemu (with its libraries), firmware and busybox.
	Parts map[string]string `json:"parts,omitempty"`
	// Setup names the lab's set-up script and the hash of its contents.
	Setup string `json:"setup,omitempty"`
	// Clock is ClockWall or ClockInstructions.
	Clock string `json:"clock"`
	// Capture is how events were collected: tracefs, perf_event, bpf, text or table.
	Capture     string `json:"capture,omitempty"`
	GuestKernel string `json:"guest_kernel,omitempty"`
	// Conditions are facts about how the guests ran that change what hardware
	// measures, such as "APIC acceleration": "active".
	Conditions map[string]string `json:"conditions,omitempty"`
	// Flags are the flags of "kvmbench run" that choose this configuration.
	Flags []string `json:"flags,omitempty"`
	// KernelLog is nil when the host kernel's log was not looked at, or could not be read.
	KernelLog *KernelLog `json:"kernel_log,omitempty"`
}

// KernelLog is what the host's kernel printed: in a lab from its boot on, and
// natively during the run.
type KernelLog struct {
	// Faults has a line for each distinct WARNING, oops, BUG and stall, and for a
	// taint by one of those. The lines have no time stamps, addresses, CPUs or pids.
	Faults []string `json:"faults,omitempty"`
}

// Workload is the boots of one workload, or the files of one import.
type Workload struct {
	Name string `json:"name"`
	// Hash identifies the workload's definition. Recordings have none.
	Hash string `json:"hash,omitempty"`
	// Since is the [Origin.Edition] that added the workload. A base from an earlier
	// one is not expected to have it.
	Since int `json:"since,omitempty"`
	// Causes lists the rows that the workload exists to cause.
	Causes []Key `json:"causes,omitempty"`
	// Missing lists those of Causes that the boots did not make, or made far too few of.
	Missing []Key `json:"missing,omitempty"`
	// Loop is true when the workload is one exit in a loop, so that its round
	// trip and its traced cost measure the same thing.
	Loop bool `json:"loop,omitempty"`
	// Varies is true when the workload's boots differ even on the instruction clock,
	// although it has Causes.
	Varies bool `json:"varies,omitempty"`
	// Contended is true when its vCPUs meet other vCPUs or threads, whose work a lab
	// counts in their exits.
	Contended bool `json:"contended,omitempty"`
	// Test is true for a test of kvm-unit-tests or a selftest, which passes or fails.
	Test bool `json:"test,omitempty"`
	// Unsupported says why the workload cannot run on this host.
	Unsupported string `json:"unsupported,omitempty"`
	// Error says why the workload stopped short. Finished boots are kept.
	Error string `json:"error,omitempty"`
	Boots []Boot `json:"boots,omitempty"`
}

// Boot is one run of one workload, or one recording. A zero figure was not
// measured.
type Boot struct {
	// Run numbers, from 0, the runs that a baseline was built from.
	Run int `json:"run,omitempty"`
	// Ops is the number of operations that the guest did in the window.
	Ops uint64 `json:"ops,omitempty"`
	// Window is the time between the start and end marks, or else between the
	// first and last events. A table or a set of excerpts does not give it.
	Window uint64 `json:"window_ns,omitempty"`
	// RoundTrip is one operation timed by the guest with tracing off.
	RoundTrip float64 `json:"round_trip_ns,omitempty"`
	// HostCPU is the CPU time of the VMM's threads in the window.
	HostCPU uint64 `json:"host_cpu_ns,omitempty"`
	// Waited is the time in the measured part of the boot for which the vCPU threads,
	// or the emulator of a lab on the wall clock, were runnable but waited for a CPU.
	Waited uint64 `json:"waited_ns,omitempty"`
	// Disturbed says that Waited was too large, and that no repeat of the boot was quiet.
	Disturbed bool `json:"disturbed,omitempty"`
	// Start is the time from starting the VMM until the VM could run.
	Start uint64 `json:"start_ns,omitempty"`
	// Failure says why a test failed in this boot.
	Failure string `json:"failure,omitempty"`
	// TimedOut says that it failed only by being stopped at its limit.
	TimedOut bool `json:"timed_out,omitempty"`
	// Figures are the workload's own.
	Figures []Figure `json:"figures,omitempty"`
	// Tick is the step of the time stamps, where they were rounded.
	Tick   uint64 `json:"tick_ns,omitempty"`
	Losses Losses `json:"losses,omitzero"`
	// Warnings are caveats about the evidence, such as a coarse clock.
	Warnings []string `json:"warnings,omitempty"`
	Rows     []Row    `json:"rows"`
	// Names maps a VM's process id to the name that QEMU's -name gave it. Recordings keep them.
	Names map[int]string `json:"vm_names,omitempty"`
	// Partial lists the kinds of row of which Rows holds only some.
	Partial []Partial `json:"partial,omitempty"`
	// Scheduled says that the trace had the scheduler's events.
	Scheduled bool `json:"scheduled,omitempty"`
	// Steps are the lengths of time that [Row.OverTime] counts in. Recordings have them.
	Steps Steps `json:"steps,omitzero"`
	// Sites are the guest addresses that exited most, for each VM and kind of row.
	Sites []Site `json:"sites,omitempty"`
	// Pages are the pages of guest memory that faulted most.
	Pages []Site `json:"pages,omitempty"`
	// Slowest are the longest non-idle exits, for each VM and kind of row.
	Slowest []Exit `json:"slowest,omitempty"`
	// Profile is what the lab counted in the timed operations.
	Profile *Profile `json:"profile,omitempty"`
}

// Losses accounts for the events that are in no row.
type Losses struct {
	// Lost counts events that the kernel dropped.
	Lost uint64 `json:"lost,omitempty"`
	// Gaps counts the places where events are missing, when their number is not known.
	Gaps uint64 `json:"gaps,omitempty"`
	// Unpaired counts exits and entries whose partner is missing.
	Unpaired uint64 `json:"unpaired,omitempty"`
	// OutOfOrder counts events stamped before their predecessor.
	OutOfOrder uint64 `json:"out_of_order,omitempty"`
	// Unfinished counts exits that had not re-entered when the trace ended.
	Unfinished uint64 `json:"unfinished,omitempty"`
}

// Add adds other's counts to l.
func (l *Losses) Add(other Losses) {
	l.Lost += other.Lost
	l.Gaps += other.Gaps
	l.Unpaired += other.Unpaired
	l.OutOfOrder += other.OutOfOrder
	l.Unfinished += other.Unfinished
}

// Site counts the exits of one reason at one guest address.
type Site struct {
	VM      int    `json:"vm,omitempty"`
	Address uint64 `json:"address"`
	Reason  string `json:"reason"`
	Count   uint64 `json:"count"`
	// Event is the kind of row that the exits have besides VMExit, if any.
	Event string `json:"event,omitempty"`
	// Function is the place of Address in the guest's code, as NAME+OFFSET.
	Function string `json:"function,omitempty"`
}

// Exit is a single exit.
type Exit struct {
	// At is the exit's time stamp, on the trace's clock.
	At       uint64 `json:"at_ns"`
	Duration uint64 `json:"duration_ns"`
	Reason   string `json:"reason"`
	// Detail is the hypercall, address, port or MSR that the exit carried.
	Detail  string `json:"detail,omitempty"`
	Address uint64 `json:"address,omitempty"`
	VM      int    `json:"vm,omitempty"`
	VCPU    int    `json:"vcpu,omitempty"`
	Thread  int    `json:"thread,omitempty"`
	// Event is the kind of row that Detail is the reason of.
	Event string `json:"event,omitempty"`
	// Function is the place of Address in the guest's code, as NAME+OFFSET.
	Function string `json:"function,omitempty"`
	// These parts of Duration mean what they do in a [Row]. PreemptedBy names the
	// task that had the CPU longest.
	VMMTime     uint64 `json:"vmm_ns,omitempty"`
	Preempted   uint64 `json:"preempted_ns,omitempty"`
	Blocked     uint64 `json:"blocked_ns,omitempty"`
	PreemptedBy string `json:"preempted_by,omitempty"`
}

// Workload returns the workload with the given name, or nil.
func (r *Result) Workload(name string) *Workload {
	for i := range r.Workloads {
		if r.Workloads[i].Name == name {
			return &r.Workloads[i]
		}
	}
	return nil
}
