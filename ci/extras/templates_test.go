//go:build extras

package extras

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
)

var _ = Describe("the templates", func() {
	BeforeEach(func() { GinkgoT().Chdir("..") })

	It("pass actionlint", func() {
		Expect(kt.Finish(exec.Command("actionlint", "github-actions.yml", "github-series.yml"))).To(gexec.Exit(0))
	})
	It("raise each alert when it is due, and only then", func() {
		Expect(kt.Finish(exec.Command("promtool", "check", "rules", "--lint-fatal", "../monitoring/alerts.yml"))).To(gexec.Exit(0))
		Expect(kt.Finish(exec.Command("promtool", "test", "rules", "extras/testdata/alerts_test.yml"))).To(gexec.Exit(0))
	})
	It("pass systemd's checks", func() {
		units, err := filepath.Glob("kvmbench-*")
		Expect(units, err).To(HaveLen(3))
		units = append(units, "../monitoring/kvmbench-exporter.service")
		dir := GinkgoT().TempDir()
		for i, unit := range units {
			text, err := os.ReadFile(unit)
			Expect(err).NotTo(HaveOccurred())
			// systemd looks only in the system's folders for the program.
			installed := regexp.MustCompile(`(?m)^(Exec\w+=-?)kvmbench`).ReplaceAllString(string(text), "${1}"+kt.Program(runtime.GOARCH))
			units[i] = filepath.Join(dir, filepath.Base(unit))
			Expect(os.WriteFile(units[i], []byte(installed), 0o644)).To(Succeed())
		}
		verify := kt.Finish(exec.Command("systemd-analyze", append([]string{"verify"}, units...)...))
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
				help := kt.Kvmbench(command[1], "--help").Out.Contents()
				for _, flag := range regexp.MustCompile(` --?[a-z-]+`).FindAllString(command[0], -1) {
					Expect(help).To(MatchRegexp(flag + `[ ,]`))
				}
				commands++
			}
		}
		Expect(commands).To(BeNumerically(">=", 8))
	})
})
