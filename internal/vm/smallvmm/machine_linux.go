package smallvmm

import (
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// board is what differs between the architectures' machines.
type board struct {
	// ram is where the guest's memory starts, and image where its code goes in that.
	ram, image uint64
	// kind returns the argument of KVM_CREATE_VM.
	kind func(kvm fd) uintptr
	// before and after surround the making of the vCPUs, and reset readies each.
	before, after func(*machine)
	reset         func(m *machine, vcpu fd)
}

const (
	ramSize = 4 << 20
	// A workload's own memory is a slot of its own, this far above the guest's.
	areaSlot, areaOffset = 2, 256 << 20
)

var host = map[string]board{"amd64": pc, "arm64": virt, "ppc64le": pseries}[runtime.GOARCH]

// machine is a VM.
type machine struct {
	kvm, vm fd
	ram     []byte
	vcpus   []fd
	// shared has each vCPU's struct kvm_run.
	shared [][]byte
	// controller is the interrupt controller, where that is a device.
	controller fd
	// armFeatures are what an arm64 vCPU gets besides PSCI.
	armFeatures uint32
	// crowded has every arm64 vCPU but the first wait until the guest starts it.
	crowded bool
}

func newMachine(kvm fd, ram []byte) *machine {
	return &machine{kvm: kvm, ram: ram, vm: fd(kvm.call(createVM, host.kind(kvm)))}
}

// furnish adds the memory and the interrupt controller.
func (m *machine) furnish() {
	m.vm.setSlot(0, 0, host.ram, m.ram)
	host.before(m)
}

func (m *machine) addVCPUs(n int) {
	m.vcpus, m.shared = make([]fd, n), make([][]byte, n)
	for i := range n {
		m.vcpus[i] = fd(m.vm.call(createVCPU, uintptr(i)))
		m.shared[i] = m.vcpus[i].mmap(0, 2*pageSize) // x86 keeps a port's data in the second page.
		host.reset(m, m.vcpus[i])
	}
	host.after(m)
}

// destroy returns once KVM has freed the VM.
func (m *machine) destroy() {
	for i, vcpu := range m.vcpus {
		check("munmap", unix.Munmap(m.shared[i]))
		vcpu.close()
	}
	if m.controller != 0 {
		m.controller.close()
	}
	m.vm.close()
}

var pc = board{
	image: 0xf0000,
	kind:  func(fd) uintptr { return 0 },
	before: func(m *machine) {
		m.vm.setSlot(1, 0, 0xffff0000, m.ram[0xf0000:0x100000]) // The CPU starts in the BIOS's copy below 4 GiB.
		m.vm.call(setTSS, 0xfffbd000)
		m.vm.call(createIRQChip, 0)
	},
	reset: func(m *machine, vcpu fd) { pass(vcpu, setCPUID, features(m.kvm)) },
	after: func(*machine) {},
}

// cpuid is struct kvm_cpuid2.
type cpuid struct {
	count, _ uint32
	leaves   [256]leaf
}

type leaf struct {
	function, index, _, eax, _, ecx, edx uint32
	_                                    [3]uint32
}

var (
	supported     = cpuid{count: 256}
	readSupported sync.Once
)

// features returns all that KVM can offer an x86 guest.
func features(kvm fd) *cpuid {
	readSupported.Do(func() { pass(kvm, supportedCPUID, &supported) })
	return &supported
}

func (c *cpuid) leaf(function uint32) leaf {
	for _, l := range c.leaves[:c.count] {
		if l.function == function && l.index == 0 {
			return l
		}
	}
	return leaf{}
}

// virt has its devices where QEMU's machine of that name has them.
var virt = board{
	ram: 0x40000000, image: 0x80000,
	kind: func(kvm fd) uintptr { return min(40, kvm.has(capAddressBits)) },
	before: func(m *machine) {
		const gicV3, distributor, redistributors = 7, 2, 3
		m.controller = m.vm.newDevice(gicV3)
		m.controller.setAttribute(addressGroup, distributor, 0x08000000)
		m.controller.setAttribute(addressGroup, redistributors, 0x080a0000)
	},
	reset: func(m *machine, vcpu fd) {
		const poweredOff, psci, programCounter = 1, 1 << 2, 0x6030000000100040
		var target [8]uint32
		pass(m.vm, preferredTarget, &target)
		target[1] |= psci | m.armFeatures
		if m.crowded && vcpu != m.vcpus[0] {
			target[1] |= poweredOff
		}
		pass(vcpu, initArmVCPU, &target)
		vcpu.register(setOneReg, programCounter, &[2]uint64{0x40080000})
	},
	after: func(m *machine) {
		const initialize = 0
		m.controller.setAttribute(controlGroup, initialize, 0)
	},
}

var pseries = board{
	kind: func(kvm fd) uintptr {
		if kvm.has(capRadix) == 0 {
			panic(lack("the small VMM needs the radix MMU, and this host has a hashed page table"))
		}
		return 1 // KVM-HV
	},
	before: func(*machine) {},
	reset: func(_ *machine, vcpu fd) {
		const pc, msr, sixtyFourBits, machineChecks = 0, 5, 1 << 63, 1 << 12
		vcpu.enable(capPAPR, 0)
		pass(vcpu, setPowerRegs, &[49]uint64{pc: 0x100, msr: sixtyFourBits | machineChecks})
	},
	after: func(*machine) {},
}
