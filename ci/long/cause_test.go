//go:build kvm && long

package long_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
)

var _ = Describe("finding the cause", func() {
	It("goes from ab to the commit, under git bisect run", func() {
		repo, kept := GinkgoT().TempDir(), GinkgoT().TempDir()
		in := func(program string, args ...string) *gexec.Session {
			cmd := exec.Command(program, args...)
			cmd.Dir, cmd.Env = repo, append(os.Environ(), "LC_ALL=C", "GIT_CONFIG_GLOBAL="+os.DevNull)
			return kt.Finish(cmd)
		}
		git := func(args ...string) *gexec.Session {
			GinkgoHelper()
			session := in("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@localhost"}, args...)...)
			Expect(session).To(gexec.Exit(0))
			return session
		}
		git("init", "-q")
		scripts := []string{"true\n", "if broken\n", "true # mended\n", kt.Kprobe("kvm_emulate_cpuid"), kt.Kprobe("kvm_emulate_cpuid") + "true\n"}
		for i, script := range scripts {
			Expect(os.WriteFile(filepath.Join(repo, "setup.sh"), []byte(script), 0o644)).To(Succeed())
			git("add", "setup.sh")
			git("commit", "-qm", fmt.Sprint("change ", i))
		}

		own := kt.Program(runtime.GOARCH)
		ab := in(own, "ab", "cpuid", "--lab=amd64", "--boots=1", "--new=--setup setup.sh", "--keep", kept)
		Expect(ab).To(gexec.Exit(1))
		Expect(ab.Out).To(gbytes.Say(`(?s)1\. kvm_emulate_cpuid in .*kvmbench explain \S+/base.json \S+/new.json --workload cpuid`))

		step := []string{own, "bisect", "--good", filepath.Join(kept, "base.json"), "--bad", filepath.Join(kept, "new.json"), "--build", "sh -n setup.sh", "--setup"}
		git("tag", "last")
		git("bisect", "start", "last", "last~4")
		By("stopping at a mistake, with no commit marked")
		Expect(in("git", append([]string{"bisect", "run"}, append(step, "mistyped.sh")...)...)).NotTo(gexec.Exit(0))
		Expect(strings.Count(string(git("bisect", "log").Out.Contents()), "\ngit bisect ")).To(Equal(1))
		By("skipping a commit that does not build")
		git("checkout", "-q", "last~3")
		out := git(append([]string{"bisect", "run"}, append(step, "setup.sh")...)...).Out
		Expect(string(out.Contents())).To(And(ContainSubstring("skip: the build"), ContainSubstring("good: cpuid round trip"), ContainSubstring("bad: cpuid round trip")))
		Expect(out).To(gbytes.Say(`(?s)is the first bad commit.*change 3`))
	})

	It("probes once for an ab on a host's own KVM, and keeps another run waiting throughout", func() {
		out := kt.InLab("amd64", `for name in A B other; do
	printf '#!/bin/sh\ncase "$*" in *hypercall.bin*) echo %s;; *.bin*) echo probe;; esac >>/tmp/boots\nexec qemu-system-x86_64 "$@"\n' $name >$name
	chmod +x $name
done
kvmbench ab hypercall --native --boots 2 --base='--qemu ./A' --new='--qemu ./B' >&2 &
until [ -s boots ]; do sleep 0.1; done
kvmbench run hypercall --native --boots 1 --qemu ./other >&2
wait
cat boots`, lab.Config{})
		Expect(strings.Fields(out)).To(Equal([]string{"probe", "A", "B", "B", "A", "probe", "other"}))
	})

	It("explains on a host's own KVM, and leaves that host's tracing alone", func() {
		out := kt.InLab("amd64", `cd /sys/kernel/tracing; state() { cat current_tracer tracing_on buffer_size_kb set_ftrace_pid enabled_functions; ls instances; }
before=$(state)
kvmbench explain pio-user --native --boots 1 --new= --format csv
[ "$(state)" = "$before" ]`, lab.Config{Kernel: "linux-image-6.12-cloud-amd64"})
		rows := kt.Records([]byte(out))
		Expect(rows).To(ContainElement(And(HaveKeyWithValue("function", "kvm_fast_pio"), HaveKeyWithValue("base_calls", "1"))))
		Expect(rows).To(ContainElement(And(HaveKeyWithValue("function", "[VMM]"), HaveKeyWithValue("base_ns", MatchRegexp(`^\d{3,4}\b`)))))
	})
})
