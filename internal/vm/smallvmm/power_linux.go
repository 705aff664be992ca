package smallvmm

// The hcalls that KVM finishes only when it is told to.
const pageInit, storeToDevice, stuffTCE, putTCEs, invalidateTLB = 0x2c, 0x40, 0x138, 0x13c, 0x448

func (v *vmm) withHcalls(numbers ...uint64) {
	v.addVCPUs(1)
	for _, number := range numbers {
		v.vm.enable(capHcall, number, 1)
	}
}

// dmaHcalls makes the table through which a device's DMA goes.
func dmaHcalls(v *vmm) {
	const name, pageShift, entries = 1, 12, 512
	if v.vm.has(capTCE) == 0 {
		panic(lack("this host's KVM has no tables for DMA; build its kernel with IOMMU_SUPPORT"))
	}
	v.withHcalls(stuffTCE, putTCEs)
	pass(v.vm, createTCE, &[4]uint64{name, pageShift, 0, entries})
}

func xics(v *vmm) {
	const kind = 3
	if v.vm.has(capXICS) == 0 {
		panic(lack("this host's KVM has no XICS"))
	}
	v.controller = v.vm.newDevice(kind)
	v.addVCPUs(1)
	v.vcpus[0].enable(capXICS, uint64(v.controller))
}

// xicsDevices joins doorbells to two sources, and raises or lowers another at each question.
func xicsDevices(v *vmm) {
	const sources, edge, level, resampled, priority, sensitive = 1, 0x1000, 0x1001, 0x1002, 5 << 32, 1 << 40
	xics(v)
	v.controller.setAttribute(sources, edge, priority)
	v.controller.setAttribute(sources, level, priority|sensitive)
	v.controller.setAttribute(sources, resampled, priority|sensitive)
	v.vm.enable(capHcall, storeToDevice, 1)
	first, second := newWiring(), newWiring()
	first.irqfd[1], second.irqfd[1] = edge, resampled
	second.resample()
	second.doorbell[2]++
	wirings := []*wiring{first, second}
	if v.vm.has(capXIVE) != 0 {
		wirings = wirings[:1]
	}
	v.answers = []uint32{uint32(len(wirings) - 1)}
	for _, w := range wirings {
		pass(v.vm, addIRQFD, &w.irqfd)
		pass(v.vm, addIOEventFD, &w.doorbell)
	}
	v.toggleLine(level)
	for i, name := range []string{"ibm,int-off", "ibm,get-xive", "ibm,set-xive", "ibm,int-on"} {
		call := struct {
			name  [120]byte
			token uint64
		}{token: uint64(1 + i)}
		copy(call.name[:], name)
		pass(v.vm, defineRTAS, &call)
	}
}
