package smallvmm

import (
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/internal/vm/catalog"
)

// What only makes a VM large lies above all that its guest uses.
const spareSlot, spareAt, furtherSlots, furtherAt = 3, 64 << 30, 4, 32 << 30

// unused returns memory that takes none of the host's until it is written to.
func unused(size int) []byte {
	memory, err := unix.Mmap(-1, 0, size, readWrite, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	check("mmap", err)
	return memory
}

// grow gives the VM the workload's extras, but for vCPUs.
func (v *vmm) grow() {
	w := &v.workload
	if size := w.Size(catalog.GiB); size > 0 {
		v.spare = unused(size << 30)
		v.vm.setSlot(spareSlot, 0, spareAt, v.spare)
	}
	var further [][]byte
	if slots := w.Size(catalog.Slots); slots > 0 {
		further = slices.Collect(slices.Chunk(unused(slots*pageSize), pageSize))
	}
	if slices.Contains(w.Extras, catalog.Invalidated) {
		further = append(further, shared(catalog.SpareSize, unix.MADV_NOHUGEPAGE))
	}
	if len(further) > 0 && furtherSlots+len(further) > int(v.vm.has(capSlots)) {
		panic(lack("this host's KVM allows too few memslots"))
	}
	for i, memory := range further {
		v.vm.setSlot(furtherSlots+uint64(i), 0, furtherAt+uint64(i*pageSize), memory)
	}
	if devices := w.Size(catalog.Devices); devices > 0 {
		doorbell := newWiring().doorbell
		for doorbell[2] += 0x1000; devices > 0; devices-- {
			pass(v.vm, addIOEventFD, &doorbell)
			doorbell[2]++
		}
	}
	for range w.Size(catalog.VMs) {
		newMachine(v.kvm, v.ram).furnish()
	}
}

// addVCPUs adds those that a job needs, and those of the workload's size.
func (v *vmm) addVCPUs(n int) {
	const roomOnARM = 123 // The redistributors of more would cover the serial port.
	n += v.workload.Size(catalog.VCPUs)
	if n > int(v.vm.has(capMaxVCPUs)) || runtime.GOARCH == "arm64" && n > roomOnARM {
		panic(lack("this host's KVM, or the small VMM, allows too few vCPUs"))
	}
	v.machine.addVCPUs(n)
}
