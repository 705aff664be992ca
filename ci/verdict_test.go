//go:build kvm

package ci

import (
	"os"
	"os/exec"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"github.com/kvmbench/kvmbench/baselines"
	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/harness"
	"github.com/kvmbench/kvmbench/matchers"
	"github.com/kvmbench/kvmbench/result"
)

var _ = Describe("a verdict on real guests", Ordered, ContinueOnFailure, func() {
	var store, goodFile, slowFile, script string

	BeforeAll(func() {
		store = GinkgoT().TempDir()
		script = writeFile("slow.sh", "cd /sys/kernel/tracing\necho 'p:slow kvm_emulate_cpuid' > kprobe_events\necho 1 > events/kprobes/slow/enable\n")
		_, goodFile = measure("cpuid", "--lab=amd64", "--boots", "1")
		_, slowFile = measure("cpuid", "--lab=amd64", "--boots", "1", "--setup", script)
		Expect(kvmbench("baseline", "save", "--store", store, goodFile)).To(gexec.Exit(0))
	})

	It("confirms a true regression", func() {
		check := kvmbench("baseline", "check", "--store", store, "--confirm", slowFile)
		Expect(check).To(gexec.Exit(1))
		Expect(check.Out).To(gbytes.Say("cpuid was measured again"))
	})

	It("clears a disturbance that does not come back", func() {
		disturbed, err := result.ReadFile(goodFile)
		Expect(err).NotTo(HaveOccurred())
		disturbed.Workloads[0].Boots[0].RoundTrip *= 1.2
		file, kept := filepath.Join(GinkgoT().TempDir(), "disturbed.json"), filepath.Join(GinkgoT().TempDir(), "kept.json")
		Expect(disturbed.WriteFile(file)).To(Succeed())

		Expect(kvmbench("baseline", "check", "--store", store, file)).To(gexec.Exit(1))
		check := kvmbench("baseline", "check", "--store", store, "--confirm", "--keep", kept, file)
		Expect(check).To(gexec.Exit(0))
		Expect(check.Out).To(gbytes.Say("The first run failed on round trip"))
		Expect(kvmbench("compare", goodFile, kept)).To(gexec.Exit(0))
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
		args := []string{"run", "golang.org/x/perf/cmd/benchstat"}
		for _, file := range []string{goodFile, slowFile} {
			args = append(args, writeFile("bench.txt", string(kvmbench("report", file, "--format", "benchfmt").Out.Contents())))
		}
		benchstat := start(exec.Command("go", args...)).Wait(patience)
		Expect(benchstat).To(gexec.Exit(0))
		Expect(benchstat.Out).To(gbytes.Say(`vs base`))
		Expect(benchstat.Out).To(gbytes.Say(`cpuid.* n=1\)`))
	})

	It("is a page that Chromium draws with no complaint, and with names as text", func() {
		dir := GinkgoT().TempDir()
		hostile, page := filepath.Join(dir, "<img src=x onerror=alert(1)>.json"), filepath.Join(dir, "verdict.html")
		Expect(os.Symlink(slowFile, hostile)).To(Succeed())
		Expect(kvmbench("compare", goodFile, hostile, "--format", "html", "-o", page)).To(gexec.Exit(1))

		browser := start(exec.Command("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
			"--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr", "--user-data-dir="+filepath.Join(dir, "profile"),
			"--dump-dom", "file://"+page)).Wait(patience)
		Expect(browser).To(gexec.Exit(0))
		// A bad SVG attribute and a blocked fetch are both logged to the console.
		Expect(string(browser.Err.Contents())).NotTo(ContainSubstring(":CONSOLE"))
		Expect(string(browser.Out.Contents())).To(SatisfyAll(
			ContainSubstring("<h1>Regression</h1>"), ContainSubstring(`aria-label="histogram"`), ContainSubstring("slow.sh"),
			ContainSubstring("&lt;img src=x"), Not(ContainSubstring("<img")),
		))
	})
})
