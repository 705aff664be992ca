package bisect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
	"github.com/kvmbench/kvmbench/result"
)

func TestBisect(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "bisect")
}

// counted returns a lab result in which cpuid has a round trip, and hypercall never changes.
func counted(roundTrip float64) *result.Result {
	steady := testkit.Noise(0, 0)
	return testkit.Result(result.ClockInstructions, testkit.Loop("cpuid", 1, 1000+roundTrip, steady), testkit.Loop("hypercall", 1, 4000, steady))
}

func judge(good, bad *result.Result, cut float64) *Judge {
	GinkgoHelper()
	j, err := NewJudge(good, bad, compare.Options{}, cut)
	Expect(err).NotTo(HaveOccurred())
	return j
}

var _ = It("finds the first bad version in every short list, whichever are skipped", func() {
	for n := range 8 {
		for first := range n + 1 {
			for skips := range uint(1) << n {
				tried := 0
				good, bad, err := Search(n, func(v int) (Answer, error) {
					tried++
					if skips>>v&1 == 1 {
						return Skipped, nil
					}
					return map[bool]Answer{true: Good, false: Bad}[v < first], nil
				})
				between := uint(1)<<bad - uint(1)<<(good+1)
				if err != nil || good >= first || bad < first || between&^skips != 0 || tried > bits.Len(uint(n))+2*bits.OnesCount(skips) {
					Fail(fmt.Sprintf("of %d with %d first and skips %b: got %d and %d in %d tries, %v", n, first, skips, good, bad, tried, err))
				}
			}
		}
	}
})

var _ = Describe("a judge", func() {
	It("measures only what regressed, and once where that repeats", func() {
		j := judge(counted(3000), counted(3300), 0.5)
		Expect(j.Workloads()).To(Equal([]string{"cpuid"}))
		Expect(j.Repeats()).To(BeTrue())
	})

	It("follows a workload's own figure, where higher is better", func() {
		printing := func(throughput float64) *result.Result {
			r := counted(3000)
			r.Workloads[0].Boots[0].Figures = []result.Figure{{Name: "throughput", Value: throughput, Higher: true}}
			return r
		}
		j := judge(printing(500), printing(20), 0.5)
		Expect(j.Place(printing(480))).To(HaveField("Answer", Good))
		Expect(j.Place(printing(30))).To(And(HaveField("Answer", Bad), HaveField("Why", ContainSubstring("throughput is 30"))))
	})

	DescribeTable("places a version by both ends", func(roundTrip, cut float64, want Answer, partial bool) {
		Expect(judge(counted(3000), counted(3300), cut).Place(counted(roundTrip))).To(And(HaveField("Answer", want), HaveField("Partial", partial)))
	},
		Entry("faster than good", 2500.0, 0.5, Good, false),
		Entry("a regression, but the smaller part", 3100.0, 0.5, Good, true),
		Entry("the same part, with a lower cut", 3100.0, 0.25, Bad, true),
		Entry("the larger part", 3200.0, 0.5, Bad, true),
		Entry("slower than bad", 4000.0, 0.5, Bad, false))

	It("goes by the round trip when a tracepoint has moved", func() {
		moved := counted(3300)
		moved.Workloads[0].Boots[0].RoundTrip = 3000
		Expect(judge(counted(3000), counted(3300), 0.5).Place(moved)).To(HaveField("Answer", Good))
	})

	It("follows a kind of exit that the good result lacks", func() {
		with := func(faults int) *result.Result {
			return testkit.Result(result.ClockInstructions, testkit.Workload("boot", 3, func(int) result.Boot {
				return testkit.Boot(1, 0, testkit.Exits{Reason: "io", Count: 5000, Cost: 900}, testkit.Exits{Reason: "PF", Count: faults, Cost: 900})
			}))
		}
		j := judge(with(0), with(4000), 0.5)
		Expect(j.Repeats()).To(BeFalse())
		Expect(j.Place(with(0))).To(HaveField("Answer", Good))
		Expect(j.Place(with(3900))).To(HaveField("Answer", Bad))
	})

	It("skips a version without sound evidence", func() {
		wall := func(boots int, cost, spread float64) *result.Result {
			return testkit.Result(result.ClockWall, testkit.Loop("cpuid", boots, cost, testkit.Noise(3, spread)))
		}
		j := judge(wall(10, 5000, 0.01), wall(10, 5500, 0.01), 0.5)
		Expect(j.Place(wall(10, 5000, 0.01))).To(HaveField("Answer", Good))
		Expect(j.Place(wall(10, 5250, 0.2))).To(HaveField("Answer", Skipped))
		Expect(j.Place(wall(1, 5000, 0))).To(HaveField("Answer", Skipped))
		lossy := wall(10, 5000, 0.01)
		lossy.Workloads[0].Boots[0].Losses.Lost = 1
		Expect(j.Place(lossy)).To(HaveField("Answer", Skipped))
		Expect(j.Place(counted(3000))).Error().To(MatchError(ContainSubstring("not comparable")))
	})

	It("refuses ends that are alike or swapped", func() {
		Expect(NewJudge(counted(3300), counted(3000), compare.Options{}, 0.5)).Error().To(MatchError(ErrNoRegression))
	})
})

