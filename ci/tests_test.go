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

	"github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
)

// selftest ends as each kind of KVM's selftests does, by the name that it is run under.
const selftest = `package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

func main() {
	cmdline, _ := os.ReadFile("/proc/cmdline")
	switch name := filepath.Base(os.Args[0]); {
	case name == "absent_perf_test":
		fmt.Println("1..0 # SKIP - no such feature")
		os.Exit(4)
	case name == "stuck_test":
		time.Sleep(time.Hour)
	case name == "failing_test", name == "fragile_test" && strings.Contains(string(cmdline), "broken"):
		fmt.Println("==== Test Assertion Failure ====\n  a.c:7: ok")
		os.Exit(254)
	}
}
`

var _ = It("gates a tree of selftests on the one that newly fails", func() {
	tree := GinkgoT().TempDir()
	build := exec.Command("go", "build", "-trimpath", "-o", filepath.Join(tree, "basic_test"), kvmtest.WriteFile("main.go", selftest))
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH=amd64")
	Expect(kvmtest.Finish(build)).To(gexec.Exit(0))
	for _, name := range []string{"absent_perf_test", "failing_test", "fragile_test", "stuck_test"} {
		Expect(os.Link(filepath.Join(tree, "basic_test"), filepath.Join(tree, name))).To(Succeed())
	}
	base, basePath := kvmtest.Run("--lab=amd64", "--tests", tree, "--boots", "1")
	Expect(base.Workload("selftest-absent_perf_test").Unsupported).To(ContainSubstring("no such feature"))
	Expect(base.Workload("selftest-basic_test").Boots).To(HaveEach(HaveField("Profile", BeNil())), "it took that of the benchmark before it")
	Expect(base.Workload("selftest-stuck_test").Boots).To(HaveEach(HaveField("TimedOut", true)))

	same := kvmtest.Kvmbench("compare", basePath, basePath)
	Expect(same).To(gexec.Exit(0))
	Expect(same).NotTo(gbytes.Say("no profile"))

	_, brokenPath := kvmtest.Run("--lab=amd64", "--tests", tree, "--boots", "1", "--append", "broken")
	broken := kvmtest.Kvmbench("compare", basePath, brokenPath)
	Expect(broken).To(gexec.Exit(1))
	Expect(string(broken.Out.Contents())).To(And(ContainSubstring("Tests that now fail: selftest-fragile_test."), ContainSubstring("a.c:7: ok"),
		Not(ContainSubstring("kvmbench explain"))))
	Expect(kvmtest.Kvmbench("compare", basePath, brokenPath, "--workload", "selftest-failing_test,selftest-stuck_test,selftest-basic_test")).To(gexec.Exit(0))
})
