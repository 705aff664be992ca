package instruction

import (
	"regexp"
	"strings"
)

// ExclusiveLock is the class of the locks that keep other vCPUs waiting.
const ExclusiveLock = "exclusive-lock"

// LockHeld is the class of what runs under those of them that spin.
const LockHeld = "lock-held"

const spinLock = "_raw_spin_lock"

var writeLock, writeUnlock = names(`_raw_write_lock\w*`), names(`_raw_write_unlock\w*`)

// Locking says whether one function's call of another takes a lock of the class
// LockHeld, or releases it. An inlined release cannot be seen.
func (s *Set) Locking(caller, function string) (takes, releases bool) {
	if !strings.HasPrefix(function, "_raw_") {
		return false, false
	}
	spins := s.spinsForMMU != nil && s.spinsForMMU.MatchString(caller)
	return writeLock.MatchString(function) || spins && function == spinLock, writeUnlock.MatchString(function) || spins && function == "_raw_spin_unlock"
}

// calls are the classes of calls that are free on the lab's one CPU, and on
// hardware wait for other CPUs or make them wait.
var calls = []Class{{
	Name: ExclusiveLock, Holds: "KVM's MMU lock or any reader-writer lock taken for writing, and QEMU's global lock",
	Cost:     "other vCPUs wait while it is held",
	InKernel: []*regexp.Regexp{writeLock, names(`down_write(_killable)?|percpu_down_write`)},
	InQEMU:   names(`qemu_mutex_lock_iothread_impl|bql_lock_impl`),
}, {
	Name: "mutex", Holds: "a kernel mutex, such as a VM's own lock",
	Cost:     "other vCPUs wait if they need the same one",
	Shared:   1000,
	InKernel: []*regexp.Regexp{names(`mutex_lock(_killable|_interruptible|_io)?(_nested)?`)},
}, {
	Name: "rcu-wait", Holds: "a wait for an RCU or SRCU grace period",
	Cost:     "milliseconds",
	InKernel: []*regexp.Regexp{names(`synchronize_s?rcu|s?rcu_barrier`)},
}, {
	Name: "rcu-wait-expedited", Holds: "a wait for an expedited grace period",
	Cost:     "tens of microseconds or more, and work for other CPUs",
	InKernel: []*regexp.Regexp{names(`synchronize_s?rcu_expedited`)},
}, {
	Name: "remote-tlb-flush", Holds: "a flush of every vCPU's TLB",
	Cost:     "microseconds, and an exit on each running vCPU",
	InKernel: []*regexp.Regexp{names(`kvm_flush_remote_tlbs\w*`)},
}, {
	Name: "all-vcpus-request", Holds: "a request to all vCPUs, or to a set of them",
	Cost:     "microseconds, and an exit on each running vCPU",
	InKernel: []*regexp.Regexp{names(`kvm_make_all_cpus_request(_except)?|kvm_make_vcpus_request_mask`)},
}, {
	Name: "vcpu-kick", Holds: "a kick of one vCPU",
	Cost:     "an interrupt and an exit, if it is running",
	InKernel: []*regexp.Regexp{names(`(__)?kvm_vcpu_kick|kvmppc_fast_vcpu_kick_hv`)},
}, {
	Name: LockHeld, Holds: "an instruction that runs while KVM's MMU lock, or another spinning reader-writer lock, is spun on or held for writing",
	Cost:      "other vCPUs spin for as long",
	Threshold: 500,
}}

// Deferred is work that one function does later, and elsewhere, because another asked for it.
type Deferred struct{ Does, Asks string }

// Deferrals lists that work, so that it counts against whoever asks.
var Deferrals = []Deferred{
	{"kvm_mmu_load", "kvm_mmu_unload"}, {"kvm_mmu_load", "kvm_mmu_free_roots"},
	{"process_one_work", "queue_work_on"}, {"kthread", "kthread_create_on_node"},
}
