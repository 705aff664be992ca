package judge_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

var _ = Describe("a base that does not tell the reasons behind exits apart", func() {
	run := func(groups ...testkit.Exits) *result.Result {
		w := testkit.Workload("w", 3, func(int) result.Boot { return testkit.Boot(1000, 9000, groups...) })
		w.Causes = []result.Key{{Event: result.VMExit, Reason: groups[0].Reason[:min(len(groups[0].Reason), len("EXCEPTION_NMI"))]}}
		if groups[0].Event == result.Nested {
			w.Causes[0].Event = result.Nested
		}
		return testkit.Result(result.ClockInstructions, w)
	}
	of := func(event, reason string, count int, cost float64) testkit.Exits {
		return testkit.Exits{Event: event, Reason: reason, Count: count, Cost: cost}
	}
	vmrun := of(result.VMExit, "vmrun", 1000, 4000)
	DescribeTable("judges on what it has", func(base, next *result.Result, want judge.Verdict) {
		Expect(judge.Results(base, next, judge.Options{})).To(HaveField("Verdict", want))
	},
		Entry("the same exceptions", run(of("", "EXCEPTION_NMI", 1000, 500)), run(of("", "EXCEPTION_NMI PF", 1000, 500)), judge.Pass),
		Entry("slower ones", run(of("", "EXCEPTION_NMI", 1000, 500)), run(of("", "EXCEPTION_NMI PF", 1000, 600)), judge.Regression),
		Entry("a nested guest, whose tracing costs more", run(of("", "npf", 1000, 3000), vmrun), run(of(result.Nested, "npf", 1000, 3400), vmrun), judge.Pass),
		Entry("more of its exits", run(of("", "npf", 1000, 3000), vmrun), run(of(result.Nested, "npf", 2000, 3400), vmrun), judge.Regression),
		Entry("but with both told apart, its times count", run(of(result.Nested, "npf", 1000, 3000), vmrun), run(of(result.Nested, "npf", 1000, 3400), vmrun), judge.Regression))
})
