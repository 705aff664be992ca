package bochs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// RAM above 1 MiB starts with the boot parameters, and the command line follows.
const (
	imageAt   = 0x100000
	cmdlineAt = imageAt + paramsSize

	// RAM goes round the devices that lie between these two addresses.
	holeStart, holeEnd = 3 << 30, 4 << 30
)

// Offsets in the boot parameters, from the kernel's Documentation/arch/x86/boot.rst
// and zero-page.rst. A bzImage starts with the same layout.
const (
	e820Count    = 0x1e8
	setupSectors = 0x1f1
	headerLength = 0x201
	headerMagic  = 0x202
	loaderType   = 0x210
	code32Start  = 0x214
	ramdiskImage = 0x218
	ramdiskSize  = 0x21c
	cmdlinePtr   = 0x228
	cmdlineLimit = 0x238
	preferredAt  = 0x258
	initSize     = 0x260
	e820Table    = 0x2d0
	paramsSize   = 0x1000
)

// top returns the address at which the host's RAM ends.
func (h Host) top() uint64 {
	size := uint64(h.Memory) << 20
	if size > holeStart {
		size += holeEnd - holeStart
	}
	return size
}

// memoryMap returns the entries of the E820 table.
func (h Host) memoryMap() (regions [][]byte) {
	const usable, reserved = 1, 2
	add := func(start, end uint64, kind uint32) {
		if start < end {
			regions = append(regions, slices.Concat(u64(start), u64(end-start), u32(kind)))
		}
	}
	add(0, 0x9f000, usable)
	next := uint64(imageAt)
	if h.Inbox {
		add(next, InboxAt, usable)
		next = InboxAt + InboxSize
		add(InboxAt, next, reserved)
	}
	add(next, min(h.top(), holeStart), usable)
	add(holeEnd, h.top(), usable)
	return regions
}

// writeRAM writes what a boot loader would leave in memory, and
// returns the address of its end. Loading it this way takes no emulated time.
func (h Host) writeRAM(path string) (end uint32, err error) {
	kernel, err := os.ReadFile(h.Kernel)
	if err != nil {
		return 0, err
	}
	if len(kernel) < paramsSize || string(kernel[headerMagic:][:4]) != "HdrS" || len(kernel) <= (int(kernel[setupSectors])+1)*512 {
		return 0, fmt.Errorf("%s is not a whole bzImage, which is all that the intel lab can boot; name the build tree, or its arch/x86/boot/bzImage", h.Kernel)
	}
	field := func(at int) uint32 { return binary.LittleEndian.Uint32(kernel[at:]) }
	cmdline := h.cmdline()
	if limit := field(cmdlineLimit); len(cmdline) > int(limit) {
		return 0, fmt.Errorf("the host's command line has %d characters, and its kernel takes %d; shorten --append", len(cmdline), limit)
	}
	initrd, err := os.Open(h.Initrd)
	if err != nil {
		return 0, err
	}
	defer initrd.Close()
	ram, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, ram.Close()) }()

	// The kernel decompresses itself in place, within its init_size.
	kernelAt := field(preferredAt)
	initrdAt := (kernelAt + field(initSize) + blockSize) &^ (blockSize - 1)
	size, err := io.Copy(io.NewOffsetWriter(ram, int64(initrdAt)), initrd)
	if err != nil {
		return 0, err
	}
	params := make([]byte, paramsSize)
	copy(params[setupSectors:], kernel[setupSectors:headerMagic+int(kernel[headerLength])])
	params[loaderType] = 0xff // One with no assigned number.
	for at, value := range map[int]uint32{code32Start: kernelAt, ramdiskImage: initrdAt, ramdiskSize: uint32(size), cmdlinePtr: cmdlineAt} {
		copy(params[at:], u32(value))
	}
	regions := h.memoryMap()
	copy(params[e820Table:], slices.Concat(regions...))
	params[e820Count] = byte(len(regions))
	_, paramsErr := ram.WriteAt(append(params, cmdline...), imageAt)
	_, kernelErr := ram.WriteAt(kernel[(int(kernel[setupSectors])+1)*512:], int64(kernelAt))
	return initrdAt + uint32(size), errors.Join(paramsErr, kernelErr)
}

// cmdline adds what any kernel needs on this machine.
func (h Host) cmdline() string {
	// Only the first console= of a port sets its speed, and the kernel spins while it
	// prints. A triple fault is the one kind of reboot that ends Bochs.
	words := []string{"console=ttyS0,115200", "reboot=t", "pci=off", "cpufreq.off=1", "noxsaves"}
	// Bochs gives wrong sizes for the XSAVE areas of PKU (515), XSAVEC (321) and XSAVES,
	// so that Linux would do without XSAVE and AVX. It has FSRM (580) with fast strings
	// switched off, which breaks memmove. With its AVX-512 (304), Go's garbage collector
	// frees memory that is in use. Its counts of threads (28) and cores disagree, at which some kernels warn.
	cleared := "clearcpuid=28,304,321,515,580"
	if blockSizes <= h.Version && h.Version < APICv {
		words = append(words, "kvm_intel.enable_apicv=0")
	}
	for word := range strings.FieldsSeq(h.Cmdline) {
		if more, ok := strings.CutPrefix(word, "clearcpuid="); ok {
			cleared += "," + more // The kernel reads only one.
		} else {
			words = append(words, word)
		}
	}
	return cleared + " " + strings.Join(words, " ")
}
