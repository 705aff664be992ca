package smallvmm

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// request is one of KVM's ioctls.
type request struct {
	name   string
	number uintptr
}

// Which way an ioctl's argument goes, as the caller sees it.
const (
	plain = iota
	write
	read
	both
)

func ioc(name string, direction, number, size uintptr) request {
	direction <<= 30
	if runtime.GOARCH == "ppc64le" {
		direction = []uintptr{1, 4, 2, 6}[direction>>30] << 29
	}
	return request{"KVM_" + name, direction | size<<16 | 0xae<<8 | number}
}

var (
	createVM        = ioc("CREATE_VM", plain, 0x01, 0)
	checkExtension  = ioc("CHECK_EXTENSION", plain, 0x03, 0)
	supportedCPUID  = ioc("GET_SUPPORTED_CPUID", both, 0x05, 8)
	createVCPU      = ioc("CREATE_VCPU", plain, 0x41, 0)
	getDirtyLog     = ioc("GET_DIRTY_LOG", write, 0x42, 16)
	setMemoryRegion = ioc("SET_USER_MEMORY_REGION", write, 0x46, 32)
	setTSS          = ioc("SET_TSS_ADDR", plain, 0x47, 0)
	createIRQChip   = ioc("CREATE_IRQCHIP", plain, 0x60, 0)
	setLine         = ioc("IRQ_LINE", write, 0x61, 8)
	addCoalesced    = ioc("REGISTER_COALESCED_MMIO", write, 0x67, 16)
	setRouting      = ioc("SET_GSI_ROUTING", write, 0x6a, 8)
	addIRQFD        = ioc("IRQFD", write, 0x76, 32)
	addIOEventFD    = ioc("IOEVENTFD", write, 0x79, 64)
	getClock        = ioc("GET_CLOCK", read, 0x7c, 48)
	runVCPU         = ioc("RUN", plain, 0x80, 0)
	setPowerRegs    = ioc("SET_REGS", write, 0x82, 392)
	setCPUID        = ioc("SET_CPUID2", write, 0x90, 8)
	setEvents       = ioc("SET_VCPU_EVENTS", write, 0xa0, 64)
	getTSCKilohertz = ioc("GET_TSC_KHZ", plain, 0xa3, 0)
	enableCap       = ioc("ENABLE_CAP", write, 0xa3, 104)
	signalMSI       = ioc("SIGNAL_MSI", write, 0xa5, 32)
	setXCRs         = ioc("SET_XCRS", write, 0xa7, 392)
	createTCE       = ioc("CREATE_SPAPR_TCE_64", write, 0xa8, 32)
	getOneReg       = ioc("GET_ONE_REG", write, 0xab, 16)
	setOneReg       = ioc("SET_ONE_REG", write, 0xac, 16)
	defineRTAS      = ioc("PPC_RTAS_DEFINE_TOKEN", write, 0xac, 128)
	initArmVCPU     = ioc("ARM_VCPU_INIT", write, 0xae, 32)
	preferredTarget = ioc("ARM_PREFERRED_TARGET", read, 0xaf, 32)
	getRegList      = ioc("GET_REG_LIST", both, 0xb0, 8)
	clearDirtyLog   = ioc("CLEAR_DIRTY_LOG", both, 0xc0, 24)
	resetDirtyRings = ioc("RESET_DIRTY_RINGS", plain, 0xc7, 0)
	getStats        = ioc("GET_STATS_FD", plain, 0xce, 0)
	createDevice    = ioc("CREATE_DEVICE", both, 0xe0, 12)
	setDeviceAttr   = ioc("SET_DEVICE_ATTR", write, 0xe1, 24)
	getDeviceAttr   = ioc("GET_DEVICE_ATTR", write, 0xe2, 24)
	hasDeviceAttr   = ioc("HAS_DEVICE_ATTR", write, 0xe3, 24)
)

// KVM's capabilities.
const (
	capSlots         = 10
	capCoalesced     = 15
	capMaxVCPUs      = 66
	capPAPR          = 68
	capXICS          = 92
	capHcall         = 104
	capSMM           = 117
	capTCE           = 125
	capArmPMU        = 126
	capRadix         = 134
	capAddressBits   = 165
	capManualProtect = 168
	capXIVE          = 169
	capStolenTime    = 187
	capDirtyRing     = 192
	capDirtyRingWeak = 223
	capEagerSplit    = 228
	capBlockSizes    = 229
)

