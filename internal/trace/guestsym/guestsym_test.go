package guestsym_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/trace/guestsym"
)

func TestSymbols(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "guestsym")
}

const kallsyms = `0000000000000000 A fixed_percpu_data
ffffffff81000000 T _text
ffffffff81000000 T startup_64
ffffffff81000000 T _stext
ffffffff81000100 t native_halt
ffffffff81000140 t $x
ffffffff81000200 T _etext
ffffffff81000300 D jiffies
ffffffffc0000000 t vp_notify	[virtio_pci]
`

func read(text string) (guestsym.Table, error) {
	path := filepath.Join(GinkgoT().TempDir(), "symbols")
	Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	return guestsym.ReadFile(path)
}

var _ = DescribeTable("a list names only what lies in a function", func(text string) {
	table, err := read(text)
	Expect(err).NotTo(HaveOccurred())
	for address, name := range map[uint64]string{
		0xffffffff81000000: "startup_64+0x0", 0xffffffff81000150: "native_halt+0x50", 0xffffffffc0000012: "vp_notify+0x12 [virtio_pci]",
		0x401000: "", 0xffffffff81000210: "", 0xffffffff81000310: "", 0xffffffffc0100000: "",
	} {
		Expect(table.Name(address)).To(Equal(name), "%#x", address)
	}
},
	Entry("as the kernel prints it", kallsyms),
	Entry("as a console's log holds it", "\ufeff# cat /proc/kallsyms\r\n\r\n"+strings.ReplaceAll(kallsyms, "\n", " \r\n")),
	Entry("out of order", "ffffffffc0000000 t vp_notify [virtio_pci]\n"+kallsyms),
)

var _ = DescribeTable("the part of a kernel's list that is near some addresses names them as the whole does", func(unread OmegaMatcher, addresses ...uint64) {
	const modules = "ffffffffc0100000 t later\t[other]\nffffffffa0000000 t below\t[low]\nffffffffc000fff0 t long\t[other]\nffffffff80000000 t under\t[low]\n"
	whole, err := read(kallsyms + modules)
	Expect(err).NotTo(HaveOccurred())
	list := strings.NewReader(kallsyms + modules)
	near, err := guestsym.Near(iotest.OneByteReader(list), addresses)
	Expect(err).NotTo(HaveOccurred())
	for _, address := range addresses {
		Expect(near.Name(address)).To(And(Not(BeEmpty()), Equal(whole.Name(address))), "%#x", address)
	}
	Expect(list.Len()).To(unread)
},
	Entry("and stops after the last", Not(BeZero()), uint64(0xffffffff81000150), uint64(0xffffffff81000010)),
	Entry("in modules, which have no order", BeZero(), uint64(0xffffffff81000150), uint64(0xffffffffc0010010), uint64(0xffffffffa0000004)),
	Entry("in a module below the kernel", BeZero(), uint64(0xffffffff81000150), uint64(0xffffffff80000008)),
)

var _ = DescribeTable("a file that would give wrong names or none is refused", func(text, cause string) {
	Expect(read(text)).Error().To(MatchError(ContainSubstring(cause)))
},
	func(_, cause string) string { return cause },
	Entry(nil, "0000000000000000 T _text\n0000000000000000 t native_halt\n", "kptr_restrict"),
	Entry(nil, "ffffffffffffffff B The real System.map is in the linux-image-<version>-dbg package\n", "debug package"),
	Entry(nil, "MZ"+strings.Repeat("x", 70_000), "lists no functions"),
	Entry(nil, "\x7fELF\x02\x01", "damaged"),
)

var _ = It("names the code of an ELF file, and not its data", func() {
	dir := GinkgoT().TempDir()
	Expect(os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\nfunc main() {}\n"), 0o600)).To(Succeed())
	program := filepath.Join(dir, "vmlinux")
	build := exec.Command("go", "build", "-o", program, filepath.Join(dir, "main.go"))
	build.Env = append(os.Environ(), "GOOS=linux")
	Expect(build.Run()).To(Succeed())
	f, err := elf.Open(program)
	Expect(err).NotTo(HaveOccurred())
	defer f.Close()
	table, err := guestsym.ReadFile(program)
	Expect(err).NotTo(HaveOccurred())
	Expect(table.Name(f.Entry + 1)).To(MatchRegexp(`^_rt0_\w+_linux\+0x1$`))
	Expect(table.Name(f.Section(".data").Addr)).To(BeEmpty())
})
