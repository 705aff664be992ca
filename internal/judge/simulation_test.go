package judge_test

import (
	"fmt"
	"math"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

// host is a simulated machine, whose boots differ by 2%.
type host struct {
	workloads, rows, boots int
	// drift is the noise between nights, and shared the part of its variance that all rows have in common.
	drift, shared float64
	nights        int
}

// factors returns n factors near 1 that share the given part of their variance.
func factors(random *rand.Rand, n int, spread, shared float64) []float64 {
	all, common := make([]float64, n), random.NormFloat64()
	for i := range all {
		all[i] = math.Exp(spread * (math.Sqrt(shared)*common + math.Sqrt(1-shared)*random.NormFloat64()))
	}
	return all
}

// measure returns several nights, with the first row slowed.
func (h host) measure(random *rand.Rand, nights int, slowdown float64) *result.Result {
	r := testkit.Result(wall, make([]result.Workload, h.workloads)...)
	for run := range nights {
		night := factors(random, h.workloads*h.rows, h.drift, h.shared)
		night[0] *= slowdown
		for i := range r.Workloads {
			w := &r.Workloads[i]
			w.Name = fmt.Sprint("w", i)
			for range h.boots {
				groups := make(exits, h.rows)
				for j, noise := range factors(random, h.rows, 0.02, 0.5) {
					groups[j] = testkit.Exits{Reason: fmt.Sprint("r", j), Count: 256, Cost: 3000 * noise * night[i*h.rows+j]}
				}
				boot := testkit.Boot(256, 0, groups...)
				boot.Run, boot.Window = run, boot.Window+random.Uint64N(1e5)
				if h.rows == 1 {
					boot.RoundTrip = groups[0].Cost
				}
				w.Boots = append(w.Boots, boot)
			}
		}
	}
	return r
}

// share returns the part of the trials that has each verdict.
func (h host) share(slowdown float64) map[judge.Verdict]float64 {
	random, found := rand.New(rand.NewPCG(1, 2)), map[judge.Verdict]float64{}
	for range *trials {
		found[judged(h.measure(random, h.nights, 1), h.measure(random, 1, slowdown), judge.Options{}).Verdict] += 1 / float64(*trials)
	}
	AddReportEntry("simulated", fmt.Sprintf("%+v, %+.0f%%: pass %.1f%%, inconclusive %.1f%%, regression %.1f%%", h, 100*slowdown-100, 100*found[pass], 100*found[unsure], 100*found[fail]))
	return found
}

var _ = Describe("simulation", func() {
	for _, shape := range [][3]int{{1, 6, 10}, {6, 1, 5}, {1, 16, 10}, {16, 1, 5}, {6, 10, 10}, {60, 1, 5}} {
		for _, shared := range []float64{0, 1} {
			h := host{shape[0], shape[1], shape[2], 0.02, shared, 1}
			It(fmt.Sprintf("seldom fails drift, and fails 25%% on one row, on %+v", h), func() {
				Expect(h.share(1)[fail]).To(BeNumerically("<=", 0.01))
				Expect(h.share(1.25)[fail]).To(BeNumerically(">=", 0.95))
			})
		}
	}
	It("does so against five nights", func() {
		h := host{6, 10, 10, 0.02, 0.5, 5}
		Expect(h.share(1)[fail]).To(BeNumerically("<=", 0.01))
		Expect(h.share(1.25)[fail]).To(BeNumerically(">=", 0.95))
	})
	It("passes a host that does not drift, and fails 10% on one of its rows", func() {
		h := host{6, 10, 10, 0, 0, 1}
		Expect(h.share(1)[pass]).To(BeNumerically(">=", 0.95))
		Expect(h.share(1.1)[fail]).To(BeNumerically(">=", 0.95))
	})
	It("seldom doubts a host that preempts both sides alike", func() {
		random, doubted := rand.New(rand.NewPCG(1, 2)), 0
		preempted := scene{vcpus: func(int) []exits {
			groups := exits{plain}
			for range random.IntN(3) {
				groups = append(groups, msr(1, math.Round(1e6+3e6*random.Float64())))
			}
			return []exits{groups}
		}}
		for range 5 * *trials {
			if c := judged(recording.measure(preempted, 8, random), recording.measure(preempted, 8, random), judge.Options{}); c.Verdict != pass {
				doubted++
				GinkgoWriter.Println(said(c))
			}
		}
		AddReportEntry("simulated", fmt.Sprintf("preempted: %d of %d did not pass", doubted, 5**trials))
		Expect(doubted).To(BeNumerically("<=", *trials/20))
	})
})
