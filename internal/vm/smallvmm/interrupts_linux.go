package smallvmm

import (
	"runtime"
	"time"
)

// The kinds of route, and the pin of x86 guests that use one.
const isPin, isMSI, ioAPICPin = 1, 2, 16

// wiring is the three calls' arguments that join a doorbell straight to an interrupt,
// as a device that answers at once would.
type wiring struct {
	routes   [14]uint32
	irqfd    [8]uint32
	doorbell [16]uint32
}

func newWiring() *wiring {
	const isPort, apic, vector = 2, 0xfee00000, 0x40
	event := newEvent()
	w := &wiring{[14]uint32{0: 1, 3: isPin}, [8]uint32{uint32(event)}, [16]uint32{2: virtDoorbell, 4: 1, 5: uint32(event)}}
	if runtime.GOARCH == "amd64" {
		const line = 24
		w.routes = [14]uint32{0: 1, 2: line, 3: isMSI, 6: apic, 8: vector}
		w.irqfd[1], w.doorbell[2], w.doorbell[6] = line, pcDoorbell, isPort
	}
	return w
}

func (v *vmm) wire(w *wiring) {
	v.addVCPUs(1)
	pass(v.vm, setRouting, &w.routes)
	pass(v.vm, addIRQFD, &w.irqfd)
	pass(v.vm, addIOEventFD, &w.doorbell)
}

func irqfd(v *vmm) { v.wire(newWiring()) }

// resample has KVM lower the line at the end of its interrupt, and then signal a second eventfd.
func (w *wiring) resample() {
	const isResampled = 2
	w.irqfd[2], w.irqfd[3] = isResampled, uint32(newEvent())
}

// irqfdLevel wires a line as VFIO does for INTx.
func irqfdLevel(v *vmm) {
	const ioAPIC = 2
	w := newWiring()
	w.resample()
	if runtime.GOARCH == "amd64" {
		w.routes[3], w.routes[6], w.routes[7], w.routes[8] = isPin, ioAPIC, ioAPICPin, 0
	}
	v.wire(w)
}

// rewire makes the wiring and takes it down, as QEMU does for each queue of a device
// when a driver starts and stops.
func rewire(v *vmm) {
	const removeIRQFD, removeDoorbell = 1, 4
	v.addVCPUs(1)
	w := newWiring()
	undo := *w
	undo.irqfd[2] |= removeIRQFD
	undo.doorbell[6] |= removeDoorbell
	route, add, remove, doorbell := v.timer("set-routes"), v.timer("add-irqfd"), v.timer("remove-irqfd"), v.timer("ioeventfd")
	remove.Slack = float64(10 * time.Millisecond) // Most kernels wait there for a number of ticks that varies.
	v.step = func() uint32 {
		route.time(func() { pass(v.vm, setRouting, &w.routes) })
		add.time(func() { pass(v.vm, addIRQFD, &w.irqfd) })
		remove.time(func() { pass(v.vm, addIRQFD, &undo.irqfd) })
		doorbell.time(func() {
			pass(v.vm, addIOEventFD, &w.doorbell)
			pass(v.vm, addIOEventFD, &undo.doorbell)
		})
		return 0
	}
}

func irqLine(v *vmm) {
	const firstSPI = 1<<24 | 32
	v.addVCPUs(1)
	v.toggleLine(map[string]uint32{"amd64": ioAPICPin, "arm64": firstSPI}[runtime.GOARCH])
}

// toggleLine raises a device's line at one question, and lowers it at the next.
func (v *vmm) toggleLine(number uint32) {
	line := struct{ number, level uint32 }{number: number}
	v.step = func() uint32 {
		line.level ^= 1
		pass(v.vm, setLine, &line)
		return 0
	}
}

// smi gives system management mode, which has an address space of its own, the same memory.
func smi(v *vmm) {
	if v.vm.has(capSMM) == 0 {
		panic(lack("this host's KVM has no system management mode"))
	}
	v.vm.setSlot(1<<16, 0, host.ram, v.ram)
	v.addVCPUs(1)
}
