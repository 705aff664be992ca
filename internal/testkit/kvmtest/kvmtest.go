// Package kvmtest is what the suites in ci share: a built kvmbench, ways to run
// it and a lab, and readers of their output.
package kvmtest

import (
	"bytes"
	"context"
	"encoding/csv"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/result"
)

// Patience bounds any one command. It is no speed target.
const Patience = 15 * time.Minute

// Root is the top of the source tree, once the suite has begun.
var Root string

// RunSuite builds kvmbench and runs a package's specs.
func RunSuite(t *testing.T, description string) {
	RegisterFailHandler(Fail)
	BeforeSuite(build)
	RunSpecs(t, description)
}

// build lays kvmbench out in out/ci as "make install" would. The suites share
// that folder, so only the first has anything to link.
func build(ctx context.Context) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	Expect(err).NotTo(HaveOccurred())
	Root = filepath.Dir(string(module))
	Expect(os.MkdirAll(filepath.Join(Root, "out/ci"), 0o755)).To(Succeed())
	lock, err := os.Create(filepath.Join(Root, "out/ci/lock"))
	Expect(err).NotTo(HaveOccurred())
	defer lock.Close()
	Expect(workdir.Lock(ctx, lock)).To(Succeed())
	// "go test" would replay a pass although the host had changed. It never does
	// for a test that opened a file newer than the run.
	Expect(os.Chtimes(lock.Name(), time.Time{}, time.Now().Add(24*time.Hour))).To(Succeed())
	for _, arch := range machine.All {
		cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", Program(arch.Name), "./cmd/kvmbench")
		cmd.Dir, cmd.Env = Root, append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+arch.Name)
		out, err := cmd.CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), string(out))
	}
}

// Program returns the kvmbench built for an architecture.
func Program(arch string) string {
	if arch == runtime.GOARCH {
		return filepath.Join(Root, "out/ci/bin/kvmbench")
	}
	return filepath.Join(Root, "out/ci/lib/kvmbench/kvmbench-"+arch)
}

// Command returns a command that runs kvmbench.
func Command(args ...string) *exec.Cmd { return exec.Command(Program(runtime.GOARCH), args...) }

// Start starts a command, which is killed if it outlives the spec.
func Start(cmd *exec.Cmd) *gexec.Session {
	GinkgoHelper()
	session, err := gexec.Start(cmd, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Kill().Wait(Patience) })
	return session
}

// Finish runs a command to its end. Check it with gexec.Exit and gbytes.Say.
func Finish(cmd *exec.Cmd) *gexec.Session {
	GinkgoHelper()
	return Start(cmd).Wait(Patience)
}

// Kvmbench runs kvmbench to its end.
func Kvmbench(args ...string) *gexec.Session {
	GinkgoHelper()
	return Finish(Command(args...))
}

// Run does a "kvmbench run" that must succeed with the exits that its workloads
// declare, and returns its result and the result's file.
func Run(args ...string) (*result.Result, string) {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "result.json")
	Expect(Kvmbench(append([]string{"run", "-o", path}, args...)...)).To(gexec.Exit(0))
	r, err := result.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	for _, w := range r.Workloads {
		Expect(w.Boots).NotTo(ContainElement(HaveField("Warnings", ContainElement(ContainSubstring("should have made")))), w.Name)
	}
	return r, path
}

// WriteFile writes a file in a folder of its own that lasts for the spec.
func WriteFile(name, content string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), name)
	Expect(os.WriteFile(path, []byte(content), 0o755)).To(Succeed())
	return path
}

// Records reads CSV by column name.
func Records(text []byte) (rows []map[string]string) {
	GinkgoHelper()
	records, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	Expect(records, err).NotTo(BeEmpty())
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, column := range records[0] {
			row[column] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

// Sections splits a script's output at its lines of "== NAME".
func Sections(out string) map[string]string {
	sections := map[string]string{}
	for _, section := range strings.Split("\n"+out, "\n== ")[1:] {
		name, text, _ := strings.Cut(section, "\n")
		sections[name] = text
	}
	return sections
}

// ExpectProfilesToAddUp checks that each workload with a round trip has a profile of
// as many instructions, within the given share.
func ExpectProfilesToAddUp(r *result.Result, share float64) {
	GinkgoHelper()
	for _, w := range r.Workloads {
		if w.Unsupported != "" || w.Boots[0].RoundTrip == 0 {
			continue
		}
		i := slices.IndexFunc(w.Boots, func(b result.Boot) bool { return b.Profile != nil && len(b.Profile.Frames) > 0 })
		Expect(i).NotTo(Equal(-1), "%s has no profile", w.Name)
		boot, sum := w.Boots[i], 0.0
		for _, frame := range boot.Profile.Frames {
			sum += frame.Instructions
		}
		Expect(sum).To(BeNumerically("~", boot.RoundTrip, share*boot.RoundTrip), w.Name)
	}
}
