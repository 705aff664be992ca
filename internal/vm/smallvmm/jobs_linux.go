package smallvmm

import (
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/result"
)

// jobs has the VMM's side of each workload. A job adds the vCPU, and sets what the
// VMM does when the guest asks.
var jobs = map[string]func(*vmm){
	"xsave":          xsave,
	"cpu-state":      withXSAVE,
	"fp-switch":      alone,
	"debug-regs":     alone,
	"debug-switch":   alone,
	"xapic":          alone,
	"nmi":            alone,
	"paravirt":       alone,
	"smi":            smi,
	"irq-line":       irqLine,
	"irqfd":          irqfd,
	"irqfd-level":    irqfdLevel,
	"rewire":         rewire,
	"pmu":            pmu,
	"halt-polled":    halts,
	"halt-slept":     halts,
	"halt-mixed":     halts,
	"nested-exit":    nested,
	"nested-fault":   func(v *vmm) { nested(v); v.refault() },
	"vm-life":        func(v *vmm) { v.lives(1) },
	"vm-life-64":     func(v *vmm) { v.lives(64) },
	"dirty-bitmap":   dirtyBitmap,
	"dirty-ring":     dirtyRing,
	"dirty-toggle":   dirtyToggle,
	"memslot":        memslot,
	"huge-anon":      func(v *vmm) { v.remap(hugeAnonymous()) },
	"huge-shared":    func(v *vmm) { v.remap(hugeShared()) },
	"reclaim":        reclaim,
	"copy-on-write":  copyOnWrite,
	"demand-page":    func(v *vmm) { v.demandPage(false) },
	"async-fault":    asyncFault,
	"guest-state":    func(v *vmm) { v.withXCR0(3) },
	"cr-toggle":      alone,
	"kvmclock":       kvmclock,
	"vhost-stream":   vhostStream,
	"dma-hcalls":     dmaHcalls,
	"memory-hcalls":  func(v *vmm) { v.withHcalls(pageInit, invalidateTLB) },
	"xics":           xics,
	"xics-devices":   xicsDevices,
	"mmio-mixed":     alone,
	"exception":      sError,
	"mmio-coalesced": coalesced,
	"its":            msi,
	"vm-state":       vmState,
	"sysreg-mixed":   alone,
	"dirty-split":    dirtySplit,
	"mmio-wide":      alone,

	"ipi-running":        crowd,
	"overcommit":         crowd,
	"fault-crowd":        func(v *vmm) { crowd(v); v.refault() },
	"fault-invalidate":   faultInvalidate,
	"vcpu-move":          func(v *vmm) { v.move(1, newClock) },
	"vcpu-move-unsynced": func(v *vmm) { v.move(clockVCPUs, oldClock) },
}

// alone leaves the work to the guest.
func alone(v *vmm) {
	v.addVCPUs(1)
	v.step = func() uint32 { return 0 }
}

func halts(v *vmm) {
	v.addVCPUs(1)
	v.statistics = polling
}

const hasXSAVE = 1 << 26

func withXSAVE(v *vmm) {
	if features(v.kvm).leaf(1).ecx&hasXSAVE == 0 {
		panic(lack("this host's KVM offers no XSAVE"))
	}
	alone(v)
}

// xsave turns on all state but AMX, half of which Linux before 6.4 offers and then refuses.
func xsave(v *vmm) {
	const amx = 3 << 17
	v.withXCR0(features(v.kvm).leaf(0xd).eax &^ amx)
}

// withXCR0 sets it for the guest, since KVM never hears of the guest's own XSETBV under QEMU 7.2's SVM.
func (v *vmm) withXCR0(value uint32) {
	const registers, number = 1, 0
	withXSAVE(v)
	pass(v.vcpus[0], setXCRs, &[49]uint64{registers, number, uint64(value)})
}

// The MSRs that turn kvmclock on. KVM keeps no master clock for a guest that uses the old one.
const oldClock, newClock = 0x12, 0x4b564d01

