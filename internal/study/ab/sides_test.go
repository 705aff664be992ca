package ab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	machine "github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/stage"
	"github.com/kvmbench/kvmbench/result"
)

func TestSides(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "sides")
}

var _ = Describe("a side's flags", func() {
	It("are split as a shell would, with the home folder expanded", func() {
		GinkgoT().Setenv("HOME", "/home/a b")
		Expect(Parse(`--kernel ~/linux --setup=~/s.sh --append "a=1 ~/b"`)).To(Equal(
			config.Options{Kernel: "/home/a b/linux", Setup: "/home/a b/s.sh", Append: "a=1 ~/b"}))
	})
})

var _ = Describe("placing a pair", func() {
	place := func(base, next config.Options) (*Pair, error) {
		base.Workloads, next.Workloads = []string{"hypercall"}, []string{"hypercall"}
		p, err := Place(context.Background(), base, next, progress.New(nil))
		if err == nil {
			DeferCleanup(p.Close)
		}
		return p, err
	}

	DescribeTable("takes both sides to the lab when one needs it", func(next config.Options) {
		p, err := place(config.Options{}, next)
		Expect(err).NotTo(HaveOccurred())
		Expect(p.Stages).To(HaveEach(And(HaveField("Lab", true), HaveField("Arch.Name", p.Stages[1].Arch.Name))))
	},
		Entry("another kernel", config.Options{Kernel: "linux-image-other"}),
		Entry("a module parameter", config.Options{ModuleParams: []string{"kvm.x=1"}}),
		Entry("another architecture", config.Options{Lab: "power"}))

	It("refuses sides that could never be compared", func() {
		Expect(place(config.Options{Lab: "amd64"}, config.Options{Lab: "arm64"})).Error().To(MatchError(ContainSubstring("differ in lab or clock")))
		Expect(place(config.Options{Lab: "amd64"}, config.Options{Clock: "wall"})).Error().To(MatchError(ContainSubstring("differ in lab or clock")))
		Expect(place(config.Options{Native: true}, config.Options{Kernel: "x"})).Error().To(MatchError(ContainSubstring("cannot change the host's kernel")))
		Expect(place(config.Options{Native: true}, config.Options{Append: "x"})).Error().To(MatchError(ContainSubstring("--append needs the lab")))
	})
})

// host returns an experiment on a simulated host, where cost gives the round trip
// of the nth boot, and the order in which the sides booted.
func host(cost func(side string, n int) float64) (*Experiment, *string) {
	order := new(string)
	pair := &Pair{Stages: [2]*stage.Stage{{Options: config.Options{QEMU: "A"}}, {Options: config.Options{QEMU: "B"}}}, Progress: progress.New(io.Discard)}
	return &Experiment{Pair: pair, Measure: func(_ context.Context, s *stage.Stage) (*result.Result, error) {
		o := s.Options
		*order += o.QEMU
		factor := cost(o.QEMU, len(*order))
		if factor == 0 {
			return nil, errors.New("the VMM died")
		}
		return testkit.Result(result.ClockWall, testkit.Loop("cpuid", o.Boots, 5000, func() float64 { return factor })), nil
	}}, order
}

