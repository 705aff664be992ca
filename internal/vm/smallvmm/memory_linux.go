package smallvmm

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	supervised "github.com/kvmbench/kvmbench/internal/vm/vmm"
)

const (
	pages     = catalog.SmallPagesTouched
	hugeSize  = 2 << 20
	hugeTotal = catalog.HugePagesTouched * hugeSize
	readWrite = unix.PROT_READ | unix.PROT_WRITE
)

// lowest is the address of the last memory that was reserved.
var lowest uintptr = 8 << 30

// reserve returns addresses that start on a huge page's boundary, below all earlier
// ones and all of the Go runtime's. The runtime lays out its memory at random, and the
// kernel's search for a mapping takes longer for each one that comes before it.
func reserve(size int) []byte {
	lowest -= uintptr(size/hugeSize+2) * hugeSize
	room, err := unix.MmapPtr(-1, 0, unsafe.Add(nil, lowest), uintptr(size), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_FIXED_NOREPLACE)
	check("mmap", err)
	return unsafe.Slice((*byte)(room), size)
}

// fill advises the kernel, which may not know of huge pages, and writes to every page.
func fill(memory []byte, advice int) []byte {
	_ = unix.Madvise(memory, advice)
	for i := 0; i < len(memory); i += pageSize {
		memory[i] = 0
	}
	return memory
}

func anonymous(size, advice int) []byte {
	memory := reserve(size)
	check("mprotect", unix.Mprotect(memory, readWrite))
	return fill(memory, advice)
}

func shared(size, advice int) []byte {
	file, err := unix.MemfdCreate("guest", 0)
	check("memfd_create", err)
	check("ftruncate", unix.Ftruncate(file, int64(size)))
	memory := reserve(size)
	_, err = unix.MmapPtr(file, 0, unsafe.Pointer(&memory[0]), uintptr(size), readWrite, unix.MAP_SHARED|unix.MAP_FIXED)
	check("mmap", err)
	return fill(memory, advice)
}

func hugeAnonymous() []byte {
	return huge(anonymous(hugeTotal, unix.MADV_HUGEPAGE), "AnonHugePages", "this host gave no transparent huge pages of 2 MiB")
}

func hugeShared() []byte {
	return huge(shared(hugeTotal, unix.MADV_HUGEPAGE), "ShmemPmdMapped", "this host gave shared memory no transparent huge pages of 2 MiB")
}

// huge makes sure that the host maps memory with huge pages. Whether KVM does is a figure.
func huge(memory []byte, field string, otherwise lack) []byte {
	_ = unix.Madvise(memory, unix.MADV_COLLAPSE) // From Linux 6.1, this works whatever the host's settings are.
	fill(memory, unix.MADV_HUGEPAGE)
	maps, err := os.ReadFile("/proc/self/smaps")
	check("reading the memory map", err)
	found := regexp.MustCompile(fmt.Sprintf(`(?ms)^0*%x-.*?^%s: *(\d+)`, address(memory), field)).FindSubmatch(maps)
	if found == nil || string(found[1]) != strconv.Itoa(len(memory)>>10) {
		panic(otherwise)
	}
	return memory
}

// touch has the guest write to an area, at evenly spaced places, after each call of before.
func (v *vmm) touch(area []byte, places int, flags uint64, before func()) {
	v.setArea(flags, area)
	v.answers = []uint32{uint32(places), uint32(len(area) / places)}
	v.statistics = append(v.statistics, flushes)
	v.step = func() uint32 {
		before()
		return uint32(host.ram + areaOffset)
	}
}

func (v *vmm) setArea(flags uint64, area []byte) {
	v.vm.setSlot(areaSlot, flags, host.ram+areaOffset, area)
	if v.spare != nil { // It comes, goes and is logged with the area.
		v.vm.setSlot(spareSlot, flags, spareAt, v.spare[:len(v.spare)*min(1, len(area))])
	}
}

func memslot(v *vmm) {
	v.addVCPUs(1)
	area, remove, add := anonymous(pages*pageSize, unix.MADV_NOHUGEPAGE), v.timer("delete-slot"), v.timer("add-slot")
	v.touch(area, pages, 0, func() {
		remove.time(func() { v.setArea(0, nil) })
		add.time(func() { v.setArea(0, area) })
	})
}

