package bochs

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var le = binary.LittleEndian

var _ = Describe("a host", func() {
	var (
		h   Host
		dir string
	)
	const code, files = "the kernel's 32-bit code", "the initramfs"
	// bzImage has three sectors of set-up code, and wants 5 MiB at 16 MiB.
	bzImage := func() []byte {
		image := make([]byte, 0x2000)
		image[0x1f1], image[0x201] = 3, 0x6a
		copy(image[0x202:], "HdrS")
		le.PutUint32(image[0x238:], 255)
		le.PutUint32(image[0x258:], 16<<20)
		le.PutUint32(image[0x260:], 5<<20)
		copy(image[0x800:], code)
		return image
	}
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, name))
		Expect(err).NotTo(HaveOccurred())
		return data
	}
	BeforeEach(func() {
		dir = GinkgoT().TempDir()
		h = Host{Kernel: filepath.Join(dir, "kernel"), Initrd: filepath.Join(dir, "initrd"), Cmdline: "console=ttyS0 quiet", Memory: 2048}
		Expect(os.WriteFile(h.Kernel, bzImage(), 0o644)).To(Succeed())
		Expect(os.WriteFile(h.Initrd, []byte(files), 0o644)).To(Succeed())
	})

	It("has its kernel, command line and initramfs where the boot parameters say", func() {
		Expect(h.Prepare(dir)).To(Succeed())
		ram := read("ram")
		params := ram[0x100000:]
		behind := func(field int) []byte { return ram[le.Uint32(params[field:]):] }
		Expect(string(behind(0x214)[:len(code)])).To(Equal(code))
		Expect(string(behind(0x218))).To(Equal(files))
		Expect(le.Uint32(params[0x218:])).To(BeNumerically(">=", 21<<20), "the kernel would decompress over it")
		Expect(le.Uint32(params[0x21c:])).To(BeEquivalentTo(len(files)))
		cmdline, _, _ := strings.Cut(string(behind(0x228)[:512]), "\x00")
		Expect(cmdline).To(MatchRegexp(`console=ttyS0,115200 .* console=ttyS0 quiet$`))
	})

	DescribeTable("has the memory asked for, and none among the devices", func(mib, configured int) {
		h.Memory = mib
		Expect(h.Prepare(dir)).To(Succeed())
		ram, total := read("ram")[0x100000:], uint64(0)
		for entry := range slices.Chunk(ram[0x2d0:][:20*int(ram[0x1e8])], 20) {
			start, size := le.Uint64(entry), le.Uint64(entry[8:])
			Expect(start+size <= 0xfec00000 || start >= 1<<32).To(BeTrue())
			total += size
		}
		Expect(total >> 20).To(BeEquivalentTo(mib - 1))
		Expect(string(read("bochsrc"))).To(ContainSubstring("guest=%d, host=2048", configured))
	}, Entry(nil, 2048, 2048), Entry(nil, 3072, 3072), Entry(nil, 5120, 6144))

	It("keeps its inbox from the kernel", func() {
		h.Inbox = true
		var kinds []uint32
		for _, region := range h.memoryMap() {
			if start, size := le.Uint64(region), le.Uint64(region[8:]); start < InboxAt+InboxSize && start+size > InboxAt {
				kinds = append(kinds, le.Uint32(region[16:]))
			}
		}
		Expect(kinds).To(Equal([]uint32{2}))
	})

	It("has a digest that changes with all that its boot depends on, and not with its folder", func() {
		digest := func() string {
			dir := GinkgoT().TempDir()
			Expect(h.Prepare(dir)).To(Succeed())
			sum, err := Digest(dir)
			Expect(err).NotTo(HaveOccurred())
			return sum
		}
		seen := []string{digest()}
		Expect(digest()).To(Equal(seen[0]))
		for _, change := range []func(){
			func() { h.Model = "tigerlake" },
			func() { h.Memory++ },
			func() { h.Cmdline += " kvm_intel.ept=0" },
			func() { Expect(os.WriteFile(h.Initrd, []byte("another"), 0o644)).To(Succeed()) },
			func() { Expect(os.WriteFile(h.Kernel, append(bzImage(), 1), 0o644)).To(Succeed()) },
		} {
			change()
			sum := digest()
			Expect(seen).NotTo(ContainElement(sum))
			seen = append(seen, sum)
		}
	})

	It("keeps its own cleared CPU features beside the user's", func() {
		h.Cmdline = "quiet clearcpuid=smap mitigations=off"
		Expect(strings.Count(h.cmdline(), "clearcpuid=")).To(Equal(1))
		Expect(h.cmdline()).To(MatchRegexp(`clearcpuid=\S*580,smap .* quiet mitigations=off$`))
	})

	DescribeTable("suits each version of Bochs", func(v Version, debugger, sized, noAPICv bool) {
		h.Version = v
		Expect(h.Prepare(dir)).To(Succeed())
		Expect([]bool{slices.Contains(h.Args(), "-debugger"), bytes.Contains(read("bochsrc"), []byte("block_size=128")), strings.Contains(h.cmdline(), "enable_apicv=0")}).
			To(Equal([]bool{debugger, sized, noAPICv}))
	}, Entry(nil, Version(207), false, false, false), Entry(nil, Version(300), true, true, true), Entry(nil, Version(301), true, true, false))

	It("refuses a command line that the kernel would cut", func() {
		h.Cmdline = strings.Repeat("x", 250)
		Expect(h.Prepare(dir)).To(MatchError(ContainSubstring("takes 255; shorten --append")))
	})

	DescribeTable("refuses a kernel that is not a whole bzImage", func(image []byte) {
		Expect(os.WriteFile(h.Kernel, image, 0o644)).To(Succeed())
		Expect(h.Prepare(dir)).To(MatchError(ContainSubstring("not a whole bzImage")))
	}, Entry("vmlinux", append([]byte(elf.ELFMAG), make([]byte, 0x2000)...)), Entry("cut short", bzImage()[:0x300]))
})

