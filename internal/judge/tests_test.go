package judge_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

var _ = Describe("a tree's test", func() {
	// run has a letter for each boot: p if it passed, f if it failed, and 0 if it passed with no exits. With none it skipped.
	// t ran into its limit, and n passed near that.
	run := func(boots string, cost float64) *result.Result {
		w := testkit.Workload("kut-msr", len(boots), func(i int) result.Boot {
			b := testkit.Boot(1, 0, testkit.Exits{Reason: "msr", Count: 1000, Cost: cost})
			b.Window = 1e8
			switch boots[i] {
			case 'f':
				b.Failure = "FAIL: EFER"
			case 'n':
				b.Window = 9e8
			case 't':
				b.Failure, b.TimedOut, b.Window = "it had not ended", true, 1e9
			case '0':
				b.Rows = nil
			}
			return b
		})
		w.Test, w.Causes, w.Loop = true, nil, false
		if boots == "" {
			w.Unsupported = "it skipped"
		}
		other := testkit.Workload("w", 3, func(int) result.Boot {
			return testkit.Boot(1000, 9000, testkit.Exits{Reason: "cpuid", Count: 1000, Cost: 500})
		})
		return testkit.Result(result.ClockInstructions, w, other)
	}
	DescribeTable("is judged by its outcome, and not by its exits' times", func(base, next string, want judge.Verdict) {
		Expect(judge.Results(run(base, 500), run(next, 900), judge.Options{})).To(HaveField("Verdict", want))
	},
		Entry(nil, "ppp", "ppp", judge.Pass),
		Entry(nil, "000", "000", judge.Pass),
		Entry(nil, "ppp", "fff", judge.Regression),
		Entry(nil, "ppp", "pfp", judge.Inconclusive),
		Entry(nil, "ppp", "ttt", judge.Regression),
		Entry(nil, "nnn", "ttt", judge.Inconclusive),
		Entry(nil, "nnn", "fff", judge.Regression),
		Entry(nil, "fff", "fff", judge.Pass),
		Entry(nil, "fpp", "pfp", judge.Pass),
		Entry(nil, "fff", "ppp", judge.Pass),
		Entry(nil, "", "fff", judge.Pass),
		Entry(nil, "", "", judge.Pass))

	DescribeTable("fails by its exits only if they double, and are neither interrupts nor a benchmark's", func(reason string, count int, cycles [2]float64, want judge.Verdict) {
		side := func(count int, cycles float64) *result.Result {
			w := testkit.Workload("kut-test", 3, func(int) result.Boot {
				b := testkit.Boot(1, 0, testkit.Exits{Reason: reason, Count: count, Cost: 500})
				if cycles > 0 {
					b.Figures = []result.Figure{{Name: "cpuid", Value: cycles, Unit: "cycles", Slack: 2}}
				}
				return b
			})
			w.Test, w.Causes, w.Loop = true, nil, false
			return testkit.Result(result.ClockInstructions, w)
		}
		Expect(judge.Results(side(1000, cycles[0]), side(count, cycles[1]), judge.Options{})).To(HaveField("Verdict", want))
	},
		Entry("polling", "io", 1300, [2]float64{}, judge.Pass),
		Entry("a storm", "npf", 3000, [2]float64{}, judge.Regression),
		Entry("interrupts", "interrupt", 3000, [2]float64{}, judge.Pass),
		Entry("a faster benchmark", "cpuid", 3000, [2]float64{3000, 1000}, judge.Pass),
		Entry("a slower benchmark", "cpuid", 500, [2]float64{3000, 3300}, judge.Regression),
		Entry("a rounded figure", "cpuid", 1000, [2]float64{8, 9}, judge.Pass))
})
