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
		claimed := []string{"guests/amd64/" + APICProbe().Name + ".bin"}
		for _, w := range slices.Concat(bareMetal(), small()) {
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

	It("refuses unknown workloads and suites", func() {
		Expect(Select([]string{"cpuidd"}, "", nil, nil)).Error().To(MatchError(ContainSubstring(`no workload "cpuidd"`)))
		Expect(Select(nil, "all", nil, nil)).Error().To(MatchError(ContainSubstring("quick or full")))
	})
})
