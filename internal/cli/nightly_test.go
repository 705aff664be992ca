package cli

import (
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

func kvmbench(line string) (string, error) { return execute(nil, strings.Fields(line)...) }

var _ = Describe("the command line", func() {
	BeforeEach(func() {
		GinkgoT().Chdir(GinkgoT().TempDir())
		Expect(os.WriteFile("plan.yaml", []byte("hosts: [amd64, arm64]\nkernels: [old, new]\nboots: 2"), 0o666)).To(Succeed())
		for name, cost := range map[string]float64{"fast.json": 4000, "slow.json": 4100} {
			Expect(testkit.Result(result.ClockInstructions, testkit.Loop("cpuid", 1, cost, testkit.Noise(0, 0))).WriteFile(name)).To(Succeed())
		}
	})
	It("shows a shard's cells without writing anything", func() {
		Expect(kvmbench("qualify plan.yaml --dry-run --shard 1/3")).To(MatchRegexp(
			`^cell .*\namd64_old +amd64_old \(missing\) +--lab=amd64 --kernel=old --boots=2\narm64_new .*\n$`))
		Expect(kvmbench("qualify plan.yaml --resume")).To(BeEmpty())
		Expect(os.ReadDir(".")).To(HaveLen(3))
	})
	It("takes a history's files in the order given", func() {
		_, err := kvmbench("history fast.json slow.json")
		Expect(err).To(MatchError(fault.Regression))
		Expect(kvmbench("history slow.json fast.json")).To(ContainSubstring("improvement"))
		Expect(kvmbench("history fast.json slow.json --threshold 4%")).To(HavePrefix("PASS"))
	})
	DescribeTable("refuses mistakes", func(line, cause string) {
		Expect(kvmbench(line)).Error().To(MatchError(ContainSubstring(cause)))
	},
		Entry(nil, "qualify", "one plan"),
		Entry(nil, "qualify plan.yaml --shard 0/3", "from 1 to N"),
		Entry(nil, "qualify plan.yaml --shard 4/3", "from 1 to N"),
		Entry(nil, "qualify plan.yaml --host ppc64le", "no host"),
		Entry(nil, "qualify plan.yaml --on k8s", "local or slurm"),
		Entry(nil, "qualify plan.yaml --sbatch=-pperf", "need --on slurm"),
		Entry(nil, "merge", "the shards"),
		Entry(nil, "merge .", "not a shard"),
		Entry(nil, "history fast.json", "at least two"),
		Entry(nil, "history . --format pdf", "no format"),
		Entry(nil, "history . --threshold 0.02", "with its sign"),
		Entry(nil, "history . --workload cpiud", "cpiud"),
		Entry(nil, "history . --cell a", "no cell"),
		Entry(nil, "history . -o slow.json", "also an input"),
	)
})
