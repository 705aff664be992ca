package smallvmm

import "encoding/binary"

// The ITS's place, and its registers in the order in which they are restored.
const (
	itsAt, msiRegister = 0x08080000, 0x10040

	itsIdentity, itsQueue, itsRead, itsWritten, itsDevices, itsCollections = 4, 0x80, 0x90, 0x88, 0x100, 0x108
)

// The groups of a GIC's and an ITS's attributes, and what the group control does.
const (
	addressGroup, controlGroup, redistributorGroup, itsGroup = 0, 4, 5, 8
	saveTables, restoreTables, savePending, resetITS         = 1, 2, 3, 4
)

// its is the part of a GICv3 that turns devices' MSIs into interrupts.
type its struct {
	fd
	registers [6]struct{ offset, value uint64 }
}

// addITS gives the VM an ITS as a snapshot would: with sixteen devices of eight MSIs each.
// Its queue is full of commands that move the first MSI between two collections.
func (v *vmm) addITS() *its {
	const properties, pending, directory, devices, collections, queue, events = 0x300000, 0x310000, 0x320000, 0x330000, 0x340000, 0x350000, 0x360000
	const valid, indirect, firstLPI, lpiBits, enabled = 1 << 63, 1 << 62, 8192, 14, 0xa3
	const move, sync, invalidate = 0x01, 0x05, 0x0c
	put := func(offset uint64, words ...uint64) {
		_, _ = binary.Encode(v.ram[offset:], binary.LittleEndian, words) // There is room.
	}
	v.addVCPUs(1)
	put(directory, valid|host.ram+devices)
	put(collections, valid, valid|1)
	for device := range uint64(16) {
		table := events + 256*device
		put(devices+8*device, valid|min(1, 15-device)<<49|(host.ram+table)>>8<<5|2)
		for event := range uint64(8) {
			put(table+8*event, min(1, 7-event)<<48|(firstLPI+8*device+event)<<16)
			v.ram[properties+8*device+event] = enabled
		}
	}
	for group := range uint64(32) {
		put(queue+128*group, move, 0, 1-group%2, 0, sync, 0, 0, 0, invalidate, 0, 0, 0, sync)
	}
	const kind, itsAddress = 8, 4
	t := &its{v.vm.newDevice(kind), [6]struct{ offset, value uint64 }{{itsIdentity, 0}, {itsQueue, valid | host.ram + queue}, {itsRead, 0}, {itsWritten, 0},
		{itsDevices, valid | indirect | host.ram + directory}, {itsCollections, valid | host.ram + collections}}}
	t.setAttribute(addressGroup, itsAddress, itsAt)
	for _, register := range [][2]uint64{{0x70, host.ram + properties + lpiBits - 1}, {0x78, host.ram + pending}, {0, 1}} {
		v.controller.setAttribute(redistributorGroup, register[0], register[1])
	}
	t.restore()
	return t
}

func (t *its) save() {
	t.setAttribute(controlGroup, saveTables, 0)
	for i, register := range t.registers {
		t.attribute(getDeviceAttr, itsGroup, register.offset, &t.registers[i].value)
	}
}

func (t *its) restore() {
	t.setAttribute(controlGroup, resetITS, 0)
	for _, register := range t.registers {
		t.setAttribute(itsGroup, register.offset, register.value)
	}
	t.setAttribute(controlGroup, restoreTables, 0)
	t.setAttribute(itsGroup, 0, 1) // This turns it on.
}

// signal sends the first device's first MSI.
func (v *vmm) signal() uint32 {
	const hasDevice = 1
	pass(v.vm, signalMSI, &[8]uint32{0: itsAt + msiRegister, 3: hasDevice})
	return 0
}

func msi(v *vmm) {
	v.addITS()
	v.step = v.signal
}

// vmState saves the vCPU and the ITS and restores them, at every other question. The MSI then shows that they work.
func vmState(v *vmm) {
	const virtualCount, physicalCount = 0x603000000013df1a, 0x603000000013df01
	const timerGroup, stolenGroup, virtualTimer = 1, 2, 0
	t, save, restore, due := v.addITS(), v.timer("save-state"), v.timer("restore-state"), false
	list, line, stolenAt := [1024]uint64{1023}, uint64(27), uint64(0)
	stolen := v.vm.has(capStolenTime) != 0
	v.vcpus[0].attribute(hasDeviceAttr, timerGroup, virtualTimer, nil)
	v.vcpus[0].setAttribute(timerGroup, virtualTimer, line)
	pass(v.vcpus[0], getRegList, &list)
	ids, values := list[1:1+list[0]], make([][2]uint64, list[0])
	each := func(r request) {
		for i, id := range ids {
			if id != virtualCount && id != physicalCount { // The guest's clock would go back.
				v.vcpus[0].register(r, id, &values[i])
			}
		}
	}
	v.step = func() uint32 {
		due = !due
		if due {
			save.time(func() {
				each(getOneReg)
				v.vcpus[0].attribute(getDeviceAttr, timerGroup, virtualTimer, &line)
				if stolen {
					v.vcpus[0].attribute(getDeviceAttr, stolenGroup, 0, &stolenAt)
				}
				v.controller.setAttribute(controlGroup, savePending, 0)
				t.save()
			})
			restore.time(func() {
				host.reset(v.machine, v.vcpus[0])
				each(setOneReg)
				t.restore()
			})
		}
		return v.signal()
	}
}

// sError has KVM raise one at each question, as after a device's error.
func sError(v *vmm) {
	v.addVCPUs(1)
	v.step = func() uint32 {
		pass(v.vcpus[0], setEvents, &[64]byte{1})
		return 0
	}
}

// dirtySplit is dirtyToggle with what x86 does unasked: huge pages are split when logging starts, and not at each fault.
func dirtySplit(v *vmm) {
	if v.vm.has(capBlockSizes) == 0 {
		panic(lack("this host's KVM splits no huge pages beforehand, which came to arm64 in Linux 6.5"))
	}
	v.vm.setSlot(0, 0, host.ram, nil) // It has to be chosen before there is memory.
	v.vm.enable(capEagerSplit, hugeSize)
	v.vm.setSlot(0, 0, host.ram, v.ram)
	dirtyToggle(v)
}

func armPMU(v *vmm) {
	const feature, group, interrupt, overflow, initialize = 1 << 3, 0, 0, 23, 1
	if v.vm.has(capArmPMU) == 0 {
		panic(noCounters)
	}
	v.armFeatures = feature
	v.addVCPUs(1)
	v.vcpus[0].setAttribute(group, interrupt, overflow)
	v.vcpus[0].setAttribute(group, initialize, 0)
}
