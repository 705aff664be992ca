// Package smallvmm is a VMM for the bare-metal guests alone. It makes
// the calls to KVM that QEMU makes only in the midst of much other work, such as
// collecting dirty pages, and it starts in a fraction of QEMU's time.
//
// It is kvmbench itself, started with [Word] and a workload's name. It prints
// [Made], waits for a line of input, and then passes the guest's console through.
package smallvmm

// Word is the first argument that makes kvmbench the small VMM.
const Word = "kvmbench-small-vmm"

// What the VMM adds to a guest's console.
const (
	// Made says that the VM is ready to run. The ids of its threads other than the first
	// follow, if they want CPUs of their own, or else catalog.Lacks.
	Made = "kvmbench: made"
	// Figures answers a line of input once the guest is done. A JSON list of result.Figure follows it.
	Figures = "kvmbench: figures "
)
