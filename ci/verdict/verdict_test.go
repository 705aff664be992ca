//go:build kvm

package verdict

import (
	"os/exec"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"github.com/kvmbench/kvmbench/baselines"
	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/harness"
	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
	"github.com/kvmbench/kvmbench/matchers"
	"github.com/kvmbench/kvmbench/result"
)

var _ = Describe("a verdict on real guests", Ordered, ContinueOnFailure, func() {
	var store, goodFile, slowFile, script string

	BeforeAll(func() {
		store = GinkgoT().TempDir()
		script = kt.WriteFile("slow.sh", kt.Kprobe("kvm_emulate_cpuid"))
		// With fewer than four boots a side, benchstat calls no change significant.
		_, goodFile = kt.Run("cpuid", "--lab=amd64", "--boots", "4")
		_, slowFile = kt.Run("cpuid", "--lab=amd64", "--boots", "4", "--setup", script)
		Expect(kt.Kvmbench("baseline", "save", "--store", store, goodFile)).To(gexec.Exit(0))
	})

	It("confirms a true regression", func() {
		check := kt.Kvmbench("baseline", "check", "--store", store, "--confirm", "--setup", script, slowFile)
		Expect(check).To(gexec.Exit(1))
		Expect(check.Out).To(gbytes.Say("cpuid was measured again"))
	})

	It("clears a disturbance that does not come back", func() {
		disturbed, err := result.ReadFile(goodFile)
		Expect(err).NotTo(HaveOccurred())
		for i := range disturbed.Workloads[0].Boots {
			disturbed.Workloads[0].Boots[i].RoundTrip *= 1.2
		}
		file, kept := filepath.Join(GinkgoT().TempDir(), "disturbed.json"), filepath.Join(GinkgoT().TempDir(), "kept.json")
		Expect(disturbed.WriteFile(file)).To(Succeed())

		Expect(kt.Kvmbench("baseline", "check", "--store", store, file)).To(gexec.Exit(1))
		check := kt.Kvmbench("baseline", "check", "--store", store, "--confirm", "--keep", kept, file)
		Expect(check).To(gexec.Exit(0))
		Expect(check.Out).To(gbytes.Say("The first run failed on round trip"))
		Expect(kt.Kvmbench("compare", goodFile, kept)).To(gexec.Exit(0))
	})

	// This is the example of docs/baselines.md.
	It("keeps cpuid exits as fast as the baseline", func(ctx SpecContext) {
		workloads := []string{"cpuid"}
		measured, err := harness.Run(ctx, harness.Options{Workloads: workloads, Lab: "amd64", Progress: GinkgoWriter})
		Expect(err).NotTo(HaveOccurred())

		baseline, err := baselines.Store{Dir: store}.Load(baselines.DefaultName(measured.Origin))
		Expect(err).NotTo(HaveOccurred())
		Expect(measured).To(matchers.PassAgainst(baseline.Result, compare.Options{Workloads: workloads}))
	})

	It("is a change that benchstat sees too", func() {
		benchstat := func(files ...string) string {
			args := []string{"tool", "benchstat", "-filter", ".unit:instructions/op"}
			for _, file := range files {
				args = append(args, kt.WriteFile("bench.txt", string(kt.Kvmbench("report", file, "--format", "benchfmt").Out.Contents())))
			}
			session := kt.Finish(exec.Command("go", args...))
			Expect(session).To(gexec.Exit(0))
			return string(session.Out.Contents())
		}
		Expect(benchstat(goodFile, slowFile)).To(MatchRegexp(`workload=cpuid .* \+\d{2,}\.\d+% \(p=0\.0[0-4]\d* n=4\)`))
		Expect(benchstat(goodFile, goodFile)).To(MatchRegexp(`workload=cpuid .* ~ \(p=1\.0+ n=4\)`))
	})
})
