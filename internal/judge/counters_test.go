package judge_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

var _ = Describe("the counters of a run", func() {
	type counts = map[string]uint64
	run := func(of counts) *result.Result {
		return testkit.Result(result.ClockInstructions, testkit.Workload("w", 3, func(int) result.Boot {
			b := testkit.Boot(1000, 9000, testkit.Exits{Reason: "cpuid", Count: 1000, Cost: 500})
			for name, n := range of {
				row := result.Row{Key: result.Key{Event: result.Counter, Reason: name}, Lacks: "time"}
				row.Time.Count = n
				b.Rows = append(b.Rows, row)
			}
			return b
		}))
	}
	DescribeTable("are gated where more is worse", func(base, next counts, want judge.Verdict) {
		Expect(judge.Results(run(base), run(next), judge.Options{})).To(HaveField("Verdict", want))
	},
		Entry("the same", counts{"tlb_flush": 1000}, counts{"tlb_flush": 1000}, judge.Pass),
		Entry("twice the flushes", counts{"tlb_flush": 1000}, counts{"tlb_flush": 2000}, judge.Regression),
		Entry("a flush in each operation, where there was none", counts{"tlb_flush": 0}, counts{"tlb_flush": 1000}, judge.Regression),
		Entry("a few more", counts{"tlb_flush": 1}, counts{"tlb_flush": 4}, judge.Pass),
		Entry("more polls won", counts{"halt_successful_poll": 10}, counts{"halt_successful_poll": 1000}, judge.Pass),
		Entry("more pages mapped", counts{"pages_2m": 10}, counts{"pages_2m": 1000}, judge.Pass),
		Entry("a base without counters", nil, counts{"tlb_flush": 1000}, judge.Pass),
		Entry("a new side without them", counts{"tlb_flush": 1000}, nil, judge.Pass),
		Entry("a counter that the base's kernel lacks", counts{"tlb_flush": 9}, counts{"tlb_flush": 9, "pf_taken": 1000}, judge.Pass))
})

var _ = It("does not excuse more exits by a time that rose, where too few boots leave that in doubt", func() {
	side := func(faults int) *result.Result {
		return testkit.Result(result.ClockInstructions, testkit.Workload("w", 1, func(int) result.Boot {
			return testkit.Boot(1000, 9000, testkit.Exits{Reason: "cpuid", Count: 1000, Cost: 500}, testkit.Exits{Reason: "npf", Count: faults, Cost: 500})
		}))
	}
	c := judged(side(100), side(16000), judge.Options{})
	Expect(c.Workloads[0].Figures).To(ContainElement(And(HaveField("Reason", "npf"), HaveField("Metric", "rate"), HaveField("Verdict", judge.Inconclusive))))
})

var _ = It("judges a contended workload by its counts in the lab, and by its times too on hardware", func() {
	verdict := func(clock string, cost float64, exits int) judge.Verdict {
		side := func(cost float64, exits int) *result.Result {
			w := testkit.Workload("crowd", 10, func(i int) result.Boot {
				return testkit.Boot(1000, cost+float64(i), testkit.Exits{Reason: "npf", Count: exits, Cost: cost + float64(i)})
			})
			w.Contended, w.Causes = true, []result.Key{{Event: result.VMExit, Reason: "npf"}}
			return testkit.Result(clock, w)
		}
		c, err := judge.Results(side(4000, 1000), side(cost, exits), judge.Options{})
		Expect(err).NotTo(HaveOccurred())
		return c.Verdict
	}
	Expect(verdict(result.ClockInstructions, 6000, 1000)).To(Equal(judge.Pass))
	Expect(verdict(result.ClockInstructions, 4000, 1500)).To(Equal(judge.Regression))
	Expect(verdict(result.ClockWall, 6000, 1000)).To(Equal(judge.Regression))
})
