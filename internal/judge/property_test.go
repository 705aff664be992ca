package judge_test

import (
	"math"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

// world draws a workload, and patterns in which its exits get slower.
type world struct {
	*rand.Rand
	clock      string
	ops        uint64
	trip       float64
	boots, cpu int
	rows       exits
}

// group is some exits of one vCPU in one boot.
type group struct {
	testkit.Exits
	boot, vcpu int
}

func oneOf[T float64 | int | uint64 | string](r *rand.Rand, choices ...T) T {
	return choices[r.IntN(len(choices))]
}

func newWorld(seed uint64) world {
	r := rand.New(rand.NewPCG(seed, 12))
	w := world{Rand: r, clock: oneOf(r, wall, wall, lab), ops: oneOf[uint64](r, 0, 1000), trip: oneOf(r, 0, 5e3), boots: oneOf(r, 1, 2, 3, 5, 8), cpu: oneOf(r, 1, 1, 3)}
	for _, reason := range []string{"a", "b", "c"}[:1+r.IntN(3)] {
		count, cost := oneOf(r, 2, 7, 40, 99, 100, 1500), oneOf(r, 800, 3e3, 5e4)
		w.rows = append(w.rows, testkit.Exits{Reason: reason, Count: count, Cost: cost}, testkit.Exits{Reason: reason, Count: count / oneOf(r, 3, 20, 300), Cost: cost * oneOf(r, 0.2, 4, 300)})
	}
	return w
}

// side draws boots with noise, and with each group's count and cost scaled by one of some factors.
func (w world) side(counts, costs []float64) (all []group) {
	noise := oneOf(w.Rand, 0, 0.01, 0.01, 0.1)
	for _, e := range w.rows {
		e.Count, e.Cost = int(float64(e.Count)*oneOf(w.Rand, counts...)), e.Cost*oneOf(w.Rand, costs...)
		for i := range w.boots * w.cpu {
			all = append(all, group{testkit.Exits{Reason: e.Reason, Count: e.Count, Cost: math.Round(e.Cost * math.Exp(noise*w.NormFloat64()))}, i / w.cpu, i % w.cpu})
		}
	}
	return all
}

// slowed makes some share of the exits slower, in some boots, rows and vCPUs.
func (w world) slowed(groups []group) (all []group) {
	share, factor := oneOf(w.Rand, 0.002, 0.02, 0.3, 1), oneOf(w.Rand, 1.02, 1.1, 1.5, 5, 400)
	boots, vcpus, reason := oneOf(w.Rand, w.boots, 1+w.IntN(w.boots)), 1+w.IntN(w.cpu), oneOf(w.Rand, "", "a", "b")
	for _, g := range groups {
		if g.boot < boots && g.vcpu < vcpus && (reason == "" || g.Reason == reason) {
			slow := g
			slow.Count, slow.Cost = int(math.Ceil(share*float64(g.Count))), math.Round(g.Cost*factor)
			g.Count, all = g.Count-slow.Count, append(all, slow)
		}
		all = append(all, g)
	}
	return all
}

func scaled(groups []group, factor float64) []group {
	groups = slices.Clone(groups)
	for i := range groups {
		groups[i].Cost *= factor
	}
	return groups
}

// result has each boot so many times.
func (w world) result(groups []group, times int) *result.Result {
	return testkit.Result(w.clock, result.Workload{Name: "w", Boots: testkit.Workload("w", times*w.boots, func(i int) result.Boot {
		boot := testkit.Boot(w.ops, w.trip)
		boot.Window += uint64(i) // They are not copies.
		for _, g := range groups {
			if g.boot == i%w.boots && g.Count > 0 {
				row := testkit.Boot(0, 0, g.Exits).Rows[0]
				row.VCPU = g.vcpu
				boot.Rows = append(boot.Rows, row)
			}
		}
		return boot
	}).Boots})
}

func (w world) verdict(base, next []group) judge.Verdict {
	return judged(w.result(base, 1), w.result(next, 1), judge.Options{}).Verdict
}

var _ = Describe("on seeded workloads", func() {
	same := []float64{1}
	inWorlds := func(check func(w world, base []group)) {
		for seed := range uint64(12 * *trials) {
			w := newWorld(seed)
			Expect(InterceptGomegaFailure(func() { check(w, w.side(same, same)) })).To(Succeed(), "seed %d: %+v", seed, w)
		}
	}

	It("a slower new side never gets a better verdict", func() {
		seen := map[judge.Verdict]int{}
		inWorlds(func(w world, base []group) {
			next, last := w.side([]float64{1, 1, 1, 0.7, 1.3}, []float64{1, 1, 0.5, 1.07, 1.2}), &judge.Comparison{}
			for range 5 {
				c := judged(w.result(base, 1), w.result(next, 1), judge.Options{})
				Expect(judge.Worse(c.Verdict, last.Verdict)).To(Equal(c.Verdict), "before:\n%s\nafter:\n%s", said(last), said(c))
				next, last = w.slowed(next), c
				seen[c.Verdict]++
			}
		})
		Expect([]int{seen[pass], seen[unsure], seen[fail]}).To(HaveEach(BeNumerically(">", *trials)), "the property was put to the test")
	})

	It("doubling every exit never passes", func() {
		inWorlds(func(w world, base []group) {
			w.trip = 0 // Against a round trip, a few exits can be too small to matter.
			Expect(w.verdict(base, scaled(base, 2))).NotTo(Equal(pass))
		})
	})

	It("more boots of the same never get a worse verdict", func() {
		inWorlds(func(w world, base []group) {
			next, last := scaled(base, oneOf(w.Rand, 0.9, 1, 1.002)), fail
			for _, times := range []int{1, 2, 6} {
				verdict := judged(w.result(base, times), w.result(next, times), judge.Options{}).Verdict
				Expect(judge.Worse(verdict, last)).To(Equal(last))
				last = verdict
			}
		})
	})

	It("a small change never jumps from a pass to a regression", func() {
		crossed := 0
		inWorlds(func(w world, base []group) {
			next, low, high := w.side(same, same), 0.5, 3.0
			if w.verdict(base, scaled(next, low)) != pass {
				return
			}
			for high/low > 1.0001 { // Find the last factor that passes.
				if middle := math.Sqrt(low * high); w.verdict(base, scaled(next, middle)) == pass {
					low = middle
				} else {
					high = middle
				}
			}
			crossed++
			c := judged(w.result(base, 1), w.result(scaled(next, high), 1), judge.Options{})
			Expect(c.Verdict).To(Equal(unsure), "%s", said(c))
			more := scaled(next, low)
			more[0].Count++
			if more[0].Count > 1000 {
				Expect(w.verdict(base, more)).NotTo(Equal(fail))
			}
		})
		Expect(crossed).To(BeNumerically(">", *trials))
	})
})
