package measure

import (
	"errors"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/vm/boot"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/profiler"
	"github.com/kvmbench/kvmbench/internal/vm/stage"
	"github.com/kvmbench/kvmbench/result"
)

var _ = Describe("collecting boots", func() {
	var c *collector
	var said *strings.Builder
	take := func(e event) {
		e.Workload = "hypercall"
		c.take(event{Workload: e.Workload}, c.stage)
		c.take(e, c.stage)
	}
	BeforeEach(func(ctx SpecContext) {
		said = &strings.Builder{}
		s, err := stage.Open(ctx, config.Options{Lab: "amd64", Workloads: []string{"hypercall"}, Progress: said})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(s.Close)
		s.Profiler = &profiler.Profiler{}
		c = newCollector(s, []int{3})
	})

	DescribeTable("repeats the disturbed ones while that helps", func(disturbed string, rounds []int, left int) {
		boots := func(n int) {
			for range n {
				take(event{Boot: &result.Boot{Disturbed: disturbed[0] == 'D'}})
				disturbed = disturbed[1:]
			}
		}
		boots(3)
		var asked []int
		Expect(c.repeatDisturbed(func(n []int) error {
			asked = append(asked, n[0])
			boots(n[0])
			return nil
		})).To(Succeed())
		Expect(asked).To(Equal(rounds))
		w := c.snapshot().Workloads[0]
		Expect(w).To(And(HaveField("Boots", HaveLen(3)), HaveField("Error", "")))
		Expect(slices.DeleteFunc(w.Boots, func(b result.Boot) bool { return !b.Disturbed })).To(HaveLen(left))
		Expect(strings.Contains(said.String(), "stayed too busy")).To(Equal(left > 0))
	},
		Entry("on a quiet machine", "...", nil, 0),
		Entry("after a passing load", "D.D"+".D"+".", []int{2, 1}, 0),
		Entry("under a lasting load", "DDD"+"DDD", []int{3}, 3))

	DescribeTable("boots again a lone boot that may not repeat, and keeps the steady ones", func(steady string, kept []uint64) {
		c = newCollector(c.stage, []int{1})
		boots := func(n []int) error {
			for range n[0] {
				w := &c.result.Workloads[0]
				b := result.Boot{Ops: uint64(len(w.Boots)), Profile: &result.Profile{}}
				if steady[b.Ops] == '-' {
					c.unsteady[w.Name] = append(c.unsteady[w.Name], b.Profile)
				}
				w.Boots = append(w.Boots, b)
			}
			return nil
		}
		Expect(errors.Join(boots([]int{1}), c.repeatUnsteady(boots))).To(Succeed())
		w, got := c.snapshot().Workloads[0], []uint64{}
		for _, b := range w.Boots {
			got = append(got, b.Ops)
		}
		Expect(got).To(Equal(kept))
		Expect(w.Error).To(BeEmpty())
	}, Entry(nil, "s", []uint64{0}), Entry(nil, "-s-", []uint64{1}), Entry(nil, "---", []uint64{0, 1, 2}))

	It("stores lost exits, and tells once of each fault of the kernel", func() {
		lost := []result.Key{{Event: result.HCall, Reason: "0x1"}}
		for _, faults := range [][]string{nil, {"WARNING: a"}, {"Oops", "WARNING: a"}} {
			take(event{Boot: &result.Boot{}, Declared: boot.Declared{Causes: lost, Missing: lost}, Log: &result.KernelLog{Faults: faults}})
		}
		r := c.snapshot()
		Expect(r.Workloads[0]).To(And(HaveField("Missing", lost), HaveField("Boots", HaveLen(3))))
		Expect(r.Origin.KernelLog.Faults).To(ConsistOf("WARNING: a", "Oops"))
		Expect(strings.Count(said.String(), "reported a fault")).To(Equal(2))
	})
})