// coalesced has the guest write to a device whose writes KVM queues, and empties the queue at each question.
func coalesced(v *vmm) {
	const stride, entrySize = 8, 24
	v.addVCPUs(1)
	pass(v.vm, addCoalesced, &[2]uint64{host.ram + areaOffset, pages * stride})
	ring := at[struct{ first, last uint32 }](v.vcpus[0].mmap(int(v.vm.has(capCoalesced))*pageSize, pageSize), 0)
	entries := uint32((pageSize - 8) / entrySize)
	v.answers = []uint32{pages, stride, uint32(host.ram + areaOffset)}
	v.step = func() uint32 {
		if queued := (ring.last + entries - ring.first) % entries; queued != pages {
			panic(fmt.Errorf("the guest wrote %d times, and KVM queued %d", pages, queued))
		}
		ring.first = ring.last
		return uint32(host.ram + areaOffset)
	}
}

// remap makes KVM forget huge pages, which the host keeps.
func (v *vmm) remap(area []byte) {
	v.addVCPUs(1)
	v.statistics = sizes
	v.touch(area, pages, 0, func() {
		check("mprotect", unix.Mprotect(area, unix.PROT_READ))
		check("mprotect", unix.Mprotect(area, readWrite))
	})
}

// discard takes an area's pages from the guest before each operation.
func (v *vmm) discard(area []byte) {
	unmap := v.timer("unmap")
	v.touch(area, pages, 0, func() { unmap.time(func() { check("madvise", unix.Madvise(area, unix.MADV_DONTNEED)) }) })
}

// refault unmaps shared pages, which stay in memory.
func (v *vmm) refault() { v.discard(shared(pages*pageSize, unix.MADV_NOHUGEPAGE)) }

func reclaim(v *vmm) {
	v.addVCPUs(1)
	v.discard(anonymous(pages*pageSize, unix.MADV_NOHUGEPAGE))
}

// copyOnWrite puts the kernel's shared page of zeros in place of each of the guest's.
func copyOnWrite(v *vmm) {
	v.addVCPUs(1)
	area := anonymous(pages*pageSize, unix.MADV_NOHUGEPAGE)
	v.touch(area, pages, 0, func() {
		check("madvise", unix.Madvise(area, unix.MADV_DONTNEED))
		for i := 0; i < len(area); i += pageSize {
			at[atomic.Uint32](area, i).Load()
		}
	})
}

// asyncFault supplies the pages at real-time priority. Otherwise the scheduler's history decides
// whether KVM's worker preempts that thread, which moves the round trip by 2%.
func asyncFault(v *vmm) { v.demandPage(true) }

// demandPage has a second thread supply each page that the guest touches, as after a
// post-copy migration or from a snapshot.
func (v *vmm) demandPage(realTime bool) {
	const version, missingPages = 0xaa, 1
	ioctl := func(name string, number, size uintptr) request {
		return foreign("UFFDIO_"+name, 0xaa, both, number, size)
	}
	file, _, errno := unix.RawSyscall(unix.SYS_USERFAULTFD, 0, 0, 0)
	if errno != 0 {
		panic(lack("it needs userfaultfd, which this host's kernel lacks or keeps for root"))
	}
	v.addVCPUs(1)
	source, area := anonymous(pageSize, unix.MADV_NOHUGEPAGE), anonymous(pages*pageSize, unix.MADV_NOHUGEPAGE)
	pass(fd(file), ioctl("API", 0x3f, 24), &[3]uint64{version})
	pass(fd(file), ioctl("REGISTER", 0, 32), &[4]uint64{address(area), uint64(len(area)), missingPages})
	v.discard(area)
	threads(1, func(int) {
		if realTime { // Without the privilege, the figures are only less steady.
			_ = supervised.Favour([]supervised.VCPU{{Thread: unix.Gettid()}})
		}
		supply := ioctl("COPY", 3, 40)
		for {
			var fault [4]uint64
			if _, _, errno := unix.RawSyscall(unix.SYS_READ, file, uintptr(unsafe.Pointer(&fault)), unsafe.Sizeof(fault)); errno == 0 {
				pass(fd(file), supply, &[5]uint64{fault[2], address(source), uint64(pageSize)})
			}
		}
	})
}
