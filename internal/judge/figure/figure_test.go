package figure_test

import (
	"math"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

func TestFigure(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "figure")
}

// values returns each figure of the boots by its reason and metric.
func values(boots ...result.Boot) map[string][]float64 {
	w := &result.Workload{Name: "w", Hash: "run", Boots: boots}
	found := map[string][]float64{}
	for _, s := range figure.Alone(w, &result.Origin{}).Figures() {
		found[s.Reason+" "+s.Metric] = s.Boots[figure.Value]
	}
	return found
}

var _ = Describe("a workload's figures", func() {
	io := testkit.Exits{Reason: "io", Count: 1900, Cost: 500}

	It("are per operation, and count neither idle time nor a hypercall's second row", func() {
		got := values(testkit.Boot(1000, 700, io, testkit.Exits{Reason: "io", Count: 100, Cost: 1000},
			testkit.Exits{Event: result.HCall, Reason: "H_IPI", Count: 2000, Cost: 500}, testkit.Exits{Reason: "hlt", Count: 500, Cost: 9e6, Idle: true}))
		for name, want := range map[string]float64{
			"round-trip round_trip": 700, "total total": 1000, "io trimmed_mean": 500, "io p99": 1000, "io mean": 525, "io rate": 2, "hlt idle_rate": 0.5,
		} {
			Expect(got).To(HaveKeyWithValue(name, []float64{want}))
		}
		Expect(got).NotTo(HaveKey("hlt trimmed_mean"))
	})
	It("are per second where a boot has no operations", func() {
		long := testkit.Boot(0, 0, io)
		long.Window = 2e9
		Expect(values(testkit.Boot(1000, 0, io), long)["io rate"]).To(Equal([]float64{1900, 950}))
	})
	It("give a row that a boot lacks no exits, and no cost", func() {
		got := values(testkit.Boot(1, 0, io), testkit.Boot(1, 0))
		Expect(got["io rate"]).To(Equal([]float64{1900, 0}))
		Expect(math.IsNaN(got["io trimmed_mean"][1])).To(BeTrue())
	})
	It("have a steady tail where the median lies between two kinds of exit", func() {
		// The costs are those of dirty-toggle on arm64, where a tick may land in a fast exit.
		tail := func(slowestFast float64) float64 {
			return values(testkit.Boot(1, 0, testkit.Exits{Reason: "io", Count: 49, Cost: 27000},
				testkit.Exits{Reason: "io", Count: 1, Cost: slowestFast}, testkit.Exits{Reason: "io", Count: 50, Cost: 91000}))["io tail"][0]
		}
		Expect([]float64{tail(27000), tail(60000)}).To(HaveEach(BeNumerically("~", 10*91000, 1000)))
	})
	It("count host interrupts in the exit time, and not in the common path", func() {
		got := values(testkit.Boot(1, 0, io, testkit.Exits{Reason: "IRQ", Count: 130, Cost: 1000}))
		Expect(append(got["total total"], got["exit-time time"]...)).To(Equal([]float64{950000, 1080000}))
	})
})

var _ = DescribeTable("a boot of 1,000 exits has a hole", func(losses result.Losses, holed bool) {
	b := testkit.Boot(1, 0, testkit.Exits{Reason: "io", Count: 1000, Cost: 500})
	b.Losses = losses
	Expect(figure.Holed(&b)).To(Equal(holed))
},
	Entry("with one lost event", result.Losses{Lost: 1}, true),
	Entry("with a gap", result.Losses{Gaps: 1}, true),
	Entry("with over 2% unpaired", result.Losses{Unpaired: 21}, true),
	Entry("not with 2% unpaired", result.Losses{Unpaired: 20}, false),
)
