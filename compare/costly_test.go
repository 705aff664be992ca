package compare_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

var _ = Describe("costly instructions and calls", func() {
	class, _ := instruction.Lookup("serialising")
	serialising := class.Cycles
	with := func(costly string) result.Workload {
		return testkit.Profiled("pio", "0 5000 1 kvm.ko run "+costly)
	}
	mixed := func(w result.Workload) result.Workload {
		w.Loop = false
		return w
	}
	judge := func(base, next result.Workload, policy ...string) *compare.Comparison {
		GinkgoHelper()
		var options compare.Options
		for _, text := range policy {
			path := filepath.Join(GinkgoT().TempDir(), "policy.yaml")
			err := os.WriteFile(path, []byte(text), 0o644)
			if err == nil {
				options.Policy, err = compare.ReadPolicy(path)
			}
			Expect(err).NotTo(HaveOccurred())
		}
		a, b := testkit.Result(result.ClockInstructions, base), testkit.Result(result.ClockInstructions, next)
		a.Origin.Lab, b.Origin.Lab = "7.2", "7.2"
		c, err := compare.Results(a, b, options)
		Expect(err).NotTo(HaveOccurred())
		return c
	}
	findings := func(c *compare.Comparison) []compare.Finding {
		return slices.DeleteFunc(c.Workloads[0].Findings, func(f compare.Finding) bool { return f.Event != result.Costly })
	}

	DescribeTable("are weighed in cycles with the plain instructions", func(base, next string, whole, class compare.Verdict) {
		c := judge(with(base), with(next))
		Expect(c.Verdict).To(Equal(whole))
		Expect(findings(c)).To(ConsistOf(And(HaveField("Verdict", class), HaveField("Metric", compare.MetricCount), HaveField("Unit", "count/op"))))
	},
		Entry(nil, "wrmsr=0", "wrmsr=1", compare.Regression, compare.Regression),
		Entry(nil, "wrmsr=0", "wrmsr=0.02", compare.Pass, compare.Pass),
		Entry(nil, "locked=2", "locked=3", compare.Pass, compare.Pass),
		Entry(nil, "locked=2", "locked=6", compare.Regression, compare.Regression),
		Entry("one more among many is too small to matter", "xsetbv=409", "xsetbv=410", compare.Pass, compare.Info),
		Entry("a lock has no price, and its own gate", "exclusive-lock=1", "exclusive-lock=2", compare.Regression, compare.Regression),
		Entry(nil, "wrmsr=1", "wrmsr=0", compare.Pass, compare.Improvement),
		Entry(nil, "of-a-later-version=1", "of-a-later-version=9", compare.Pass, compare.Info))

	DescribeTable("give the verdict that hardware would", func(verdict compare.Verdict, low, high float64, next ...string) {
		c := judge(testkit.Profiled("cpuid", "0 1500 1 kvm_amd.ko svm_skip_emulated_instruction serialising=1", "1 1500 1 kvm.ko x86_emulate_instruction fence=3"),
			testkit.Profiled("cpuid", next...))
		Expect(c.Verdict).To(Equal(verdict))
		Expect(c.Workloads[0].Cycles).To(And(HaveField("Low", BeNumerically("~", low, 1)), HaveField("High", BeNumerically("~", high, 1))))
	},
		Entry("code that only the lab runs", compare.Pass, 0.0, 0.0,
			"0 1500 1 kvm_amd.ko svm_skip_emulated_instruction serialising=1", "1 1800 1 kvm.ko x86_emulate_instruction fence=9"),
		Entry("a loss that a gain in such code hides", compare.Regression, 40.0, 120.0,
			"0 1620 1 kvm_amd.ko svm_skip_emulated_instruction serialising=1", "1 1200 1 kvm.ko x86_emulate_instruction fence=3"),
		Entry("more instructions that save a costly one", compare.Pass, serialising.Times(-1).Low+10, serialising.Times(-1).High+30,
			"0 1530 1 kvm_amd.ko svm_skip_emulated_instruction serialising=0", "1 1500 1 kvm.ko x86_emulate_instruction fence=3"),
		Entry("so many more that it depends on the CPU", compare.Inconclusive, serialising.Times(-1).Low+100, serialising.Times(-1).High+300,
			"0 1800 1 kvm_amd.ko svm_skip_emulated_instruction serialising=0", "1 1500 1 kvm.ko x86_emulate_instruction fence=3"))

	It("that depend on the CPU are a trade where even their worst would be one", func() {
		side := func(frame string, exits ...testkit.Exits) result.Workload {
			w := testkit.Profiled("npf", frame)
			for i := range w.Boots {
				w.Boots[i].Rows = testkit.Boot(0, 0, exits...).Rows
			}
			return w
		}
		base := side("0 3000 1 kvm.ko run serialising=1", testkit.Exits{Reason: "npf", Count: 1870, Cost: 3000}, testkit.Exits{Reason: "npf", Count: 130, Cost: 13000})
		next := side("0 3300 1 kvm.ko run serialising=0", testkit.Exits{Reason: "npf", Count: 2000, Cost: 3300})
		Expect(judge(base, next).Workloads[0]).To(And(HaveField("Verdict", compare.Pass), HaveField("Cycles.High", BeNumerically(">", 200))))
	})

	DescribeTable("in a short program's window allow for the exits of one more tick", func(exits int, want compare.Verdict) {
		side := func(instructions ...int) result.Workload {
			return testkit.Workload("program", 3, func(i int) result.Boot {
				b := testkit.Boot(1, 0, testkit.Exits{Reason: "io", Count: exits, Cost: 3000})
				b.Profile = testkit.Profile(fmt.Sprint("0 ", instructions[i], " 1 kvm.ko run"))
				b.Profile.Window, b.Profile.Hardware = true, &result.Work{Instructions: float64(instructions[i])}
				return b
			})
		}
		Expect(judge(side(300_000, 300_100, 300_200), side(309_000, 309_100, 309_200)).Verdict).To(Equal(want))
	}, Entry(nil, 90, compare.Pass), Entry(nil, 9000, compare.Regression))

	It("leave waiting to the round trip", func() {
		waiting := func(idle string) result.Workload {
			return testkit.Profiled("slot", "0 5000 1 kvm.ko run", "0 "+idle+" 0 vmlinux [idle]")
		}
		Expect(regressions(judge(waiting("1000"), waiting("9000")))).To(ContainElement("slot round-trip round_trip"))
	})

	It("without a price must rise by a fifth too, where an operation is more than one exit", func() {
		Expect(judge(mixed(with("exclusive-lock=200")), mixed(with("exclusive-lock=230"))).Verdict).To(Equal(compare.Pass))
		Expect(judge(mixed(with("exclusive-lock=200")), mixed(with("exclusive-lock=250"))).Verdict).To(Equal(compare.Regression))
		Expect(judge(mixed(with("rcu-wait=0")), mixed(with("rcu-wait=1"))).Verdict).To(Equal(compare.Regression))
	})

	DescribeTable("count a mutex by how often it is taken", func(instructions, mutexes int, want compare.Verdict) {
		takes := func(n int) result.Workload {
			return mixed(testkit.Profiled("slot", fmt.Sprint("0 ", instructions, " 1 kvm.ko run mutex=", n)))
		}
		Expect(judge(takes(3), takes(mutexes)).Verdict).To(Equal(want))
	}, Entry(nil, 20_000, 4, compare.Regression), Entry(nil, 600_000, 4, compare.Pass), Entry(nil, 600_000, 19, compare.Regression))

	It("count although the stored tree does not show them", func() {
		next := with("wrmsr=0")
		for _, b := range next.Boots {
			b.Profile.Costly["wrmsr"] = 1
		}
		Expect(judge(with("wrmsr=0"), next).Verdict).To(Equal(compare.Regression))
	})

	It("that the new side did not count are unknown, and no gain", func() {
		for _, class := range []string{"exclusive-lock", "locked"} {
			next := with("wrmsr=0")
			delete(next.Boots[0].Profile.Costly, class)
			Expect(findings(judge(with(class+"=1"), next))).To(ConsistOf(And(HaveField("Reason", class), HaveField("Verdict", compare.Inconclusive))))
		}
	})

	It("raise no alarm when one boot's typical operation holds a timer tick", func() {
		for _, counts := range [][2]string{{"wrmsr=0", "wrmsr=1"}, {"wrmsr=2", "wrmsr=3"}} {
			next := mixed(with(counts[0]))
			next.Boots[1].Profile = with(counts[1]).Boots[0].Profile
			Expect(judge(mixed(with(counts[0])), next).Verdict).To(Equal(compare.Pass))
		}
	})

	It("are not judged in a whole window", func() {
		base, next := with("wrmsr=1"), with("wrmsr=9")
		base.Boots[0].Profile.Window, next.Boots[0].Profile.Window = true, true
		Expect(findings(judge(base, next))).To(BeEmpty())
	})

	It("are named as unchecked when the base has no profile, and are missing evidence when the new side has none", func() {
		old := with("wrmsr=0")
		for i := range old.Boots {
			old.Boots[i].Profile = nil
		}
		Expect(judge(old, with("wrmsr=3"))).To(And(HaveField("Verdict", compare.Pass), HaveField("Unchecked", ConsistOf(HaveSuffix("the base has no profile")))))
		Expect(judge(with("wrmsr=3"), old).Verdict).To(Equal(compare.Inconclusive))
	})

	It("follow a policy", func() {
		Expect(judge(with("wrmsr=0"), with("wrmsr=1"), "rules: [{event: costly, report-only: true}]").Verdict).To(Equal(compare.Pass))
		Expect(judge(with("wrmsr=4"), with("wrmsr=5"), "rules: [{event: costly, threshold: 50%}]").Verdict).To(Equal(compare.Pass))
	})
})

var _ = DescribeTable("a policy beside cycles", func(instructions int, rule string, want compare.Verdict) {
	run := func(n int) *result.Result {
		r := testkit.Result(lab, testkit.Profiled("w", fmt.Sprint("0 ", n, " 1 kvm.ko run")))
		r.Origin.Arch = "amd64"
		return r
	}
	Expect(judged(run(3000), run(instructions), policy("version: 1\nrules:\n- {"+rule+"}\n")).Verdict).To(Equal(want))
},
	Entry("one wider threshold leaves the others", 3200, "metric: total, threshold: 50%", compare.Regression),
	Entry("so does one for the whole workload's figures", 3200, "event: workload, threshold: 50%", compare.Regression),
	Entry("one for cycles stands for what they weigh", 3200, "metric: cycles, threshold: 50%", compare.Pass),
	Entry("a narrower one holds", 3024, "metric: trimmed_mean, threshold: 0.3%", compare.Regression),
	Entry("a limit on cycles is one on their change", 3000, "metric: cycles, limit: 200", compare.Pass),
)
