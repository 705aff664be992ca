package compare_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/testkit"
)

var _ = DescribeTable("a policy, where cpuid is 4% slower",
	func(text string, verdict compare.Verdict, why string) {
		next := testkit.Result(lab, testkit.Loop("cpuid", 3, 4120, exact), testkit.Loop("hypercall", 3, 4300, exact))
		c := judged(twoLoops(), next, policy(text))
		Expect(c.Verdict).To(Equal(verdict))
		Expect(finding(c, "round-trip", "round_trip").Why).To(ContainSubstring(why))
	},
	Entry("widens a threshold", `rules: [{workload: "cpu*", threshold: 6%}]`, compare.Pass, "6%"),
	Entry("lets a later rule override", `rules: [{threshold: 6%}, {metric: round_trip, threshold: 2%}]`, compare.Regression, "2%"),
	Entry("makes rows report-only", `rules: [{workload: cpuid, report-only: true}]`, compare.Pass, "report-only"),
	Entry("cannot pass by judging nothing", `rules: [{report-only: true}]`, compare.Inconclusive, "report-only"),
	Entry("sets a limit", `rules: [{threshold: 6%}, {metric: round_trip, limit: 3100}]`, compare.Regression, "limit of 3100"),
	Entry("limits a maximum", `rules: [{threshold: 6%}, {metric: max, limit: 4.2us}]`, compare.Regression, "6%"),
	Entry("passes under a limit", `rules: [{threshold: 6%}, {metric: max, limit: 4.3us}]`, compare.Pass, "6%"),
	Entry("accepts a regression", `accept: [{workload: cpuid, why: a mitigation, expires: 2999-01-01}]`, compare.Pass, "a mitigation"),
	Entry("accepts only so much", `accept: [{workload: cpuid, up-to: 3.5%, why: x, expires: 2999-01-01}]`, compare.Regression, "only 3.5%"),
	Entry("holds to a limit whatever it accepts", `{rules: [{metric: round_trip, limit: 3100}], accept: [{workload: "*", why: x, expires: 2999-01-01}]}`, compare.Regression, "limit"),
	Entry("stops accepting", `accept: [{workload: cpuid, why: x, expires: 2020-01-01}]`, compare.Regression, "expired on 2020-01-01"),
)

var _ = It("points at a policy entry that matches nothing", func() {
	c := judged(twoLoops(), twoLoops(), policy("rules:\n- {workload: cpuid, threshold: 2%}\n- {workload: cpiud, threshold: 2%}"))
	Expect(c.Notes).To(ConsistOf(HaveSuffix("policy.yaml:3: this entry matches no figure")))
})
