package likeness

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

var _ = It("refuses to join what could not be compared", func() {
	run := func(boots int) *result.Result {
		boot := testkit.Boot(10, 100, testkit.Exits{Reason: "cpuid", Count: 10, Cost: 100})
		return testkit.Result(result.ClockInstructions, testkit.Workload("cpuid", boots, func(int) result.Boot { return boot }))
	}
	Expect(Join(run(MaxBoots-1), run(1))).NotTo(BeNil())
	Expect(Join(run(MaxBoots), run(1))).Error().To(MatchError(ContainSubstring("more than 10000 boots")))
})