// clockVCPUs is the size of a VM whose clock is measured. An update may concern them all.
const clockVCPUs = 8

func kvmclock(v *vmm) {
	const stable = 2
	v.addVCPUs(clockVCPUs)
	v.last = func() result.Figure {
		var clock [12]uint32
		pass(v.vm, getClock, &clock)
		return result.Figure{Name: "master-clock", Value: float64(clock[2] & stable / stable), Higher: true, Slack: 0.5}
	}
}

// off reports whether a parameter of one of KVM's modules is there, and turned off.
func off(module, parameter string) bool {
	value, _ := os.ReadFile("/sys/module/" + module + "/parameters/" + parameter)
	return strings.HasPrefix(string(value), "N") || strings.HasPrefix(string(value), "0")
}

func nested(v *vmm) {
	const hasVMX, hasSVM, hasNPT = 1 << 5, 1 << 2, 1
	cpu := features(v.kvm)
	svm := cpu.leaf(0x80000001).ecx&hasSVM != 0
	switch {
	case !svm && cpu.leaf(1).ecx&hasVMX == 0:
		panic(lack("this host's KVM runs no nested guests; load kvm_intel or kvm_amd with nested=1"))
	case svm && cpu.leaf(0x8000000a).edx&hasNPT == 0, !svm && off("kvm_intel", "ept"):
		panic(lack("its guest hypervisor needs nested paging (EPT or NPT), which is off on this host"))
	}
	v.addVCPUs(1)
}

const noCounters lack = "this host's KVM offers no performance counters"

// pmu tells an x86 guest its first counter's two MSRs.
func pmu(v *vmm) {
	if runtime.GOARCH == "arm64" {
		armPMU(v)
		return
	}
	const intelSelect, intelCount, amdSelect, amdCount, hasAMDCounters = 0x186, 0xc1, 0xc0010200, 0xc0010201, 1 << 23
	switch cpu := features(v.kvm); {
	case cpu.leaf(0xa).eax>>8&0xff > 0:
		v.answers = []uint32{intelSelect, intelCount}
	case cpu.leaf(0x80000001).ecx&hasAMDCounters != 0 && !off("kvm", "enable_pmu"):
		v.answers = []uint32{amdSelect, amdCount}
	default:
		panic(noCounters)
	}
	v.addVCPUs(1)
}

// lives makes and destroys another VM at each question.
func (v *vmm) lives(vcpus int) {
	if int(v.vm.has(capMaxVCPUs)) < vcpus {
		panic(lack("this host's KVM allows too few vCPUs"))
	}
	v.addVCPUs(1)
	create, furnish, add, enter, destroy := v.timer("create-vm"), v.timer("add-memory"), v.timer("create-vcpus"), v.timer("first-run"), v.timer("destroy-vm")
	// Most of destroying a VM is waiting, for a number of the kernel's ticks that varies.
	work := v.timer("destroy-vm-cpu")
	work.clock, destroy.Slack = unix.CLOCK_THREAD_CPUTIME_ID, float64(15*time.Millisecond)
	ram := anonymous(ramSize, unix.MADV_NOHUGEPAGE)
	v.step = func() uint32 {
		// The kernel skips some waits for a VM that closely follows another.
		pause(40 * time.Millisecond)
		var m *machine
		create.time(func() { m = newMachine(v.kvm, ram) })
		furnish.time(m.furnish)
		add.time(func() { m.addVCPUs(vcpus) })
		enter.time(func() {
			for i, vcpu := range m.vcpus { // KVM puts off some work until a vCPU first runs.
				m.shared[i][immediateExit] = 1
				if _, errno := vcpu.try(runVCPU, 0); errno != unix.EINTR {
					check(runVCPU.name, errno)
				}
			}
		})
		destroy.time(func() { work.time(m.destroy) })
		return 0
	}
}
