package compare_test

import (
	"flag"
	"fmt"
	"math"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

func twoLoops() *result.Result {
	return testkit.Result(lab, testkit.Loop("cpuid", 3, 4000, exact), testkit.Loop("hypercall", 3, 4300, exact))
}

var _ = DescribeTable("missing evidence is never a pass",
	func(spoil func(w *result.Workload), asNew, asBase compare.Verdict) {
		spoilt := twoLoops()
		spoil(&spoilt.Workloads[1])
		if spoilt.Workloads[1].Name == "" {
			spoilt.Workloads = spoilt.Workloads[:1]
		}
		Expect(judged(twoLoops(), spoilt).Verdict).To(Equal(asNew))
		Expect(judged(spoilt, twoLoops()).Verdict).To(Equal(asBase))
		Expect(judged(twoLoops(), spoilt, compare.Options{Workloads: []string{"cpuid"}}).Verdict).To(Equal(compare.Pass))
	},
	Entry("a missing workload", func(w *result.Workload) { w.Name = "" }, compare.Error, compare.Inconclusive),
	Entry("an unsupported one", func(w *result.Workload) { w.Unsupported, w.Boots = "no", nil }, compare.Error, compare.Inconclusive),
	Entry("no boots", func(w *result.Workload) { w.Boots = nil }, compare.Error, compare.Error),
	Entry("a workload that stopped short", func(w *result.Workload) { w.Error = "hung" }, compare.Error, compare.Error),
	Entry("the loss of its exit", func(w *result.Workload) { w.Boots[1].Rows[0].Reason = "other" }, compare.Regression, compare.Error),
	Entry("no exits at all", func(w *result.Workload) { w.Causes, w.Boots[0].Rows = nil, nil }, compare.Error, compare.Error),
	Entry("lost events", func(w *result.Workload) { w.Boots[0].Losses.Lost = 1 }, compare.Inconclusive, compare.Inconclusive),
	Entry("events lost uncounted", func(w *result.Workload) { w.Boots[0].Losses.Gaps = 1 }, compare.Inconclusive, compare.Inconclusive),
	Entry("many unpaired events", func(w *result.Workload) { w.Boots[0].Losses.Unpaired = 100 }, compare.Inconclusive, compare.Inconclusive),
	Entry("lost events in every boot", func(w *result.Workload) {
		for i := range w.Boots {
			w.Boots[i].Losses.Lost, w.Boots[i].Ops = 1, 4000
		}
	}, compare.Inconclusive, compare.Inconclusive),
	Entry("a boot with no round trip", func(w *result.Workload) { w.Boots[2].RoundTrip = 0 }, compare.Inconclusive, compare.Inconclusive),
	Entry("a NaN", func(w *result.Workload) { w.Boots[2].RoundTrip = math.NaN() }, compare.Inconclusive, compare.Inconclusive),
	Entry("an infinity", func(w *result.Workload) { w.Boots[2].RoundTrip = math.Inf(1) }, compare.Inconclusive, compare.Inconclusive),
	Entry("no distributions", func(w *result.Workload) { w.Boots[0].Rows[0].Lacks = "quantiles" }, compare.Inconclusive, compare.Inconclusive),
	Entry("a clock that saw nothing", func(w *result.Workload) {
		for i := range w.Boots {
			w.Boots[i].Rows = testkit.Boot(0, 0, testkit.Exits{Reason: "hypercall", Count: 2000}).Rows
		}
	}, compare.Inconclusive, compare.Inconclusive),
)

var _ = Describe("a workload that neither side supports", func() {
	unsupported := result.Workload{Name: "msr-read", Unsupported: "POWER has no MSR exits"}
	It("is listed and not counted", func() {
		r := testkit.Result(lab, testkit.Loop("cpuid", 3, 4000, exact), unsupported)
		c := judged(r, r)
		Expect(c.Verdict).To(Equal(compare.Pass))
		Expect(c.Workloads[1].Verdict).To(Equal(compare.Info))
		Expect(c.Workloads[1].Problem).To(ContainSubstring("no MSR exits"))
	})
	It("is no pass by itself", func() {
		Expect(judged(testkit.Result(lab, unsupported), testkit.Result(lab, unsupported)).Verdict).To(Equal(compare.Inconclusive))
	})
})

var _ = DescribeTable("unlike results are refused until the difference is named",
	func(kind string, change func(*result.Result)) {
		next := twoLoops()
		change(next)
		_, err := compare.Results(twoLoops(), next, compare.Options{})
		Expect(err).To(MatchError(HaveSuffix("--allow " + kind)))
		Expect(judged(twoLoops(), next, compare.Options{Allow: []string{kind}}).Notes).To(ContainElement(ContainSubstring("unlike in " + kind)))
	},
	Entry(nil, "arch", func(r *result.Result) { r.Origin.Arch = "arm64" }),
	Entry(nil, "cpu", func(r *result.Result) { r.Origin.CPU = "Other" }),
	Entry(nil, "clock", func(r *result.Result) { r.Origin.Clock = wall }),
	Entry(nil, "capture", func(r *result.Result) { r.Origin.Capture = "perf_event" }),
	Entry(nil, "workload", func(r *result.Result) { r.Workloads[1].Hash = "edited" }),
)

var _ = It("refuses labs with other numbers of CPUs, and lists another compiler", func() {
	base, next := twoLoops(), twoLoops()
	base.Origin.Lab, base.Origin.CPUs, next.Origin.Lab, next.Origin.CPUs = "10.0", 1, "10.0", 2
	Expect(compare.Results(base, next, compare.Options{})).Error().To(MatchError(HaveSuffix("--allow cpu")))
	next.Origin.CPUs, next.Origin.Compiler = 1, "gcc 14"
	Expect(judged(base, next).Differences).To(BeEmpty(), "the base does not record one")
	base.Origin.Compiler = "gcc 12"
	Expect(judged(base, next).Differences).To(ConsistOf(compare.Difference{What: "compiler", Base: "gcc 12", New: "gcc 14"}))
})

var _ = It("lists other differences", func() {
	next := twoLoops()
	next.Origin.Kernel, next.Origin.KVMParams = "6.12.0", map[string]string{"kvm_amd.npt": "N"}
	Expect(judged(twoLoops(), next).Differences).To(Equal([]compare.Difference{
		{What: "kernel", Base: "6.1.0", New: "6.12.0"}, {What: "kvm_amd.npt", New: "N"},
	}))
})

var _ = It("refuses a small result that would take a huge amount of memory", func() {
	r := testkit.Result(wall, testkit.Workload("w", 2000, func(i int) result.Boot {
		return testkit.Boot(1, 1, testkit.Exits{Reason: fmt.Sprint(i), Count: 1, Cost: 1})
	}))
	Expect(compare.Results(r, r, compare.Options{})).Error().To(MatchError(ContainSubstring("too large to compare")))
})

var anyBoot = rapid.Custom(func(t *rapid.T) result.Boot {
	size := func(label string) int {
		return rapid.SampledFrom([]int{0, 1, 9, 99, 100, 1000, 5000, 2e6}).Draw(t, label)
	}
	var groups []testkit.Exits
	for range rapid.IntRange(0, 4).Draw(t, "rows") {
		groups = append(groups, testkit.Exits{
			Event:  rapid.SampledFrom([]string{result.VMExit, result.HCall}).Draw(t, "event"),
			Reason: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "reason"),
			Count:  size("count"), Cost: float64(size("cost")), Idle: size("idle") == 0,
		})
	}
	b := testkit.Boot(uint64(size("ops")), float64(size("round trip")), groups...)
	b.Window, b.HostCPU, b.Run = uint64(size("window")), uint64(size("cpu")), rapid.IntRange(0, 1).Draw(t, "run")
	if len(b.Rows) > 0 && size("lacks") == 0 {
		b.Rows[0].Lacks = rapid.SampledFrom([]string{"quantiles", "time"}).Draw(t, "what")
	}
	return b
})