var _ = Describe("an experiment on hardware", func() {
	ctx := context.Background()

	It("interleaves the boots, and stops at the first look when that settles it", func() {
		noise := testkit.Noise(1, 0.01)
		e, order := host(func(side string, _ int) float64 { return noise() * map[string]float64{"A": 1, "B": 1.2}[side] })
		Expect(e.Do(ctx)).To(And(HaveField("Verdict", compare.Regression), HaveField("Notes", ContainElement(ContainSubstring("after 5 of 10")))))
		Expect(*order).To(Equal("ABBAABBAAB"))
	})

	It("interleaves the boots of labs on the wall clock too", func() {
		e, order := host(func(string, int) float64 { return 1 })
		for _, s := range e.Stages {
			s.Lab, s.Options.Boots = true, 3
		}
		Expect(e.Do(ctx)).Error().NotTo(HaveOccurred())
		Expect(*order).To(HavePrefix("ABBAAB"))
	})

	It("makes no allowance for drift, which falls on both sides", func() {
		noise := testkit.Noise(1, 0.002)
		e, _ := host(func(side string, _ int) float64 { return noise() * map[string]float64{"A": 1, "B": 1.06}[side] })
		Expect(e.Do(ctx)).To(HaveField("Verdict", compare.Regression))
		Expect(compare.Results(e.Results[0], e.Results[1], compare.Options{})).To(HaveField("Verdict", compare.Inconclusive))
	})

	It("goes on to the last look when the first leaves it open, and is not fooled by drift", func() {
		e, order := host(func(_ string, n int) float64 { return math.Pow(1.02, float64(n)) })
		e.Budget = 1
		c, err := e.Do(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(c.Verdict).NotTo(Equal(compare.Regression))
		Expect(c.Workloads[0].Findings[0].Change).To(BeNumerically("~", 0, 0.01), "the host slowed by 46%")
		Expect(e.Results[1].Workloads[0].Boots).To(HaveLen(10))
		Expect(*order).To(Equal(strings.Repeat("ABBA", 5)))
	})

	DescribeTable("adds boots to both sides of a workload that is unsettled", func(lab bool) {
		e, _ := host(nil)
		e.Measure = func(_ context.Context, s *stage.Stage) (*result.Result, error) {
			return testkit.Result(result.ClockWall, testkit.Loop("cpuid", s.Options.Boots, 5000, testkit.Noise(uint64(e.round), 0.001))), nil
		}
		for _, s := range e.Stages {
			s.Lab, s.Counted, s.Options.Boots = lab, lab, 1
		}
		Expect(e.Do(ctx)).To(And(HaveField("Verdict", compare.Pass), HaveField("Notes", ContainElement(ContainSubstring("cpuid from 1 to 3")))))
		Expect(e.Results).To(HaveEach(HaveField("Workloads", HaveEach(HaveField("Boots", HaveLen(3))))))
	}, Entry("here", false), Entry("in the lab", true))

	It("keeps the finished boots when one fails", func() {
		e, _ := host(func(_ string, n int) float64 { return float64(min(1, 6-n)) })
		Expect(e.Do(ctx)).Error().To(MatchError("new, round 3: the VMM died"))
		Expect(e.Results[0].Workloads[0].Boots).To(HaveLen(3))
		Expect(e.Results[1].Workloads[0].Boots).To(HaveLen(2))
	})

	It("never looks before five boots a side", func() {
		Expect([]int{firstBoots(3), firstBoots(8), firstBoots(10), firstBoots(21)}).To(Equal([]int{3, 8, 5, 11}))
	})
})

// labs returns a pair of labs on a machine with eight cores and so much free memory.
func labs(counted bool, freeGiB int) *Pair {
	DeferCleanup(func(h machine.Host, n int) { machine.This = h; runtime.GOMAXPROCS(n) }, machine.This, runtime.GOMAXPROCS(8))
	machine.This = machine.At(GinkgoT().TempDir())
	Expect(os.CopyFS(machine.This.Path(""), fstest.MapFS{"proc/meminfo": {Data: fmt.Appendf(nil, "MemAvailable: %d kB\n", freeGiB<<20)}})).To(Succeed())
	return &Pair{Stages: [2]*stage.Stage{{Lab: true, Counted: counted}, {Lab: true, Counted: counted}}, Progress: progress.New(io.Discard)}
}

var _ = DescribeTable("the most labs that both sides run at once", func(counted bool, freeGiB, want int) {
	var running atomic.Int64
	var most [2]int64
	Expect(labs(counted, freeGiB).Each(context.Background(), func(_ context.Context, side int, s *stage.Stage) error {
		running.Add(int64(s.Labs()))
		time.Sleep(200 * time.Millisecond)
		most[side] = running.Load()
		running.Add(-int64(s.Labs()))
		return nil
	})).To(Succeed())
	Expect(max(most[0], most[1])).To(BeEquivalentTo(want))
},
	Entry("share the cores", true, 64, 8),
	Entry("share the memory", true, 11, 4),
	Entry("take turns where one fits", true, 4, 1),
	Entry("take turns on the wall clock", false, 64, 1),
)

var _ = It("runs a lab's sides at once, and reports the failure that stopped the other", func() {
	p := labs(true, 64)
	Expect(p.Each(context.Background(), func(ctx context.Context, side int, _ *stage.Stage) error {
		if side == 1 {
			return errors.New("no such kernel")
		}
		<-ctx.Done()
		return ctx.Err()
	})).To(MatchError("new: no such kernel"))
})