var _ = Describe("a session", func() {
	var (
		ctx     = context.Background()
		kernels []string
		// failures are by kernel, and booted lists those that were measured.
		failures map[int]error
		booted   []int
	)
	writeKernel := func(i int, content string) {
		Expect(os.WriteFile(kernels[i], []byte(strings.Repeat("\x00", 0x202)+"HdrS"+content), 0o644)).To(Succeed())
	}
	BeforeEach(func() {
		dir := GinkgoT().TempDir()
		GinkgoT().Setenv("KVMBENCH_CACHE", dir)
		kernels, failures, booted = nil, map[int]error{}, nil
		for i := range 9 {
			kernels = append(kernels, filepath.Join(dir, fmt.Sprint("k", i)))
			writeKernel(i, "")
		}
	})
	session := func() *Session {
		return &Session{Options: config.Options{Lab: "amd64"}, Progress: progress.New(io.Discard), Run: func(_ context.Context, o config.Options) (*result.Result, error) {
			i := slices.Index(kernels, o.Kernel)
			booted = append(booted, i)
			if failures[i] != nil {
				return nil, failures[i]
			}
			return counted(map[bool]float64{true: 3000, false: 3300}[i < 6]), nil
		}}
	}
	search := func() (string, error) {
		var out strings.Builder
		booted = nil
		l := List{Session: session(), Subject: subjects[0], Versions: kernels, Out: &out}
		Expect(l.Prepare(ctx)).To(Succeed())
		Expect(l.AimAtEnds(ctx, compare.Options{}, 0.5)).To(Succeed())
		err := l.Find(ctx)
		return out.String(), err
	}

	It("resumes a list where it stopped, and measures a rebuilt kernel again", func() {
		failures[6] = lab.ErrUnfit
		_, err := search()
		Expect(err).To(MatchError(lab.ErrUnfit))
		Expect(booted).To(Equal([]int{0, 8, 4, 6}))

		clear(failures)
		Expect(search()).To(ContainSubstring("The first bad version is " + kernels[6] + "\n"))
		Expect(booted).To(Equal([]int{6, 5}))

		writeKernel(4, "rebuilt")
		Expect(search()).To(ContainSubstring("(cached)"))
		Expect(booted).To(Equal([]int{4}))
	})

	It("names every suspect when the one before the first bad does not boot", func() {
		failures[5] = fault.LabFailed.Of(errors.New("the lab's kernel panicked"))
		out, err := search()
		Expect(err).To(MatchError(fault.Inconclusive))
		Expect(out).To(ContainSubstring("could be any of: " + kernels[5] + ", " + kernels[6] + "\n"))
	})

	It("answers git for a commit", func() {
		step := func(kernel int, build string) error {
			s := session()
			s.Options.Kernel, s.varied = kernels[kernel], subjects[:1]
			Expect(s.Aim(counted(3000), counted(3300), compare.Options{}, 0.5)).To(Succeed())
			found, err := s.Step(ctx, build, io.Discard)
			if err != nil {
				return err
			}
			return found.Answer.Status()
		}
		failures[1] = fault.LabFailed.Of(errors.New("the lab's kernel panicked"))
		Expect(step(0, "true")).To(Succeed())
		Expect(step(7, "")).To(MatchError(fault.Status(1)))
		Expect(step(7, "exit 2")).To(MatchError(fault.Status(125)))
		Expect(step(1, "true")).To(MatchError(fault.Status(125)))
		By("stopping at what is not the commit's fault")
		failures[2] = errors.New("QEMU is not on the PATH")
		Expect(step(2, "")).To(MatchError(failures[2]))
		failures[-1] = fault.GuestFailed.Of(errors.New("the VMM died"))
		Expect(step(1, "")).To(MatchError(ContainSubstring("also fails without --kernel")))
		Expect(step(7, "no-such-make")).To(MatchError(ContainSubstring("check --build")))
		Expect(step(7, "rm "+kernels[7])).To(MatchError(ContainSubstring("no kernel at")))
	})
})