var _ = It("has firmware whose tables lead to the CPU and add up to zero", func() {
	rom := firmware()
	table := func(at []byte, signature string, length int) []byte {
		Expect(string(at[:len(signature)])).To(Equal(signature))
		var sum byte
		for _, b := range at[:length] {
			sum += b
		}
		Expect(sum).To(BeZero(), signature)
		return at[:length]
	}
	follow := func(pointer []byte) []byte { return rom[le.Uint32(pointer)-0xf0000:] }
	acpi := func(at []byte, signature string) []byte { return table(at, signature, int(le.Uint32(at[4:]))) }

	rsdp := table(rom[bytes.Index(rom, []byte("RSD PTR ")):], "RSD PTR ", 20)
	madt := acpi(follow(acpi(follow(rsdp[16:]), "RSDT")[36:]), "APIC")
	Expect(madt[44:]).To(Equal([]byte{0, 8, 0, 0, 1, 0, 0, 0}))
	mp := follow(table(rom[bytes.Index(rom, []byte("_MP_")):], "_MP_", 16)[4:])
	Expect(table(mp, "PCMP", int(le.Uint16(mp[4:])))[44:]).To(HaveLen(20 * int(le.Uint16(mp[34:]))))
	Expect(le.Uint32(mp[36:])).To(BeEquivalentTo(0xfee00000))
})

// module returns an object file with two functions, the second of the given name.
func module(name, first, second string) []byte {
	text, names := first+second, "\x00other\x00"+name+"\x00"
	symbols := []elf.Sym64{{}, {Name: 1, Shndx: 1, Size: uint64(len(first))}, {Name: 7, Shndx: 1, Value: uint64(len(first)), Size: uint64(len(second))}}
	const symbolsAt, textAt = 64 + 4*64, 64 + 4*64 + 3*24
	var file bytes.Buffer
	Expect(binary.Write(&file, le, elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: 1, Version: 1, Shoff: 64, Shentsize: 64, Shnum: 4})).To(Succeed())
	Expect(binary.Write(&file, le, []elf.Section64{{},
		{Type: uint32(elf.SHT_PROGBITS), Off: textAt, Size: uint64(len(text))},
		{Type: uint32(elf.SHT_SYMTAB), Off: symbolsAt, Size: 3 * 24, Link: 3},
		{Type: uint32(elf.SHT_STRTAB), Off: textAt + uint64(len(text)), Size: uint64(len(names))},
	})).To(Succeed())
	Expect(binary.Write(&file, le, symbols)).To(Succeed())
	return append(file.Bytes(), text+names...)
}

var _ = Describe("a module", func() {
	const limit, raised = "\x48\x3d\x99\x99\x99\x19", "\x48\x3d\xff\xff\xff\x7f" // cmp rax, N

	DescribeTable("has the preemption timer's limit raised in its set-up, and nowhere else", func(name, code, want string) {
		signed := append(module(name, limit, code), "~Module signature appended~\n"...)
		Expect(AdaptModule(signed)).To(Equal(module(name, limit, want)))
	},
		Entry("up to Linux 6.9", "hardware_setup", limit, raised),
		Entry("since", "vmx_hardware_setup", "\x90"+limit+"\xc3", "\x90"+raised+"\xc3"),
		Entry("in another function", "kvm_init", limit, limit),
		Entry("where the number has another use too", "hardware_setup", limit+limit, limit+limit),
	)

	It("stays as it is when it cannot be read", func() {
		whole := module("hardware_setup", "", limit)
		for size := range len(whole) - 1 {
			Expect(AdaptModule(whole[:size])).To(Equal(whole[:size]))
		}
	})
})

var _ = It("repairs the division of the faulty build, and of no other", func() {
	const name = "_Z9long_idivP7Bit128sPlPKS_l"
	faulty := strings.Repeat("f", len(signedDivision)+2)
	program := module(name, "other", faulty)
	Expect(replace(program, fmt.Sprintf("%x", sha256.Sum256([]byte(faulty))))).To(Equal(module(name, "other", signedDivision+"ff")))
	Expect(Repair(program)).To(BeNil())
	Expect(program).To(Equal(module(name, "other", faulty)))
})
