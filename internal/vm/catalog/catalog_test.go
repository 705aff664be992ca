package catalog

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
)

func names(workloads []*Workload) (names []string) {
	for _, w := range workloads {
		names = append(names, w.Name)
	}
	return names
}

var _ = Describe("the catalogue", func() {
	It("has binaries as new as their sources", func() {
		sum, err := SourceSum(os.DirFS("guests"))
		Expect(err).NotTo(HaveOccurred())
		Expect(os.ReadFile("guests/sources.sum")).To(BeEquivalentTo(sum), `run "make guests"`)
	})

	It("has a guest exactly where a workload claims one, and a reason elsewhere", func() {
		claimed := []string{"guests/amd64/" + APICProbe().Name + ".bin", "guests/amd64/inner.bin", "guests/ppc64le/inner.bin"}
		for _, w := range slices.Concat(bareMetal(), small(), contended()) {
			for _, arch := range machine.All {
				_, on := w.On[arch.Name]
				supported := w.Unsupported(arch.Name) == ""
				Expect(supported).To(Equal(on), w.Name)
				if on {
					claimed = append(claimed, filepath.Join("guests", arch.Name, cmp.Or(w.Guest, w.Name)+".bin"))
				}
			}
		}
		slices.Sort(claimed)
		claimed = slices.Compact(claimed)
		Expect(filepath.Glob("guests/*/*.bin")).To(ConsistOf(claimed))
	})

	It("keeps amd64 guests within the page that they copy to RAM", func() {
		paths, _ := filepath.Glob("guests/amd64/*.bin")
		for _, path := range paths {
			code, err := os.ReadFile(path)
			Expect(err).NotTo(HaveOccurred())
			Expect(len(code)).To(BeNumerically("<=", 4096), path)
		}
	})

	It("keeps each workload's hash, on which stored baselines depend", func() {
		var lines strings.Builder
		for _, w := range All() {
			for _, arch := range machine.All {
				if w.Unsupported(arch.Name) == "" {
					lines.WriteString(w.Name + " " + arch.Name + " " + w.Hash(arch.Name) + "\n")
				}
			}
		}
		if os.Getenv("KVMBENCH_UPDATE") != "" {
			Expect(os.WriteFile("testdata/hashes.txt", []byte(lines.String()), 0o644)).To(Succeed())
		}
		Expect(os.ReadFile("testdata/hashes.txt")).To(BeEquivalentTo(lines.String()))
	})

	It("puts each workload in a group, and none in an edition to come", func() {
		for _, w := range All() {
			Expect(w.Group()).NotTo(BeEmpty(), w.Name)
			Expect(w.Since).To(BeNumerically("<=", Edition), w.Name)
		}
	})

	It("is all on the workloads page", func() {
		page, err := os.ReadFile("../../../docs/workloads.md")
		Expect(err).NotTo(HaveOccurred())
		for _, w := range All() {
			Expect(string(page)).To(And(ContainSubstring("`"+w.Name+"`"), ContainSubstring(w.Catches)))
		}
	})

	It("selects the quick suite by default, and each workload once", func() {
		Expect(Select(nil, "", nil, nil)).To(WithTransform(names, And(ContainElements("cpuid", "mmio-kernel"), Not(ContainElement("linux-boot")))))
		Expect(Select([]string{"halt", "HALT", "cpuid"}, "", nil, nil)).To(WithTransform(names, Equal([]string{"halt", "cpuid"})))
		Expect(Select([]string{"halt"}, "full", nil, nil)).To(HaveLen(len(All())))
	})

	It("lays sizes and disturbances over a workload, and gives that a hash of its own", func() {
		all, err := Select([]string{"memslot", "MemSlot+9slots+Moved+3slots", "memslot+9slots+moved+3slots"}, "", nil, nil)
		Expect(names(all), err).To(Equal([]string{"memslot", "memslot+9slots+moved+3slots"}))
		w := all[1]
		Expect([]int{w.Size(Slots), w.Size(VCPUs), w.HostCPUs}).To(Equal([]int{12, 0, 2}))
		Expect(w.Disturbances()).To(ConsistOf(Moved))
		Expect(w.Hash("amd64")).NotTo(Equal(all[0].Hash("amd64")))
		Expect([]bool{w.Repeats("amd64"), all[0].Repeats("amd64"), all[0].Contended()}).To(Equal([]bool{false, true, false}))
		Expect(Shipped(w.Name)).To(Equal(w))
	})

	DescribeTable("refuses what cannot be laid over a workload", func(name, cause string) {
		Expect(Select([]string{name}, "", nil, nil)).Error().To(MatchError(ContainSubstring(cause)))
	}, Entry(nil, "cpuid+4vcpus", "the small VMM does not run it"), Entry(nil, "xsave+0vcpus", "choose moved"), Entry(nil, "xsave+", "choose moved"),
		Entry(nil, "xsave+busy+busy", "twice"), Entry(nil, "migration+busy", "does not control"), Entry(nil, "nothing+busy", `no workload "nothing"`))

	It("has each workload that shares a guest right after the one whose guest it is, with the same VM", func() {
		all := linux()
		for i, w := range all {
			if w.Guest != "" {
				own, shared := w.Definition, all[i-1].Definition
				own.Guest, own.Ops, own.FixedOps, own.Batch = "", shared.Ops, shared.FixedOps, 0
				Expect(all[i-1]).To(And(HaveField("Name", w.Guest), HaveField("On", w.On), HaveField("Definition", own)), w.Name)
			}
		}
	})

	It("refuses unknown workloads and suites", func() {
		Expect(Select([]string{"cpuidd"}, "", nil, nil)).Error().To(MatchError(ContainSubstring(`no workload "cpuidd"`)))
		Expect(Select(nil, "all", nil, nil)).Error().To(MatchError(ContainSubstring("quick or full")))
	})
})