var _ = It("holds its properties on arbitrary results", func() {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		Expect(flag.Set("rapid.seed", "1")).To(Succeed())
	}
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		clock := rapid.SampledFrom([]string{wall, lab}).Draw(t, "clock")
		draw := func() *result.Result {
			return testkit.Result(clock, result.Workload{Name: "w", Loop: true, Boots: rapid.SliceOfN(anyBoot, 0, 3).Draw(t, "boots")})
		}
		base, g := draw(), NewWithT(t)
		g.Expect(regressions(judged(base, base))).To(BeEmpty(), "a result never regresses against itself")
		for _, f := range judged(base, draw()).Workloads[0].Findings {
			g.Expect(f.Why).NotTo(Or(BeEmpty(), ContainSubstring("NaN")), "%+v", f)
			g.Expect(f.Verdict == compare.Pass && math.IsNaN(f.Change)).To(BeFalse(), "%+v", f)
		}
	})
})

var _ = It("fails on the round trip, which no trace is needed for, although every boot lost events", func() {
	next := twoLoops()
	for i := range next.Workloads[0].Boots {
		boot := &next.Workloads[0].Boots[i]
		boot.Losses.Lost, boot.RoundTrip = 1, 2*boot.RoundTrip
	}
	Expect(regressions(judged(twoLoops(), next))).To(ConsistOf(HaveSuffix("round_trip")))
})

var _ = Describe("recordings", func() {
	recorded := func(boots int, boot func(i int) result.Boot) *result.Result {
		w := testkit.Workload("trace", boots, boot)
		w.Hash = ""
		return testkit.Result(wall, w)
	}
	of := func(reason string, count int, cost float64) result.Boot {
		return testkit.Boot(0, 0, testkit.Exits{Reason: reason, Count: count, Cost: cost})
	}

	It("of one boot a side never pass, even with no reason in common", func() {
		base, next := recorded(1, func(int) result.Boot { return of("io", 2000, 1000) }), recorded(1, func(int) result.Boot { return of("msr", 2000, 10000) })
		Expect(judged(base, next).Verdict).To(Equal(compare.Inconclusive))
	})

	It("do not pass while a main row's rate, and so the total, may have risen", func() {
		base := recorded(3, func(i int) result.Boot { return of("io", 500+100*i, 1000) })
		next := recorded(3, func(i int) result.Boot { return of("io", 600+500*i, 1000) })
		Expect(judged(base, next).Verdict).To(Equal(compare.Inconclusive))
	})

	It("show a tenth more time through stamps of whole microseconds", func() {
		rounded := func(longer int) *result.Result {
			return recorded(10, func(i int) result.Boot {
				b := testkit.Boot(0, 0, testkit.Exits{Reason: "io", Count: 900 - longer - i, Cost: 1000}, testkit.Exits{Reason: "io", Count: longer + i, Cost: 2000})
				b.Tick = 1000
				return b
			})
		}
		Expect(finding(judged(rounded(0), rounded(80), compare.Options{Interleaved: true}), "io", "trimmed_mean")).To(And(
			HaveField("Verdict", compare.Regression), HaveField("Change", BeNumerically("~", 0.088, 0.002))))
	})
})
