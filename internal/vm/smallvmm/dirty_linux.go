package smallvmm

import (
	"fmt"
	"math/bits"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const logDirty = 1

// harvest has the guest dirty pages, and collect say how many KVM logged.
func (v *vmm) harvest(collect func() int) {
	collecting, first := v.timer("collect"), true
	v.touch(anonymous(pages*pageSize, unix.MADV_NOHUGEPAGE), pages, logDirty, func() {
		var found int
		collecting.time(func() { found = collect() })
		if found < pages && !first {
			panic(fmt.Errorf("the guest wrote to %d pages, and KVM logged %d as dirty", pages, found))
		}
		first = false
	})
}

// dirtyBitmap reads and clears the log in two calls where KVM can, as QEMU does.
func dirtyBitmap(v *vmm) {
	v.addVCPUs(1)
	manual := v.vm.has(capManualProtect) != 0
	if manual {
		v.vm.enable(capManualProtect, 1)
	}
	bitmap := anonymous(pageSize, unix.MADV_NOHUGEPAGE)
	spare := unused(pageSize + len(v.spare)/pageSize/8)
	v.harvest(func() int {
		if v.spare != nil {
			pass(v.vm, getDirtyLog, &[2]uint64{spareSlot, address(spare)})
		}
		pass(v.vm, getDirtyLog, &[2]uint64{areaSlot, address(bitmap)})
		if manual {
			pass(v.vm, clearDirtyLog, &[3]uint64{areaSlot | pages<<32, 0, address(bitmap)})
		}
		return bits.OnesCount64(*at[uint64](bitmap, 0))
	})
}

func dirtyRing(v *vmm) {
	const entries, entrySize, ringPage, dirty, collected = 4096, 16, 64, 1, 2
	switch {
	case v.vm.has(capDirtyRingWeak) != 0:
		v.vm.enable(capDirtyRingWeak, entries*entrySize)
	case v.vm.has(capDirtyRing) != 0:
		v.vm.enable(capDirtyRing, entries*entrySize)
	default:
		panic(lack("this host's KVM has no dirty ring, which came to x86 in Linux 5.11 and to arm64 in 6.2"))
	}
	v.addVCPUs(1)
	ring, next := v.vcpus[0].mmap(ringPage*pageSize, entries*entrySize), 0
	v.harvest(func() int {
		first := next
		for ; at[atomic.Uint32](ring, next%entries*entrySize).CompareAndSwap(dirty, collected); next++ {
		}
		v.vm.call(resetDirtyRings, 0)
		return next - first
	})
}

// dirtyToggle starts logging in one operation and stops it in the next.
func dirtyToggle(v *vmm) {
	v.addVCPUs(1)
	area, flags := hugeAnonymous(), uint64(0)
	timers := []*timer{v.timer("stop-logging"), v.timer("start-logging")}
	v.statistics = sizes[:1]
	v.touch(area, pages, flags, func() {
		flags ^= logDirty
		timers[flags].time(func() { v.setArea(flags, area) })
	})
}
