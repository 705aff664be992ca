//go:build kvm

package ci

import (
	"context"
	"fmt"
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

	"github.com/kvmbench/kvmbench/internal/debian"
	"github.com/kvmbench/kvmbench/internal/kernel"
	"github.com/kvmbench/kvmbench/internal/lab"
	"github.com/kvmbench/kvmbench/internal/machine"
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

const slowHypercalls = `echo 'p:slow kvm_emulate_hypercall' >/sys/kernel/tracing/kprobe_events
echo 1 >/sys/kernel/tracing/events/kprobes/slow/enable
`

// slurmNight interrupts a run, kills the next, and takes a node away from the third.
const slurmNight = `
await() { for _ in $(seq 3000); do eval "$1" && return; sleep 0.1; done; echo "never: $1" >&2; exit 9; }
busy() { [ -n "$(squeue -h -t running -w n1)" ] && [ -n "$(squeue -h -t running -w n2)" ]; }

kvmbench qualify broken.yaml --on slurm -o broken || echo "broken: $?"

kvmbench qualify planted.yaml --on slurm -o slurm &
await busy
kill -TERM $!
wait $! || echo "interrupted: $?, live jobs: $(squeue -h -t pending,running | wc -l)"
await '[ -z "$(squeue -h)" ]'

kvmbench qualify planted.yaml --on slurm -o slurm &
await busy
kill -KILL $!
wait $! || true
job=$(squeue -h -w n1 -o %i)
step=$(pgrep -f "^slurmstepd: .$job.batch")
kvmbench qualify planted.yaml --on slurm -o slurm 2>resumed.log &
await "grep -q 'job $job is running' resumed.log"
kill -KILL "$(cat "$SLURM_DIR/n1.pid")" "$step" $(pgrep -P "$step")
wait $! || echo "finished: $?"
cat resumed.log
echo "jobs of the planted cell that completed: $(squeue -h -t completed -n kvmbench-amd64_next | wc -l)"
`

var _ = Describe("a nightly of two kernels in two labs, with a slowdown in one cell", Ordered, ContinueOnFailure, Label("nightly"), func() {
	var dir string
	in := func(path ...string) string { return filepath.Join(append([]string{dir}, path...)...) }
	begin := func(name string, args ...string) *gexec.Session {
		cmd := exec.Command(name, args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+filepath.Dir(program(runtime.GOARCH))+":"+os.Getenv("PATH"))
		return start(cmd)
	}
	run := func(args ...string) *gexec.Session { return begin(program(runtime.GOARCH), args...).Wait(patience) }
	verdicts := func(folder string) map[string]junit.Status {
		suites, err := junit.IngestFile(in(folder, "junit.xml"))
		Expect(err).NotTo(HaveOccurred())
		found := map[string]junit.Status{}
		for _, suite := range suites {
			Expect(suite.Tests).To(HaveLen(1))
			found[suite.Name] = suite.Tests[0].Status
		}
		return found
	}
	expectPlantedAlone := func(folder string) {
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

	BeforeAll(func() {
		dir = GinkgoT().TempDir()
		for name, text := range map[string]string{
			"plan.yaml": nightlyPlan, "planted.yaml": nightlyPlan + plantedCell, "slow.sh": slowHypercalls,
			"broken.yaml": "lab: amd64\nsettings: [{name: nowhere, features: green}, {name: kernel, kernel: ./absent}]",
		} {
			Expect(os.WriteFile(in(name), []byte(text), 0o644)).To(Succeed())
		}
		Expect(run("qualify", "plan.yaml", "--save-baselines")).To(gexec.Exit(0))
	})

	It("fails that cell alone, although the run is killed midway", func() {
		killed := begin(program(runtime.GOARCH), "qualify", "planted.yaml")
		Eventually(killed.Err, patience).Should(gbytes.Say(`(?s)amd64_next: regression.*starting the arm64 lab`))
		killed.Kill().Wait(patience)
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

	It("gives the same verdicts in three shards", func() {
		for i, status := range []int{0, 1, 0} {
			Expect(run("qualify", "planted.yaml", fmt.Sprintf("--shard=%d/3", i+1), "-o", fmt.Sprint("shards/", i+1))).To(gexec.Exit(status))
		}
		Expect(run("merge", "shards/1", "shards/3")).To(And(gexec.Exit(2), HaveField("Err", gbytes.Say("shard 2/3 is missing"))))
		Expect(run("merge", "shards")).To(gexec.Exit(1))
		expectPlantedAlone("merged")
	})

	It("gives the same verdicts on Slurm, through an interrupt, a kill and a lost node", func() {
		script, err := filepath.Abs("../scripts/slurm.sh")
		Expect(err).NotTo(HaveOccurred())
		night := begin(script, "sh", "-ec", slurmNight).Wait(patience)
		Expect(night).To(gexec.Exit(0))
		Expect(night).To(gbytes.Say(`(?s)nowhere .*Invalid feature.*kernel .*no kernel at.*broken: 2`))
		Expect(night).To(gbytes.Say(`(?s)interrupted: 2, live jobs: 0.*finished: 1`))
		Expect(night).To(gbytes.Say(`(?s)lost its node n1 \(NODE_FAIL\); trying again.*jobs of the planted cell that completed: 1`))
		Expect(night.Out.Contents()).NotTo(MatchRegexp(`arm64_\w+: job \d+ is running on n1`))
		expectPlantedAlone("slurm")
	})
})

var _ = Describe("the boot hook", Label("nightly"), func() {
	// Two labs with different kernels stand for one machine before and after its reboot.
	It("is called for a kernel that is not running, and the run resumes under it", func() {
		const next = "linux-image-6.12-cloud-amd64"
		plan := writeFile("plan.yaml", fmt.Sprintf(`hosts: [{name: hardware}]
kernels: [{name: next, kernel: %q}]
workloads: [hypercall]
boots: 1
boot-hook: echo "booting $KVMBENCH_RELEASE"
`, releaseOf(next)))
		before := inLab("amd64", "kvmbench qualify "+plan+` --save-baselines >/dev/null 2>log || echo "status $?"
			grep booting log; tar c nights | gzip | base64`, lab.Config{Files: []string{plan}})
		lines := strings.SplitN(before, "\n", 3)
		Expect(lines[:2]).To(Equal([]string{"status 3", "booting " + releaseOf(next)}))

		disk := writeFile("disk", lines[2])
		resume := "base64 -d " + disk + " | tar xz; kvmbench qualify " + plan + " --save-baselines --resume"
		Expect(inLab("amd64", resume, lab.Config{Kernel: next, Files: []string{plan, disk}})).To(MatchRegexp(`saved +hardware_next +6\.12\.`))
	})
})

// releaseOf returns the release of a Debian kernel package for amd64.
func releaseOf(name string) string {
	GinkgoHelper()
	arch, err := machine.Find("amd64")
	Expect(err).NotTo(HaveOccurred())
	found, err := kernel.Find(context.Background(), name, arch, debian.Archive{Arch: arch.Debian, Note: func(string) {}})
	Expect(err).NotTo(HaveOccurred())
	return found.Release
}

var _ = Describe("the templates", Label("nightly"), func() {
	It("pass actionlint", func() {
		Expect(start(exec.Command("actionlint", "github-actions.yml")).Wait(patience)).To(gexec.Exit(0))
	})
	It("pass systemd's checks", func() {
		units, err := filepath.Glob("kvmbench-*")
		Expect(units, err).To(HaveLen(3))
		dir := GinkgoT().TempDir()
		for i, unit := range units {
			text, err := os.ReadFile(unit)
			Expect(err).NotTo(HaveOccurred())
			// systemd looks only in the system's folders for the program.
			installed := regexp.MustCompile(`(?m)^(Exec\w+=-?)kvmbench`).ReplaceAllString(string(text), "${1}"+program(runtime.GOARCH))
			units[i] = filepath.Join(dir, unit)
			Expect(os.WriteFile(units[i], []byte(installed), 0o644)).To(Succeed())
		}
		verify := start(exec.Command("systemd-analyze", append([]string{"verify"}, units...)...)).Wait(patience)
		Expect(verify).To(gexec.Exit(0))
		Expect(verify.Err.Contents()).NotTo(ContainSubstring("kvmbench"))
	})
	It("give kvmbench only flags that it has", func() {
		files, err := filepath.Glob("kvmbench-*.service")
		Expect(err).NotTo(HaveOccurred())
		commands := 0
		for _, file := range append(files, "github-actions.yml") {
			text, err := os.ReadFile(file)
			Expect(err).NotTo(HaveOccurred())
			for _, command := range regexp.MustCompile(`kvmbench (qualify|merge|history) .*`).FindAllStringSubmatch(string(text), -1) {
				help := kvmbench(command[1], "--help").Out.Contents()
				for _, flag := range regexp.MustCompile(` --?[a-z-]+`).FindAllString(command[0], -1) {
					Expect(help).To(MatchRegexp(flag + `[ ,]`))
				}
				commands++
			}
		}
		Expect(commands).To(BeNumerically(">=", 8))
	})
})
