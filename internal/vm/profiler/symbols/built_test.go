//go:build extras

package symbols

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func run(argv ...string) {
	GinkgoHelper()
	out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", out)
}

// describe lists what is known of each byte from one address to another.
func describe(from, to uint64, find func(uint64) Spot) (found []string) {
	for address := from; address < to; address++ {
		spot := find(address)
		text := spot.Name
		for _, p := range spot.Object.Places(spot.Address) {
			text += fmt.Sprintf(" %s@%s:%d", p.Function, filepath.Base(p.File), p.Line)
		}
		if len(found) == 0 || found[len(found)-1] != text {
			found = append(found, text)
		}
	}
	return found
}

var withLines = ContainElements("hidden hidden@sample.c:11", "exported exported@sample.c:16 inlined@sample.c:6", "exported exported@sample.c:18", "elsewhere elsewhere@sample.c:23")

var _ = DescribeTableSubtree("compiled code", func(tools string) {
	var built string
	BeforeEach(func() {
		built = filepath.Join(GinkgoT().TempDir(), "built")
		DeferCleanup(func(root string) { debugRoot = root }, debugRoot)
		debugRoot = GinkgoT().TempDir()
	})

	loadedAs := func(name string) *Kernel {
		GinkgoHelper()
		data, err := os.ReadFile(built)
		Expect(err).NotTo(HaveOccurred())
		k, err := NewKernel("10 T start\n20 T _etext\n", nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(k.AddModule(name, data, map[string]uint64{".text": 0x1000, ".noinstr.text": 0x1100})).To(Succeed())
		return k
	}

	program := func() []string {
		o := NewProgram("built", built)
		code := o.segments[0]
		return describe(code.offset, code.offset+uint64(len(code.code)), func(offset uint64) Spot {
			spot, _ := o.AtOffset(offset, nil)
			return spot
		})
	}

	It("has names and lines in a program, only exported names once stripped, and all again with its debug file", func() {
		run(tools+"gcc", "-O2", "-g", "-shared", "-nostdlib", "-fPIC", "-Wl,--build-id", "-o", built, "testdata/sample.c")
		Expect(program()).To(withLines)

		f, err := elf.Open(built)
		Expect(err).NotTo(HaveOccurred())
		defer f.Close()
		debug := byBuildID(BuildIDOf(f))
		run(tools+"objcopy", "--only-keep-debug", "--compress-debug-sections", built, built+".kept")
		run(tools+"strip", built)
		Expect(program()).To(And(ContainElements("exported", Unnamed), Not(ContainElement(HavePrefix("hidden")))))

		Expect(os.MkdirAll(filepath.Dir(debug), 0o755)).To(Succeed())
		Expect(os.Rename(built+".kept", debug)).To(Succeed())
		Expect(program()).To(withLines)
	})

	It("has names and lines in a module, whose sections all begin at 0", func() {
		run(tools+"gcc", "-O2", "-g", "-c", "-o", built, "testdata/sample.c")
		k := loadedAs("kvm")
		Expect(describe(0x1000, 0x1200, k.Find)).To(withLines)
		Expect(k.Find(0x1100).Object.Name).To(Equal("kvm.ko"))
	})

	DescribeTable("has lines in a stripped module from a debug file of the same build", func(file, id string, lines OmegaMatcher) {
		debug := filepath.Join(debugRoot, file)
		Expect(os.MkdirAll(filepath.Dir(debug), 0o755)).To(Succeed())
		run(tools+"gcc", "-O2", "-g", "-r", "-nostdlib", "-Wl,--build-id=0x"+id, "-o", debug, "testdata/sample.c")
		run(tools+"gcc", "-O2", "-r", "-nostdlib", "-Wl,--build-id=0xabcdef01", "-o", built, "testdata/sample.c")
		k := loadedAs("kvm_amd")
		Expect(describe(0x1000, 0x1200, k.Find)).To(lines)
	},
		Entry("under its build ID", ".build-id/ab/cdef01.debug", "abcdef01", withLines),
		Entry("where Debian has it", "lib/modules/6.1.0/kernel/arch/x86/kvm/kvm-amd.ko", "abcdef01", withLines),
		Entry("where Fedora has it", "lib/modules/6.1.0/kernel/arch/x86/kvm/kvm-amd.ko.debug", "abcdef01", withLines),
		Entry("and none from another build", "lib/modules/6.1.0/kernel/arch/x86/kvm/kvm-amd.ko", "abcdef02",
			And(ContainElement("hidden"), Not(ContainElement(ContainSubstring("@"))))),
	)
}, Entry("for x86", "x86_64-linux-gnu-"), Entry("for arm64", "aarch64-linux-gnu-"))
