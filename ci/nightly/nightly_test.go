//go:build kvm && long

package nightly

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/joshdk/go-junit"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
	"github.com/kvmbench/kvmbench/result"
)

const nightlyPlan = `name: nightly
hosts:
  - {name: amd64, lab: amd64, features: lab}
  - {name: arm64, lab: arm64, features: [lab, blue]}
kernels:
  - {name: stable, kernel: "linux-image-cloud-{arch}"}
  - {name: next, kernel: "linux-image-6.12-cloud-{arch}"}
workloads: [hypercall]
boots: 1
`

const plantedCell = `overrides:
  - where: {host: amd64, kernel: next}
    setup: slow.sh
`

// dir holds the plans, their baselines and the reports.
var dir string

func in(path ...string) string { return filepath.Join(append([]string{dir}, path...)...) }

func begin(name string, args ...string) *gexec.Session {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+filepath.Dir(kt.Program(runtime.GOARCH))+":"+os.Getenv("PATH"))
	return kt.Start(cmd)
}

func run(args ...string) *gexec.Session {
	return begin(kt.Program(runtime.GOARCH), args...).Wait(kt.Patience)
}

func verdicts(folder string) map[string]junit.Status {
	suites, err := junit.IngestFile(in(folder, "junit.xml"))
	Expect(err).NotTo(HaveOccurred())
	found := map[string]junit.Status{}
	for _, suite := range suites {
		Expect(suite.Tests).To(HaveLen(1))
		found[suite.Name] = suite.Tests[0].Status
	}
	return found
}

func expectPlantedAlone(folder string) {
	GinkgoHelper()
	Expect(verdicts(folder)).To(Equal(map[string]junit.Status{
		"amd64_stable": junit.StatusPassed, "amd64_next": junit.StatusFailed, "arm64_stable": junit.StatusPassed, "arm64_next": junit.StatusPassed,
	}))
	index, err := os.ReadFile(in(folder, "index.html"))
	Expect(err).NotTo(HaveOccurred())
	for _, link := range regexp.MustCompile(`href="([^"#:]+)"`).FindAllStringSubmatch(string(index), -1) {
		Expect(in(folder, link[1])).To(BeARegularFile())
	}
	for cell := range verdicts(folder) {
		Expect(string(index)).To(ContainSubstring("cells/" + cell + "/comparison.html"))
		Expect(os.ReadFile(in(folder, "cells", cell, "console.log"))).To(ContainSubstring("kvmbench: done"))
	}
}

var _ = Describe("a nightly of two kernels in two labs, with a slowdown in one cell", Ordered, ContinueOnFailure, func() {
	BeforeAll(func() {
		dir = GinkgoT().TempDir()
		for name, text := range map[string]string{
			"plan.yaml": nightlyPlan, "planted.yaml": nightlyPlan + plantedCell, "slow.sh": kt.Kprobe("kvm_emulate_hypercall"),
			"broken.yaml": "lab: amd64\nsettings: [{name: nowhere, features: green}, {name: kernel, kernel: ./absent}]",
		} {
			Expect(os.WriteFile(in(name), []byte(text), 0o644)).To(Succeed())
		}
		Expect(run("qualify", "plan.yaml", "--save-baselines")).To(gexec.Exit(0))
	})

	It("fails that cell alone, although the run is killed midway", func() {
		killed := begin(kt.Program(runtime.GOARCH), "qualify", "planted.yaml")
		Eventually(killed.Err, kt.Patience).Should(gbytes.Say(`(?s)amd64_next: regression.*starting the arm64 lab`))
		killed.Kill().Wait(kt.Patience)
		Expect(verdicts("nights/latest")).To(HaveKeyWithValue("arm64_next", junit.StatusError))
		before, err := result.ReadFile(in("nights/latest/cells/amd64_next/result.json"))
		Expect(err).NotTo(HaveOccurred())

		resumed := run("qualify", "planted.yaml", "--resume")
		Expect(resumed).To(gexec.Exit(1))
		Expect(resumed.Err.Contents()).NotTo(ContainSubstring("starting the amd64 lab"))
		Expect(result.ReadFile(in("nights/latest/cells/amd64_next/result.json"))).To(HaveField("Created", before.Created))
		expectPlantedAlone("nights/latest")
		Expect(run("qualify", "planted.yaml", "--resume")).To(And(gexec.Exit(0), HaveField("Err", gbytes.Say("no unfinished run"))))
	})

	It("shows in the history of the two nights", func() {
		history := run("history", "nights")
		Expect(history).To(gexec.Exit(1))
		Expect(strings.Count(string(history.Out.Contents()), "REGRESSION")).To(Equal(1))
		Expect(history).To(gbytes.Say(`(?s)REGRESSION: amd64_next: .*Step at nights/\S+/cells/amd64_next/result.json.*setup +- +slow.sh`))
	})

	fleetSpecs()
})
