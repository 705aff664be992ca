package smallvmm

import (
	"unsafe"

	"golang.org/x/sys/unix"

	supervised "github.com/kvmbench/kvmbench/internal/vm/vmm"
)

const queueSize = 64

// queue is a virtio queue as its driver has it.
type queue struct {
	descriptors [queueSize]struct{ address, length uint64 }
	available   struct {
		_, index uint16
		ring     [queueSize + 2]uint16
	}
	used struct {
		_, index uint16
		_        [2*queueSize + 1]uint32
	}
	buffers    [queueSize][128]byte
	kick, call fd
}

// cycle offers every buffer, and waits until the device has used them all.
func (q *queue) cycle() {
	q.available.index += queueSize
	q.kick.signal()
	for q.used.index != q.available.index {
		q.call.await()
	}
}

// vhostStream plays the driver of a network card that vhost serves. The host answers each
// frame. A queue's worth of answers always waits, as when a guest cannot keep up.
func vhostStream(v *vmm) {
	const header, deviceWrites = 10, 2 << 32
	ioctl := func(name string, number, size uintptr) request {
		return foreign("VHOST_"+name, 0xaf, write, number, size)
	}
	tap, err := supervised.OpenTap()
	if err != nil {
		panic(lack(err.Error()))
	}
	file, err := unix.Open("/dev/vhost-net", unix.O_RDWR, 0)
	if err != nil {
		panic(lack("it needs root and a kernel with VHOST_NET"))
	}
	v.addVCPUs(1)
	vhost, memory := fd(file), anonymous(64<<10, unix.MADV_NOHUGEPAGE)
	vhost.call(foreign("VHOST_SET_OWNER", 0xaf, plain, 1, 0), 0)
	pass(vhost, ioctl("SET_FEATURES", 0, 8), new(uint64)) // This also sets the size of the header.
	pass(vhost, ioctl("SET_MEM_TABLE", 3, 8), &[5]uint64{1, address(memory), uint64(len(memory)), address(memory)})
	receive, send := at[queue](memory, 0), at[queue](memory, len(memory)/2)
	for number, q := range []*queue{receive, send} {
		for i := range q.descriptors {
			q.available.ring[i], q.descriptors[i].address, q.descriptors[i].length = uint16(i), address(q.buffers[i][:]), uint64(len(q.buffers[i]))|deviceWrites
			if q == send {
				q.descriptors[i].length = uint64(header + copy(q.buffers[i][header:], supervised.Question))
			}
		}
		q.kick, q.call = newEvent(), newEvent()
		set := func(name string, request uintptr, value uintptr) {
			pass(vhost, ioctl(name, request, 8), &[2]uint32{uint32(number), uint32(value)})
		}
		set("SET_VRING_NUM", 0x10, queueSize)
		start := uint64(uintptr(unsafe.Pointer(q)))
		pass(vhost, ioctl("SET_VRING_ADDR", 0x11, 40), &[5]uint64{uint64(number), start, start + uint64(unsafe.Offsetof(q.used)), start + uint64(unsafe.Offsetof(q.available))})
		set("SET_VRING_KICK", 0x20, uintptr(q.kick))
		set("SET_VRING_CALL", 0x21, uintptr(q.call))
		set("NET_SET_BACKEND", 0x30, tap.Fd())
	}
	send.cycle()
	v.step = func() uint32 {
		send.cycle()
		receive.cycle()
		return 0
	}
}
