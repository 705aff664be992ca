package history

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/judge/policy"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

type exits = []testkit.Exits

// recorded makes nights of four recordings each, with 0.5% noise between nights
// and between boots. A night with no exits broke.
func recorded(stretches ...[]exits) (nights []Night) {
	noise := testkit.Noise(3, 0.005)
	for i, groups := range slices.Concat(stretches...) {
		tonight := noise()
		w := testkit.Workload("w", 4, func(int) result.Boot {
			noisy := slices.Clone(groups)
			for j := range noisy {
				noisy[j].Cost *= tonight * noise()
			}
			return testkit.Boot(0, 0, noisy...)
		})
		w.Hash = ""
		if groups == nil {
			w.Boots, w.Error = nil, "hung"
		}
		nights = append(nights, summarise(fmt.Sprintf("nights/%d/cells/a/result.json", i), testkit.Result(wall, w)))
	}
	return nights
}

func times(n int, groups ...testkit.Exits) []exits { return slices.Repeat([]exits{groups}, n) }
func msr(count int, cost float64) testkit.Exits {
	return testkit.Exits{Reason: "msr", Count: count, Cost: cost}
}
func at(n int, cost float64) []exits { return times(n, msr(2000, cost)) }
func hung(n int) []exits             { return times(n, testkit.Exits{Reason: "IRQ", Count: 30, Cost: 9000}) }

var _ = DescribeTable("the nights that stand for a history's ends",
	func(verdict judge.Verdict, stretches ...[]exits) {
		h := analysed(recorded(stretches...))
		Expect(h.Verdict).To(Equal(verdict), "%s", written("text", h))
		Expect(written("html", h) + written("csv", h)).NotTo(ContainSubstring("NaN"))
	},
	Entry("the last two are far slower, unevenly", judge.Regression, at(9, 1500), at(1, 9000), at(1, 30000)),
	Entry("the last alone is slower", judge.Inconclusive, at(12, 1500), at(1, 3000)),
	Entry("the first alone is faster", judge.Inconclusive, at(1, 1000), at(12, 1500)),
	Entry("the first alone is slower", judge.Pass, at(1, 3000), at(12, 1500)),
	Entry("a slow first night before a step", judge.Regression, at(1, 3000), at(8, 1500), at(6, 1650)),
	Entry("a fast last night after a step", judge.Regression, at(8, 1500), at(6, 1650), at(1, 1400)),
	Entry("two nights, which compare fails", judge.Regression, at(1, 1500), at(1, 1800)),
	Entry("two nights, which compare passes", judge.Pass, at(1, 1500), at(1, 1540)),
	Entry("the guest stops", judge.Inconclusive, at(8, 1500), hung(3)),
	Entry("the guest stops on the last night", judge.Inconclusive, at(8, 1500), hung(1)),
	Entry("the guest stops again", judge.Inconclusive, hung(1), at(8, 1500), hung(5)),
	Entry("every other night is far slower, long after a gain", judge.Inconclusive, at(5, 1800), at(7, 1500), slices.Repeat(slices.Concat(at(1, 9000), at(1, 1500)), 3)),
	Entry("one night near the end is far slower", judge.Pass, at(9, 1500), at(1, 15000), at(2, 1500)),
	Entry("most nights broke", judge.Inconclusive, at(1, 1500), times(9), at(2, 1500)),
	Entry("the first of two broke", judge.Inconclusive, times(1), at(1, 3000)),
	Entry("the latest broke", judge.Inconclusive, at(10, 1500), times(1)),
	Entry("it broke after a step", judge.Regression, at(6, 1500), at(4, 1800), times(1)),
	Entry("a few broke long ago", judge.Pass, at(5, 1500), times(3), at(5, 1500)),
)

var _ = It("counts copies of a night as one", func() {
	two := recorded(at(1, 1500), at(1, 1555))
	h := analysed(append(slices.Repeat(two[:1], 6), slices.Repeat(two[1:], 6)...))
	Expect(h).To(And(HaveField("Verdict", judge.Pass), HaveField("Nights", HaveLen(2)), HaveField("Notes", ContainElement(ContainSubstring("copies")))))
})

var _ = It("does not pass a cell whose latest night, or every one, left no result", func() {
	verdict := func(nights []Night, broken ...string) judge.Verdict {
		h, err := analyse(Source{Cell: "a", Broken: broken}, nights, Options{}, tuning.FalseAlarms)
		Expect(err).NotTo(HaveOccurred())
		Expect(written("html", h)).To(ContainSubstring("The cell broke"))
		return h.Verdict
	}
	nights := recorded(at(10, 1500))
	Expect(verdict(nights, "nights/3b/cells/a", "nights/4b/cells/a")).To(Equal(judge.Pass))
	Expect(verdict(nights, "nights/10/cells/a")).To(Equal(judge.Inconclusive))
	Expect(verdict(nil, "nights/1/cells/a")).To(Equal(judge.Inconclusive))
})

var _ = DescribeTable("a history holds its latest night to a limit", func(rule string, verdict judge.Verdict) {
	p, err := policy.Parse("policy", []byte("rules: ["+rule+"]"))
	Expect(err).NotTo(HaveOccurred())
	Expect(analysed(recorded(at(9, 1500), at(1, 1560)), Options{Policy: p, Threshold: 0.1}).Verdict).To(Equal(verdict))
},
	Entry(nil, "{metric: trimmed_mean, limit: 1540}", judge.Regression),
	Entry(nil, "{metric: max, limit: 2us}", judge.Pass),
)

var _ = It("keeps a unit from being a formula in CSV", func() {
	h := analysed(nightsOf(4, func(int) *result.Result {
		w := loop("cpuid", 1, 1)
		for i := range w.Boots {
			w.Boots[i].Figures = []result.Figure{{Name: "speed", Value: 1, Unit: "=cmd()\x1b[2J"}}
		}
		return testkit.Result(lab, w)
	}))
	Expect(written("csv", h)).To(And(ContainSubstring("'=cmd()"), Not(ContainSubstring("\x1b"))))
})
