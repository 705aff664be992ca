package settle

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"strconv"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/result"
)

func TestSettle(t *testing.T) {
	RegisterFailHandler(Fail)
	debug.SetGCPercent(1000) // The simulations keep little and make much garbage.
	RunSpecs(t, "settle")
}

// host gives the factor by which each boot of a workload is slow, on each side.
type host map[string][2]func() float64

func (h host) measure(side, boots int, names ...string) *result.Result {
	r := testkit.Result(result.ClockWall)
	for _, name := range names {
		r.Workloads = append(r.Workloads, testkit.Workload(name, boots, func(int) result.Boot {
			cost := 5000 * h[name][side]()
			return testkit.Boot(32, cost, testkit.Exits{Reason: name, Count: 32, Cost: cost})
		}))
	}
	return r
}

// job starts from ten boots a side, and logs what is asked of the host.
func (h host) job(both bool, names ...string) (*Job, *[]string) {
	asked := new([]string)
	return &Job{
		Sides: Sides{h.measure(0, 10, names...), h.measure(1, 10, names...)}, BothSides: both, Options: compare.Options{Interleaved: both}, Progress: progress.New(nil),
		More: func(_ context.Context, names []string, boots int) (Sides, error) {
			*asked = append(*asked, fmt.Sprint(names, boots))
			fresh := Sides{1: h.measure(1, boots, names...)}
			if both {
				fresh[0] = h.measure(0, boots, names...)
			}
			return fresh, nil
		},
	}, asked
}

// swing alternates around a level, so that any even number of boots has that mean.
func swing(level, by float64) func() float64 {
	return func() float64 {
		by = -by
		return level * (1 + by)
	}
}

func said(text string) OmegaMatcher {
	return HaveField("Notes", ContainElement(ContainSubstring(text)))
}

var _ = Describe("settling", func() {
	ctx := context.Background()
	var h host
	BeforeEach(func() {
		h = host{
			"quiet": {swing(1, 0.002), swing(1, 0.002)}, "noisy": {swing(1, 0.13), swing(1, 0.13)},
			"noisy-new": {swing(1, 0.002), swing(1, 0.18)}, "noisy-base": {swing(1, 0.25), swing(1, 0.002)},
		}
	})

	It("adds boots of the unsettled workloads only, and leaves the given results alone", func() {
		j, asked := h.job(true, "quiet", "noisy")
		given := j.Sides
		Expect(j.Do(ctx)).To(And(HaveField("Verdict", compare.Pass), said("noisy from 10 to 40")))
		Expect(*asked).To(Equal([]string{"[noisy] 10", "[noisy] 20"}))
		Expect(given[1].Workload("noisy").Boots).To(HaveLen(10))
	})
	It("says that the budget has ended", func() {
		j, asked := h.job(true, "noisy")
		j.Budget = 11
		Expect(j.Do(ctx)).To(And(HaveField("Verdict", compare.Inconclusive), said("the budget of 11 boots has ended")))
		Expect(*asked).To(Equal([]string{"[noisy] 1"}))
	})
	It("spends nothing where the stored base is the noisy side", func() {
		j, asked := h.job(false, "noisy-base", "noisy-new")
		Expect(j.Do(ctx)).To(said("(noisy-base): no boots were added, because the baseline has too few"))
		Expect(*asked).To(And(Not(BeEmpty()), HaveEach(HavePrefix("[noisy-new]"))))
	})
	It("spends nothing on drift", func() {
		j, asked := h.job(false, "quiet")
		for i, level := range []float64{0.85, 1.15, 0.9, 1.1} {
			for _, boot := range (host{"quiet": {swing(level, 0.002)}}).measure(0, 10, "quiet").Workloads[0].Boots {
				boot.Run = 1 + i
				j.Sides[0].Workloads[0].Boots = append(j.Sides[0].Workloads[0].Boots, boot)
			}
		}
		Expect(j.Do(ctx)).To(said("because the host drifts"))
		Expect(*asked).To(BeEmpty())
	})
	DescribeTable("does not pass when boots cannot be added", func(err error, verdict compare.Verdict) {
		j, _ := h.job(true, "noisy")
		j.More = func(context.Context, []string, int) (Sides, error) { return Sides{}, err }
		Expect(j.Do(ctx)).To(HaveField("Verdict", verdict))
	}, Entry(nil, errors.New("no QEMU"), compare.Inconclusive), Entry(nil, fault.GuestFailed.Of(errors.New("it hung")), compare.Error))

	It("measures again only what is asked, and only the same configuration", func() {
		first, fresh := h.measure(1, 1, "quiet"), h.measure(1, 1, "quiet")
		more := Again(first, config.Options{Workloads: []string{"cpuid", "/own.yaml"}, Suite: "full", Refresh: true}, func(_ context.Context, o config.Options) (*result.Result, error) {
			Expect(o).To(Equal(config.Options{Workloads: []string{"quiet"}, WorkloadFiles: []string{"/own.yaml"}, Boots: 3}))
			return fresh, nil
		})
		Expect(more(ctx, []string{"quiet"}, 3)).To(Equal(Sides{1: fresh}))
		fresh.Origin.Kernel = "6.12.0"
		Expect(more(ctx, []string{"quiet"}, 3)).Error().To(MatchError(ContainSubstring("kernel")))
	})
})

