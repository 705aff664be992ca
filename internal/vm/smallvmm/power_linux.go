package smallvmm

// The hcalls that KVM finishes only when it is told to.
const pageInit, stuffTCE, putTCEs, invalidateTLB = 0x2c, 0x138, 0x13c, 0x448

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
	device := [3]uint32{3}
	if v.vm.has(capXICS) == 0 {
		panic(lack("this host's KVM has no XICS"))
	}
	pass(v.vm, createDevice, &device)
	v.addVCPUs(1)
	v.vcpus[0].enable(capXICS, uint64(device[1]))
}
