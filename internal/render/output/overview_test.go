package output_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

func reportOf(base, next *result.Result) output.Report {
	GinkgoHelper()
	c, err := compare.Results(base, next, compare.Options{})
	Expect(err).NotTo(HaveOccurred())
	return output.Report{Comparison: c}
}

// recorded is eight recordings with the given exits on each vCPU.
func recorded(vcpus ...[]testkit.Exits) *result.Result {
	w := testkit.Workload("w", 8, func(i int) result.Boot {
		boot := result.Boot{Window: 1e9 + uint64(i)}
		for number, groups := range vcpus {
			for _, row := range testkit.Boot(0, 0, groups...).Rows {
				row.VCPU = number
				boot.Rows = append(boot.Rows, row)
			}
		}
		return boot
	})
	w.Hash = ""
	return testkit.Result(result.ClockWall, w)
}

// msr is exits of one reason: a count and a cost, and then perhaps another pair.
func msr(pairs ...int) (groups []testkit.Exits) {
	for i := 0; i < len(pairs); i += 2 {
		groups = append(groups, testkit.Exits{Reason: "msr", Count: pairs[i], Cost: float64(pairs[i+1])})
	}
	return groups
}

var _ = Describe("a workload's line", func() {
	usual := msr(3000, 2000)

	DescribeTable("names the figure that decided", func(base, next *result.Result, line, command string) {
		r := reportOf(base, next)
		lines := strings.Split(written("text", r), "\n")
		Expect(lines[5]).To(MatchRegexp(line))
		Expect(strings.Join(lines[6:], "\n")).To(ContainSubstring(command))
		_, page, _ := strings.Cut(written("html", r), "</header>")
		firstTable, _, _ := strings.Cut(page, "</table>")
		Expect(strings.Count(firstTable, "<tr")).To(Equal(2))
		Expect(firstTable).To(ContainSubstring(`href="#w-w"`))
	},
		Entry("the usual exit", recorded(usual), recorded(msr(3000, 2600)),
			`^regression +w +vmexit msr trimmed mean \+30.0%, from 2.00µs to 2.60µs$`, "report FILE --key time --histogram msr"),
		Entry("a tail", recorded(usual), recorded(msr(2980, 2000, 20, 600_000)),
			`^regression +w +vmexit msr time in the tail ×\S+: 1 exit in 150 now takes 600µs; that is 67% of the time; `, "--histogram msr"),
		Entry("a tail beside a small rise of the usual exit", recorded(usual), recorded(msr(2980, 2200, 20, 600_000)),
			`^regression +w +vmexit msr time in the tail ×21: 1 exit in 150 `, "report FILE"),
		Entry("one vCPU", recorded(usual, usual, usual), recorded(usual, usual, msr(3000, 40_000)),
			`^regression +w +worst vCPU's exit time ×20: the highest of 3 vCPUs, .* is vCPU 2`, "--group-by vcpu"),
		Entry("a new reason", recorded(usual), recorded(append(msr(3000, 2000), testkit.Exits{Reason: "io", Count: 500, Cost: 2000})),
			`^regression +w +vmexit io rate from 0/s to 500/s: the base has none`, "--histogram io"),
		Entry("a trade", recorded(msr(2800, 2000, 200, 12_000)), recorded(msr(3000, 2200)), `^pass +w +.* \+\d+.\d%: a trade`, ""),
		Entry("a guest that stopped", recorded(usual), recorded(msr(5, 2000)), `^inconclusive +w +the guest makes only`, ""),
	)

	It("calls nothing an improvement in a guest that may have stopped", func() {
		Expect(written("csv", reportOf(recorded(usual), recorded(msr(5, 2000))))).To(And(ContainSubstring("may have stopped"), Not(ContainSubstring("improvement"))))
	})

	It("shows a rise of the exit time that one boot in the lab cannot judge", func() {
		of := func(groups []testkit.Exits) *result.Result {
			w := testkit.Workload("w", 1, func(int) result.Boot { return testkit.Boot(3000, 1000, groups...) })
			w.Causes = []result.Key{{Event: result.VMExit, Reason: "msr"}}
			return testkit.Result(result.ClockInstructions, w)
		}
		Expect(written("text", reportOf(of(usual), of(msr(2999, 2000, 1, 902_000))))).To(MatchRegexp(`\npass +w +exit time \+15.0%: too few boots`))
	})
})

var _ = It("a page lists every workload, and draws only the worst 64", func() {
	of := func(last float64) *result.Result {
		r := testkit.Result(result.ClockInstructions)
		for i := range 99 {
			r.Workloads = append(r.Workloads, testkit.Loop(fmt.Sprint("w", i), 1, 4000, testkit.Noise(0, 0)))
		}
		r.Workloads = append(r.Workloads, testkit.Loop("last", 1, last, testkit.Noise(0, 0)))
		return r
	}
	page := written("html", reportOf(of(4000), of(5000)))
	Expect(page).To(And(ContainSubstring(`id="w-last"`), ContainSubstring("<td>w98</td>"), ContainSubstring("left out for 36 more workloads")))
	Expect(strings.Count(page, `id="w-`)).To(Equal(64))
	Expect(strings.Count(page, `href="#w-`)).To(Equal(64))
})

var _ = DescribeTable("the text fits 40 lines of 120 columns", func(workloads int, name, want string) {
	of := func(cost float64) *result.Result {
		r := testkit.Result(result.ClockWall)
		for n := range workloads {
			var groups []testkit.Exits
			for i := range 90 {
				groups = append(groups, testkit.Exits{Event: []string{result.VMExit, result.MMIO, result.IOPort}[i%3], Reason: fmt.Sprint(name, i), Count: 100 + i, Cost: cost})
			}
			boot := testkit.Boot(0, 0, groups...)
			for i := range boot.Rows {
				boot.Rows[i].Lacks = "quantiles"
			}
			r.Workloads = append(r.Workloads, result.Workload{Name: fmt.Sprint(name, n), Boots: []result.Boot{boot}})
		}
		return r
	}
	r := reportOf(of(1000), of(2000))
	r.BaseName = name
	text := written("text", r)
	Expect(strings.Count(text, "\n")).To(BeNumerically("<=", 40))
	Expect(strings.Split(text, "\n")).To(HaveEach(MatchRegexp(`^.{0,120}$`)))
	Expect(text).To(And(HavePrefix("INCONCLUSIVE"), MatchRegexp(want)))
},
	Entry("of tables of several kinds", 1, "r", `(?s)vmexit .* r87 .*mmio .* r88 .*between the hosts`),
	Entry("of many recordings", 30, "r", `--all has \d+ more tables`),
	Entry("of names longer than a line", 1, strings.Repeat("r", 200), "between the hosts"),
	Entry("of names longer than a screen", 1, strings.Repeat("r", 5000), "--all shows the rest"),
)
