package catalog

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/base/yamlfile"
)

var _ = Describe("a workload file", func() {
	var dir string
	BeforeEach(func() {
		dir = GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(dir, "image"), []byte("one"), 0o644)).To(Succeed())
	})
	read := func(text string) (*Workload, error) {
		Expect(os.WriteFile(filepath.Join(dir, "mine.yaml"), []byte(text), 0o644)).To(Succeed())
		return ReadFile(filepath.Join(dir, "mine.yaml"))
	}
	const minimal = "kernel: image\nmarks:\n  end: done\n"

	It("opens the stored samples whole", func() {
		guest, err := ReadFile("testdata/guest.yaml")
		Expect(err).NotTo(HaveOccurred())
		Expect(guest.Name).To(Equal("web"))
		Expect(guest.Definition).To(Equal(Definition{Kind: Own, Ops: 5000, FixedOps: true, VCPUs: 2, Memory: 2048}))
		Expect(guest.User.Files).To(HaveLen(3))
		Expect(*guest.User).To(And(HaveField("Timeout", 90*time.Second), HaveField("Arch", "amd64"), HaveField("Append", "root=/dev/vda"),
			HaveField("QEMUArgs", []string{"-device", "virtio-rng"}), HaveField("Start", "load: start"), HaveField("End", "load: done")))

		command, err := ReadFile("testdata/command.yaml")
		Expect(err).NotTo(HaveOccurred())
		Expect(command.Name).To(Equal("command"))
		Expect(*command.User).To(And(HaveField("Command", []string{"firecracker", "--id", "7"}), HaveField("Files", HaveLen(1))))
	})

	It("hashes its images and settings, but not where it is kept or how it was saved", func() {
		hash := func(text string) string {
			w, err := read(text)
			Expect(err).NotTo(HaveOccurred())
			return w.Hash("amd64")
		}
		first := hash(minimal)
		Expect(hash("\xef\xbb\xbf" + strings.ReplaceAll(minimal, "\n", "\r\n") + "timeout: 1m")).To(Equal(first))
		for _, setting := range []string{"vcpus: 2", "memory: 1G", "operations: 9", "append: quiet", "qemu-args: [-S]", "arch: amd64"} {
			Expect(hash(minimal+setting)).NotTo(Equal(first), setting)
		}
		dir = GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(dir, "image"), []byte("one"), 0o644)).To(Succeed())
		Expect(hash(minimal)).To(Equal(first))
		Expect(os.WriteFile(filepath.Join(dir, "image"), []byte("two"), 0o644)).To(Succeed())
		Expect(hash(minimal)).NotTo(Equal(first))
	})

	DescribeTable("gives a mistake's line and cause", func(text, message string) {
		Expect(read(text)).Error().To(MatchError(ContainSubstring("mine.yaml:" + message)))
	},
		Entry(nil, minimal+"vcpu: 2", `4: unknown field "vcpu"`),
		Entry(nil, minimal+"Memory: 2G", `4: unknown field "Memory"; keys are lower case`),
		Entry(nil, minimal+"vcpus: 2.7", `4: "2.7" is not a whole number`),
		Entry(nil, minimal+"vcpus: 0", "4: vcpus must be from 1"),
		Entry(nil, minimal+"memory: lots", `4: memory "lots" is not a size`),
		Entry(nil, minimal+"timeout: 5", `4: timeout "5" is not a duration`),
		Entry(nil, minimal+"initrd: missing", "4: stat "),
		Entry(nil, minimal+"arch: mips", `4: cannot boot guests of architecture "mips"`),
		Entry(nil, minimal+"command: [x]", "1: give either command or kernel"),
		Entry(nil, minimal+"name: a b", `4: the name "a b"`),
		Entry(nil, "kernel: image\nmarks:\n\tend: done", "3: the line is indented with a tab"),
		Entry(nil, "disk: image", "1: marks.end is missing"),
		Entry(nil, "name: x", "1: nothing to start"),
		Entry(nil, "name: x\ncommand: run it", "2: write the command as a list"),
		Entry(nil, minimal+"qemu-args: -device x", "4: write the arguments as a list"),
	)

	It("keeps words that look like numbers as they were typed", func() {
		w, err := read("command: [vmm, 0x10, 1.10, 010]\nmarks: {end: 2.50}")
		Expect(err).NotTo(HaveOccurred())
		Expect(*w.User).To(And(HaveField("Command", []string{"vmm", "0x10", "1.10", "010"}), HaveField("End", "2.50")))
	})

	It("cannot take a shipped workload's name", func() {
		Expect(read(minimal + "name: cpuid")).Error().NotTo(HaveOccurred())
		Expect(Select([]string{filepath.Join(dir, "mine.yaml")}, "", nil, nil)).Error().To(MatchError(ContainSubstring("another workload is named")))
	})
})

func FuzzWorkloadFile(f *testing.F) {
	for _, name := range []string{"testdata/guest.yaml", "testdata/command.yaml"} {
		sample, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(sample)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		written, file, err := yamlfile.Parse[userFile]("f", data)
		if err != nil {
			return
		}
		// The fuzzer must not choose files of this machine to read.
		written.Kernel, written.Initrd, written.Disk, written.Files = "", "", "", nil
		if _, key, err := written.workload("f"); err != nil && !strings.HasPrefix(file.At(key, err).Error(), "f:") {
			t.Errorf("%v has no line", err)
		}
	})
}
