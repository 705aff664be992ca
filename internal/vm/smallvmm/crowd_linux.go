package smallvmm

import (
	"fmt"
	"runtime"
	"sync/atomic"

	"golang.org/x/sys/unix"

	hardware "github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
)

// threads starts so many threads, numbered from 1, and returns their ids with a space before each.
func threads(n int, work func(number int)) (ids string) {
	runtime.GOMAXPROCS(1 + n) // Each thread keeps one while it waits.
	started := make(chan int)
	for number := 1; number <= n; number++ {
		go func() {
			runtime.LockOSThread()
			blockPreemption()
			started <- unix.Gettid()
			work(number)
		}()
		ids += fmt.Sprint(" ", <-started)
	}
	return ids
}

// crowd runs several vCPUs.
func crowd(v *vmm) {
	v.crowded = true
	v.addVCPUs(catalog.Crowd)
	v.others = threads(catalog.Crowd-1, func(number int) {
		errno := unix.EAGAIN // An x86 vCPU returns so when it is started.
		for errno == unix.EAGAIN || errno == unix.EINTR {
			_, errno = v.vcpus[number].try(runVCPU, 0)
		}
		panic(fmt.Errorf("vCPU %d stopped (%w, exit reason %d)", number, errno, *at[uint32](v.shared[number], exitReason)))
	})
}

// faultInvalidate has a second thread take other memory from the VM while the guest
// faults. Those pages are dirty, so the kernel flushes the guest's CPU in the midst of
// that. Waiting for it is what makes a lab's CPUs take turns there.
func faultInvalidate(v *vmm) {
	const phaseAt, otherSlot, otherAt = 0xc000, 500, 16 << 30
	v.addVCPUs(1)
	other, begin, phase := shared(2*pages*pageSize, unix.MADV_NOHUGEPAGE), newEvent(), at[atomic.Uint32](v.ram, phaseAt)
	v.vm.setSlot(otherSlot, 0, otherAt, other)
	v.refault()
	discard := v.step
	v.step = func() uint32 {
		defer begin.signal()
		return discard()
	}
	v.others = threads(1, func(int) {
		for {
			begin.await()
			fill(other, unix.MADV_NOHUGEPAGE)
			phase.Add(1)
			check("madvise", unix.Madvise(other, unix.MADV_DONTNEED))
			phase.Add(1)
		}
	})
}

// move takes the vCPU to the other of two CPUs at each question. An x86 guest first asks for its clock's MSR.
func (v *vmm) move(vcpus int, clock uint32) {
	v.addVCPUs(vcpus)
	v.answers = []uint32{clock}
	var sets [2]unix.CPUSetDynamic
	for i, cpu := range hardware.This.Placement().CPUs[:2] {
		sets[i] = unix.NewCPUSet(cpu + 1)
		sets[i].Set(cpu)
	}
	v.step = func() uint32 {
		sets[0], sets[1] = sets[1], sets[0]
		check("sched_setaffinity", unix.SchedSetaffinityDynamic(0, sets[0]))
		return 0
	}
}
