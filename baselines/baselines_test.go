package baselines_test

import (
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/baselines"
	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/result"
)

func TestSpecs(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "baselines")
}

func night(seed uint64) *result.Result {
	return testkit.Result(result.ClockWall, testkit.Loop("cpuid", 3, 4000, testkit.Noise(seed, 0.01)))
}

var _ = Describe("a store", func() {
	var store baselines.Store
	BeforeEach(func() { store.Dir = GinkgoT().TempDir() })

	It("loses no run when several are added at once", func() {
		Expect(store.Save("b", night(0))).To(BeEmpty())
		var adding sync.WaitGroup
		for seed := range uint64(8) {
			adding.Go(func() {
				defer GinkgoRecover()
				Expect(store.Add("b", night(1+seed))).NotTo(BeEmpty())
			})
		}
		adding.Wait()
		saved, err := store.Load("b")
		Expect(err).NotTo(HaveOccurred())
		Expect(figure.Runs(saved.Result)).To(Equal(9))
	})

	It("refuses a result without the exit that its workload exists to cause", func() {
		r := night(0)
		r.Workloads[0].Boots[1].Rows[0].Reason = "another"
		Expect(store.Save("b", r)).Error().To(MatchError(ContainSubstring("exists to cause")))
	})
})

var _ = It("ships a baseline of its edition's quick suite for each lab", func() {
	GinkgoT().Chdir(GinkgoT().TempDir())
	names, err := baselines.Store{}.Names()
	Expect(names, err).To(HaveLen(len(machine.Labs)))
	quick, err := catalog.Select(nil, "quick", nil, nil)
	Expect(err).NotTo(HaveOccurred())
	for _, name := range names {
		b, err := baselines.Store{}.Load(name)
		Expect(err).NotTo(HaveOccurred())
		Expect(baselines.DefaultName(b.Result.Origin)).To(Equal(name))
		Expect(compare.Results(b.Result, b.Result, compare.Options{})).To(HaveField("Verdict", compare.Pass))
		lab, _ := machine.FindLab(strings.TrimPrefix(b.Result.Origin.Flags[0], "--lab="))
		for _, w := range quick {
			if arch := b.Result.Origin.Arch; w.Unsupported(arch, catalog.LacksOf(lab)...) == "" && w.Since <= b.Result.Origin.Edition {
				wanted := HaveField("Hash", w.Hash(arch))
				if lab.Name == "powernv" {
					wanted = Or(wanted, HaveField("Unsupported", ContainSubstring("huge pages")))
				}
				Expect(b.Result.Workload(w.Name)).To(wanted, name)
			}
		}
	}
})
