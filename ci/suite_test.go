//go:build kvm

package ci

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"github.com/kvmbench/kvmbench/internal/boot"
	"github.com/kvmbench/kvmbench/internal/catalog"
	"github.com/kvmbench/kvmbench/internal/lab"
	"github.com/kvmbench/kvmbench/internal/machine"
	"github.com/kvmbench/kvmbench/result"
)

func TestKVM(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "kvmbench under real KVM")
}

// patience bounds any one command. It is no speed target.
const patience = 15 * time.Minute

// prefix holds kvmbench as "make install" lays it out.
var prefix string

var _ = SynchronizedBeforeSuite(func() []byte {
	dir, err := os.MkdirTemp("", "kvmbench-ci-")
	Expect(err).NotTo(HaveOccurred())
	Expect(os.Chmod(dir, 0o755)).To(Succeed())
	for _, arch := range machine.All {
		prefix = dir
		build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", program(arch.Name), "../cmd/kvmbench")
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+arch.Name)
		out, err := build.CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), string(out))
	}
	return []byte(dir)
}, func(dir []byte) { prefix = string(dir) })

var _ = SynchronizedAfterSuite(func() { gexec.KillAndWait() }, func() { Expect(os.RemoveAll(prefix)).To(Succeed()) })

// program returns the kvmbench built for an architecture.
func program(arch string) string {
	if arch == runtime.GOARCH {
		return filepath.Join(prefix, "bin", "kvmbench")
	}
	return filepath.Join(prefix, "lib", "kvmbench", "kvmbench-"+arch)
}

// start starts a command, which is killed if it outlives the spec.
func start(cmd *exec.Cmd) *gexec.Session {
	GinkgoHelper()
	session, err := gexec.Start(cmd, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Kill().Wait(patience) })
	return session
}

// kvmbench runs the program to its end. Check it with gexec.Exit and gbytes.Say.
func kvmbench(args ...string) *gexec.Session {
	GinkgoHelper()
	return start(exec.Command(program(runtime.GOARCH), args...)).Wait(patience)
}

// measure does a "kvmbench run" that must succeed, and returns its result and
// the result's file.
func measure(args ...string) (*result.Result, string) {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "result.json")
	Expect(kvmbench(append([]string{"run", "-o", path}, args...)...)).To(gexec.Exit(0))
	r, err := result.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	return r, path
}

// writeFile writes a file in a folder of its own that lasts for the spec.
func writeFile(name, content string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), name)
	Expect(os.WriteFile(path, []byte(content), 0o755)).To(Succeed())
	return path
}

// inLab runs a script under "sh -e" in a lab, where it must succeed, and returns
// its standard output. The config may set Wall, Kernel, Tools and Files.
func inLab(arch, script string, config lab.Config) string {
	GinkgoHelper()
	var err error
	config.Arch, err = machine.Find(arch)
	Expect(err).NotTo(HaveOccurred())
	out := gbytes.NewBuffer()
	config.Scratch, config.Program = GinkgoT().TempDir(), cmp.Or(config.Program, program(arch))
	config.Command, config.Stdout, config.Stderr = []string{"sh", "-ec", script}, io.MultiWriter(out, GinkgoWriter), GinkgoWriter
	config.Note = func(text string) { GinkgoWriter.Println(text) }
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	Expect(lab.Run(ctx, config)).To(Succeed())
	return string(out.Contents())
}

// guestCommand returns the shell command that boots a bare-metal workload, and
// the files to carry into a lab for it. The guest does 624 operations, prints
// "kvmbench: ready" and polls its console. Given a byte N, it does N hundred
// more, prints "kvmbench: done" and halts for good.
func guestCommand(arch, workload string) (command string, files []string) {
	GinkgoHelper()
	found, err := machine.Find(arch)
	Expect(err).NotTo(HaveOccurred())
	all := catalog.All()
	planner := boot.Planner{Arch: found, QEMU: found.QEMU, Lab: true, Dir: GinkgoT().TempDir()}
	spec, err := planner.Plan(context.Background(), all[slices.IndexFunc(all, func(w *catalog.Workload) bool { return w.Name == workload })])
	Expect(err).NotTo(HaveOccurred())
	return shellquote.Join(spec.Argv...), spec.Files
}