// lack is the panic of a host that cannot run the workload. Any other failure is a
// panic too: the VMM can only end, and its loop stays as short as a C program's.
type lack string

func check(what string, err error) {
	if err != nil {
		panic(fmt.Errorf("%s failed: %w", what, err))
	}
}

// fd is KVM, a VM, a vCPU or a device. Its calls go behind the Go scheduler's back,
// which would otherwise wake its other threads.
type fd uintptr

func (f fd) try(r request, value uintptr) (uintptr, unix.Errno) {
	answer, _, errno := unix.RawSyscall(unix.SYS_IOCTL, uintptr(f), r.number, value)
	return answer, errno
}

func (f fd) call(r request, value uintptr) uintptr {
	for {
		answer, errno := f.try(r, value)
		if errno == 0 {
			return answer
		}
		if errno != unix.EINTR {
			check(r.name, errno)
		}
	}
}

// pass makes a call whose argument is a structure.
func pass[T any](f fd, r request, argument *T) {
	if _, _, errno := unix.RawSyscall(unix.SYS_IOCTL, uintptr(f), r.number, uintptr(unsafe.Pointer(argument))); errno != 0 {
		check(r.name, errno)
	}
}

func (f fd) has(capability uintptr) uintptr { return f.call(checkExtension, capability) }

func (f fd) enable(capability uint64, arguments ...uint64) {
	words := [13]uint64{capability}
	copy(words[1:], arguments)
	pass(f, enableCap, &words)
}

// foreign returns the request of another driver, whose ioctls are of the given kind.
func foreign(name string, kind, direction, number, size uintptr) request {
	return request{name, ioc("", direction, number, size).number&^0xff00 | kind<<8}
}

// newEvent returns an eventfd.
func newEvent() fd {
	event, err := unix.Eventfd(0, 0)
	check("eventfd", err)
	return fd(event)
}

func (f fd) signal() { f.transfer(unix.SYS_WRITE) }
func (f fd) await()  { f.transfer(unix.SYS_READ) }

func (f fd) transfer(call uintptr) {
	for count, errno := uint64(1), unix.EINTR; errno == unix.EINTR; {
		_, _, errno = unix.RawSyscall(call, uintptr(f), uintptr(unsafe.Pointer(&count)), 8)
	}
}

func (f fd) close() { check("close", unix.Close(int(f))) }

func (f fd) mmap(offset, size int) []byte {
	memory, err := unix.Mmap(int(f), int64(offset), size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	check("mmap", err)
	return memory
}

var pageSize = os.Getpagesize()

// address returns where mapped memory is. Memory that Go allocates may move.
func address(memory []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(memory)))) }

// at returns a field of a structure that the kernel shares.
func at[T any](memory []byte, offset int) *T { return (*T)(unsafe.Pointer(&memory[offset])) }

// setSlot maps memory at a guest's address. With no memory it deletes the slot.
func (f fd) setSlot(slot, flags, guest uint64, memory []byte) {
	pass(f, setMemoryRegion, &[4]uint64{slot | flags<<32, guest, uint64(len(memory)), address(memory)})
}

func (f fd) newDevice(kind uint32) fd {
	device := [3]uint32{kind}
	pass(f, createDevice, &device)
	return fd(device[1])
}

// attribute gets or sets one of a device or a vCPU.
func (f fd) attribute(r request, group uint32, attribute uint64, value *uint64) {
	pass(f, r, &struct {
		_, group  uint32
		attribute uint64
		value     *uint64
	}{group: group, attribute: attribute, value: value})
}

func (f fd) setAttribute(group uint32, attribute, value uint64) {
	f.attribute(setDeviceAttr, group, attribute, &value)
}

// register gets or sets one of a vCPU, of up to 128 bits.
func (f fd) register(r request, id uint64, value *[2]uint64) {
	pass(f, r, &struct {
		id    uint64
		value *[2]uint64
	}{id, value})
}
