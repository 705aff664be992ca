package catalog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// The file holds what the first release computed, and is never written again.
var _ = It("keeps the hashes of users' workload files of every shape", func() {
	paths, _ := filepath.Glob("testdata/shapes/*.yaml")
	var lines strings.Builder
	for _, path := range append(paths, "testdata/guest.yaml", "testdata/command.yaml") {
		w, err := ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		Expect(w.Hash("arm64")).To(Equal(w.Hash("amd64")))
		fmt.Fprintln(&lines, filepath.Base(path), w.Hash("amd64"))
	}
	Expect(os.ReadFile("testdata/shapes/hashes.txt")).To(BeEquivalentTo(lines.String()))
})

var _ = Describe("a workload built in code", func() {
	DescribeTable("has the hash of the equal file", func(file string, c Custom) {
		c.Name, c.Dir = "mine", "testdata"
		chosen, err := Select([]string{"mine", file}, "", nil, nil, c)
		Expect(chosen, err).To(HaveLen(2))
		Expect(chosen[0].Hash("amd64")).To(Equal(chosen[1].Hash("amd64")))
	},
		Entry(nil, "testdata/guest.yaml", Custom{Arch: "X86", Kernel: "image", Initrd: "image", Disk: "image", Append: "root=/dev/vda", VCPUs: 2,
			MemoryMiB: 2048, QEMUArgs: []string{"-device", "virtio-rng"}, Start: "load: start", End: "load: done", Operations: 5000}),
		Entry(nil, "testdata/shapes/empty-lists.yaml", Custom{Disk: "image", QEMUArgs: []string{}, Command: []string{}, End: "done"}),
		Entry(nil, "testdata/command.yaml", Custom{Command: []string{"firecracker", "--id", "7"}}),
	)

	It("runs in place of the quick suite", func() {
		Expect(Select(nil, "", nil, nil, Custom{Name: "mine", Command: []string{"vmm"}})).To(WithTransform(names, Equal([]string{"mine"})))
	})

	DescribeTable("is checked as a file is", func(c Custom, message string) {
		c.Command = []string{"vmm"}
		Expect(Select(nil, "", nil, nil, c)).Error().To(MatchError(ContainSubstring(message)))
	},
		Entry(nil, Custom{}, `the name ""`),
		Entry(nil, Custom{Name: "CPUID"}, "another workload is named"),
		Entry(nil, Custom{Name: "a", Kernel: "image"}, `workload "a": give either command or kernel`),
		Entry(nil, Custom{Name: "a", Files: []string{"missing"}}, "no such file"),
		Entry(nil, Custom{Name: "a", Dir: "missing"}, "there is no folder"),
		Entry(nil, Custom{Name: "a", MemoryMiB: -1}, "memory must be"),
		Entry(nil, Custom{Name: "a", Operations: -1}, "operations must"),
		Entry(nil, Custom{Name: "a", Timeout: -time.Second}, "timeout must"),
	)
})