var _ = DescribeTable("a plan spends no more than its level", func(have, asked, budget int, looks plan) {
	p := newPlan(have, asked, budget)
	Expect(p).To(Equal(looks))
	for look := range p {
		early, unspent := p.levels(look, 0.04)
		Expect(early*float64(look) + unspent).To(BeNumerically("~", 0.04, 1e-12))
	}
}, Entry(nil, 10, 0, 0, plan{10, 20, 40}), Entry(nil, 1, 0, 0, plan{1, 3, 12}), Entry(nil, 5, 10, 0, plan{5, 10, 20, 40}), Entry(nil, 10, 0, 1, plan{10}))

// The host's boots vary by 8%, so that many comparisons start out unsettled. A rise
// of 10% is twice the threshold, which is what a pass claims to rule out.
// With -ginkgo.v it gives the figures of docs/baselines.md. KVMBENCH_TRIALS asks for more trials.
var _ = DescribeTable("the simulation keeps the error rate", func(both bool, level float64, wrong compare.Verdict) {
	trials, _ := strconv.Atoi(os.Getenv("KVMBENCH_TRIALS"))
	trials = max(trials, 150)
	once, settled, boots := map[compare.Verdict]float64{}, map[compare.Verdict]float64{}, 0
	for trial := range trials {
		noise := testkit.Noise(uint64(trial), 0.08)
		j, _ := host{"cpuid": {noise, func() float64 { return level * noise() }}}.job(both, "cpuid")
		first, err := j.compare(0)
		Expect(err).NotTo(HaveOccurred())
		last, err := j.Do(context.Background())
		Expect(err).NotTo(HaveOccurred())
		once[first.Verdict] += 100 / float64(trials)
		settled[last.Verdict] += 100 / float64(trials)
		boots += bootsOf(last.New, "cpuid")
	}
	GinkgoWriter.Printf("percent wrong %.1f, then %.1f; inconclusive %.1f, then %.1f; %d boots\n",
		once[wrong], settled[wrong], once[compare.Inconclusive], settled[compare.Inconclusive], boots/trials)
	// At twice the threshold the true rate is the level itself, so the trials scatter around it.
	scatter := math.Sqrt(tuning.Misses * (1 - tuning.Misses) / float64(trials))
	Expect(settled[wrong]).To(BeNumerically("<=", 100*(tuning.Misses+2*scatter)))
	if both || level == 1 { // Against a stored base, drift could explain 10%, however many boots show it.
		Expect(settled[compare.Inconclusive]).To(BeNumerically("<", once[compare.Inconclusive]))
	}
},
	Entry("both sides, unchanged", true, 1.0, compare.Regression), Entry("both sides, 10% slower", true, 1.1, compare.Pass),
	Entry("stored base, unchanged", false, 1.0, compare.Regression), Entry("stored base, 10% slower", false, 1.1, compare.Pass))

var _ = It("keeps the faults and the lost exits of added boots", func() {
	first, more := testkit.Result(result.ClockWall, result.Workload{Name: "w"}), testkit.Result(result.ClockWall, result.Workload{Name: "w", Missing: []result.Key{{Reason: "hlt"}}})
	first.Origin.KernelLog, more.Origin.KernelLog = &result.KernelLog{}, &result.KernelLog{Faults: []string{"Oops"}}
	grown := Sides{1: first}.With(Sides{1: more})[1]
	Expect(grown).To(And(HaveField("Origin.KernelLog.Faults", ConsistOf("Oops")), HaveField("Workloads", ConsistOf(HaveField("Missing", HaveLen(1))))))
	Expect(first.Origin.KernelLog.Faults).To(BeEmpty())
})

var _ = It("adds boots of workloads that need no QEMU to a run that had one", func(ctx SpecContext) {
	first := testkit.Result(result.ClockWall)
	first.Origin.QEMU = "7.2"
	fresh := *first
	fresh.Origin.QEMU = ""
	more := Again(first, config.Options{}, func(context.Context, config.Options) (*result.Result, error) { return &fresh, nil })
	Expect(more(ctx, []string{"vm-life"}, 1)).To(Equal(Sides{1: &fresh}))
})
