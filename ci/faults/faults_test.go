//go:build kvm

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
	"github.com/kvmbench/kvmbench/result"
)

var _ = Describe("a fault on a KVM host", Ordered, ContinueOnFailure, func() {
	var cases map[string]string
	BeforeAll(func() {
		script, err := os.ReadFile("testdata/faults.sh")
		Expect(err).NotTo(HaveOccurred())
		cases = kt.Sections(kt.InLab("amd64", string(script), lab.Config{}))
	})

	DescribeTable("ends in a clear message, and leaves nothing behind", func(name string, status int, patterns ...string) {
		Expect(cases[name]).To(And(MatchRegexp("(?m)^status %d$", status), Not(ContainSubstring("left:"))))
		for _, pattern := range patterns {
			Expect(cases[name]).To(MatchRegexp(pattern))
		}
	}, EntryDescription("%[1]s"),
		Entry(nil, "QEMU KILL", 2, `the VMM died \(signal: killed\)`, "qemu-system-x86_64 -accel kvm"),
		Entry(nil, "QEMU STOP", 2, "stopped by a signal"),
		Entry(nil, "guest spin", 2, "the guest hung", "raise --timeout", "to start it by hand"),
		Entry(nil, "guest reset", 2, "triple fault"),
		Entry(nil, "INT while probing", 2, "interrupted"),
		Entry(nil, "INT while tracing", 2, "interrupted"),
		Entry(nil, "INT while saved", 2, "interrupted", `(?m)^kept out.json$`),
		Entry(nil, "TERM while probing", 2, "interrupted"),
		Entry(nil, "TERM while tracing", 2, "interrupted"),
		Entry(nil, "TERM while saved", 2, "interrupted", `(?m)^kept out.json$`),
		Entry(nil, "KILL while probing", 137),
		// This run also clears away the instance of "KILL while tracing".
		Entry(nil, "KILL while saved", 137, "kept out.json.partial"),
		Entry(nil, "two at once", 0, "first 0", "waiting for it", `(?m)^kept out.json$`),
		Entry(nil, "full disk", 2, "no space left", "holds old among filler out.json\n?$"),
		Entry(nil, "read-only cache", 2, "read-only file system", "KVMBENCH_CACHE"),
		Entry(nil, "no privilege for kvm", 2, "join the kvm group", "use --lab"),
		Entry(nil, "no privilege for tracing", 2, "root|CAP_", "use --lab"),
	)

	It("leaves no QEMU even after SIGKILL while tracing", func() {
		Expect(cases["KILL while tracing"]).To(And(ContainSubstring("status 137"), Not(ContainSubstring("left: QEMU"))))
	})
})

var _ = Describe("a fault of the lab", func() {
	var output string
	BeforeEach(func() { output = filepath.Join(GinkgoT().TempDir(), "r.json") })
	launch := func(args ...string) *gexec.Session {
		return kt.Start(kt.Command(append([]string{"run", "hypercall", "--lab=arm64", "-o", output}, args...)...))
	}

	DescribeTable("is named, and nothing is written", func(flag, value, message string) {
		if flag == "--setup" {
			value = kt.WriteFile("setup.sh", value)
		}
		run := launch(flag, value)
		Eventually(run, kt.Patience).Should(gexec.Exit(2))
		Expect(run.Err).To(gbytes.Say(message))
		Expect(os.ReadDir(filepath.Dir(output))).To(BeEmpty())
	},
		Entry("a panic", "--setup", "echo c > /proc/sysrq-trigger", `(?s)kernel panicked \(sysrq.*last lines.*qemu-system-aarch64`),
		Entry("no KVM", "--append", "kvm-arm.mode=none", "the kernel has no KVM"),
		Entry("a failed set-up script", "--setup", "echo 'p:x no_such_function' > /sys/kernel/tracing/kprobe_events\r\ntrue\r\n", "--setup script failed"),
		Entry("a misspelt parameter", "--module-param", "kvm.halt_pol_ns=0", "no such parameter.*halt_poll_ns"),
	)

	DescribeTable("keeps the finished boots, and leaves no emulator", func(emulator bool, signal syscall.Signal, status int, message, suffix string) {
		if signal == syscall.SIGINT {
			Expect(os.WriteFile(output, []byte("an earlier result"), 0o644)).To(Succeed())
			defer func() { Expect(os.ReadFile(output)).To(BeEquivalentTo("an earlier result")) }()
		}
		run := launch("--boots=1000")
		// Each lab begins a boot at once. The next follows one that has finished.
		Eventually(run.Err, kt.Patience).Should(gbytes.Say(fmt.Sprintf("boot %d of", min(runtime.GOMAXPROCS(0), 8)+1)))
		family := vmm.Family(run.Command.Process.Pid)
		Expect(len(family)).To(BeNumerically(">=", 2), "kvmbench, and an emulator for each core")
		target := family[0]
		if emulator {
			target = family[1]
		}
		Expect(syscall.Kill(target, signal)).To(Succeed())
		Eventually(run, kt.Patience).Should(gexec.Exit(status))
		Expect(run.Err).To(gbytes.Say(message))
		for _, pid := range family[1:] {
			Eventually(func() []byte {
				cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
				return cmdline
			}, "1m").Should(BeEmpty())
		}
		Expect(result.ReadFile(output + suffix)).To(HaveField("Workloads", ConsistOf(And(
			HaveField("Boots", Not(BeEmpty())), HaveField("Error", ContainSubstring("of 1000 boots"))))))
	},
		Entry("the emulator killed", true, syscall.SIGKILL, 2, "emulator ended early", ""),
		Entry("the emulator stopped", true, syscall.SIGSTOP, 2, "stopped by a signal", ""),
		Entry("SIGINT, with a result in the way", false, syscall.SIGINT, 2, "interrupted", ".partial"),
		Entry("SIGKILL", false, syscall.SIGKILL, 137, "", ".partial"),
	)
})
