package matchers_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/harness"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/matchers"
	"github.com/kvmbench/kvmbench/result"
)

func TestMatchers(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "matchers")
}

func measured(clock string, cost float64) *result.Result {
	return testkit.Result(clock, testkit.Loop("cpuid", 1, cost, testkit.Noise(0, 0)))
}

func ExamplePassAgainst() {
	baseline, next := measured(result.ClockInstructions, 4000), measured(result.ClockInstructions, 4010)

	// In a spec: Expect(next).To(matchers.PassAgainst(baseline, compare.Options{}))
	fmt.Println(matchers.PassAgainst(baseline, compare.Options{}).Match(next))
	// Output: true <nil>
}

var _ = Describe("PassAgainst", func() {
	failure := func(actual any, base *result.Result) error {
		return InterceptGomegaFailure(func() { Expect(actual).To(matchers.PassAgainst(base, compare.Options{})) })
	}
	base, wall := measured(result.ClockInstructions, 4000), measured(result.ClockWall, 4000)

	It("prints the table of a regression", func() {
		Expect(failure(measured(result.ClockInstructions, 4600), base)).To(MatchError(MatchRegexp(`regression +cpuid +round trip \+20.0%, from 3,000 to 3,600`)))
	})
	It("fails on anything short of a pass", func() {
		Expect(failure(wall, wall)).To(MatchError(ContainSubstring("INCONCLUSIVE")))
		Expect(failure(wall, base)).To(MatchError(ContainSubstring("not comparable")))
		Expect(failure("result.json", base)).To(MatchError(ContainSubstring("got string")))
		Expect(failure(base, nil)).To(MatchError(ContainSubstring("nil base")))
	})
})

var _ = It("PassOnceSettled measures only where the verdict is open, and says if it cannot", func(ctx SpecContext) {
	run := func(boots int, spread float64) *result.Result {
		return testkit.Result(result.ClockWall, testkit.Loop("cpuid", boots, 4000, testkit.Noise(uint64(boots), spread)))
	}
	matcher := matchers.PassOnceSettled(ctx, run(10, 0.001), compare.Options{}, harness.Options{Lab: "no-such-lab"}, 0)
	Expect(run(9, 0.001)).To(matcher)
	Expect(InterceptGomegaFailure(func() { Expect(run(1, 0.001)).To(matcher) })).To(MatchError(MatchRegexp(`boots could not be added: .*no-such-lab`)))
})
