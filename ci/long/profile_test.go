//go:build kvm && long

package long_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"github.com/kvmbench/kvmbench/harness"
	"github.com/kvmbench/kvmbench/internal/arch/machine"
	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
	"github.com/kvmbench/kvmbench/internal/vm/parts/debian"
	"github.com/kvmbench/kvmbench/result"
)

// withoutPlugins returns a PATH on which a lab's emulator cannot load plug-ins.
func withoutPlugins(lab, dir string) (string, error) {
	arch, err := machine.Find(lab)
	if err != nil {
		return "", err
	}
	qemu, err := exec.LookPath(arch.QEMU)
	if err != nil {
		return "", err
	}
	script := fmt.Sprintf("#!/bin/sh\ncase \" $*\" in *' -plugin '*) echo '-plugin: invalid option' >&2; exit 1;; esac\nexec %s \"$@\"\n", qemu)
	return dir + ":" + os.Getenv("PATH"), os.WriteFile(filepath.Join(dir, arch.QEMU), []byte(script), 0o755)
}

func number(field string) float64 {
	GinkgoHelper()
	n, err := strconv.ParseFloat(field, 64)
	Expect(err).NotTo(HaveOccurred())
	return n
}

// rowsOf returns the CSV of a command that must end with the given status.
func rowsOf(status int, args ...string) []map[string]string {
	GinkgoHelper()
	session := kt.Kvmbench(append(args, "--format=csv")...)
	Expect(session).To(gexec.Exit(status))
	return kt.Records(session.Out.Contents())
}

var _ = Describe("the profile", Label("profile"), func() {
	DescribeTable("leaves round trips as they are, and an emulator without plug-ins goes on without it", func(lab string) {
		args := []string{"hypercall", "mmio-user", "ipi-cross", "halt", "dirty-bitmap", "--lab=" + lab, "--boots=1"}
		with, withPath := kt.Run(args...)
		path, err := withoutPlugins(lab, GinkgoT().TempDir())
		Expect(err).NotTo(HaveOccurred())
		GinkgoT().Setenv("PATH", path)
		withoutPath := filepath.Join(GinkgoT().TempDir(), "r.json")
		session := kt.Kvmbench(slices.Concat([]string{"run", "-o", withoutPath}, args)...)
		Expect(session).To(gexec.Exit(0))
		Expect(session.Err).To(gbytes.Say("will have no profile.*-plugin: invalid option"))
		without, err := result.ReadFile(withoutPath)
		Expect(err).NotTo(HaveOccurred())
		for i, w := range without.Workloads {
			plain, counted := w.Boots[0], with.Workloads[i].Boots[0]
			AddReportEntry(w.Name, []float64{plain.RoundTrip, counted.RoundTrip})
			Expect(plain.Profile).To(BeNil())
			Expect(counted.Profile).NotTo(BeNil())
			Expect(counted.RoundTrip).To(BeNumerically("~", plain.RoundTrip, 0.002*plain.RoundTrip), "%s, within what two boots differ", w.Name)
		}
		Expect(kt.Kvmbench("compare", "--workload=hypercall,mmio-user", withoutPath, withPath)).To(gexec.Exit(0))
	}, Entry(nil, "amd64"), Entry(nil, "arm64"), Entry(nil, "ppc64le"))

	It("lets compare account for hypercall's change from Linux 6.1 to 6.12", func() {
		old, oldPath := kt.Run("hypercall", "--lab=amd64", "--boots=1")
		next, nextPath := kt.Run("hypercall", "--lab=amd64", "--boots=1", "--kernel=linux-image-6.12-cloud-amd64")
		listed, change := 0.0, next.Workloads[0].Boots[0].RoundTrip-old.Workloads[0].Boots[0].RoundTrip
		for _, row := range rowsOf(1, "compare", oldPath, nextPath, "--policy", kt.WriteFile("narrow.yaml", "version: 1\nrules:\n- {metric: round_trip, threshold: 0.5%}\n")) {
			if row["event"] == "function" && row["metric"] == "instructions" {
				listed += number(row["new"]) - number(row["base"])
			}
		}
		AddReportEntry("listed, and the change", []float64{listed, change})
		Expect(listed / change).To(BeNumerically("~", 1, 0.01))
		Expect(rowsOf(0, "explain", oldPath, nextPath)).To(ContainElement(And(
			HaveKeyWithValue("function", "paging64_walk_addr_generic"), HaveKeyWithValue("lab_only_change_ns", Not(Equal("0"))))))
	})

	It("places a slowdown in the function of QEMU that has it", func() {
		// QEMU then logs a line each time that KVM_RUN returns to kvm_cpu_exec.
		session := kt.Kvmbench("explain", "pio-user", "--lab=amd64", "--new=--qemu-arg=-D --qemu-arg=/dev/null --qemu-arg=-trace --qemu-arg=kvm_run_exit")
		Expect(session).To(gexec.Exit(0))
		Expect(session.Out).To(gbytes.Say(`through *\n *\+[\d,]+ to \+[\d,]+ +\+[\d,]+ +kvm_cpu_exec `))
	})

	It("traces both sides when only one has a profile", func() {
		session := kt.Kvmbench("explain", "cpuid", "--lab=amd64", "--new=--setup "+kt.WriteFile("no-profile.sh", "rm -f /kvmbench-profile"))
		Expect(session).To(gexec.Exit(0))
		Expect(session.Err).To(gbytes.Say("traced too"))
		Expect(session.Out).To(gbytes.Say("The tracer's cost for a call"))
	})

	It("names the wait that slows a VM's start and its life", func() {
		const slow = "--new=--append rcupdate.rcu_normal=1"
		waits := `(?s)idle time is waited.*(install_new_memslots|kvm_swap_active_memslots|kvm_io_bus_\w+) +kvm.ko +synchronize_srcu_expedited`
		kept := GinkgoT().TempDir()
		ab := kt.Kvmbench("ab", "cpuid", "vm-life", "--lab=amd64", "--keep", kept, slow)
		Expect(ab).To(gexec.Exit(1))
		Expect(string(ab.Out.Contents())).To(MatchRegexp(`(?s)1\. \w+ in kvm.ko.*more waiting.*synchronize_s?rcu`))
		life := kt.Kvmbench("explain", kept+"/base.json", kept+"/new.json", "--workload=vm-life")
		Expect(string(life.Out.Contents())).To(MatchRegexp(waits))
		start := kt.Kvmbench("explain", "cpuid", "--start", "--lab=amd64", slow)
		Expect(start).To(gexec.Exit(0))
		Expect(string(start.Out.Contents())).To(And(MatchRegexp(`the VM start changed by \+.* waiting for (9\d|10\d)%`), MatchRegexp(waits)))
	})

	It("has source lines, and sees through inlining, with Debian's debug symbols", func(ctx context.Context) {
		archive := debian.Archive{Arch: "amd64", Note: func(string) {}}
		symbols, err := archive.Kernel(ctx, "linux-image-"+stockKernel(ctx, "amd64").Release+"-dbg")
		Expect(err).NotTo(HaveOccurred())
		// Only this command sees them as installed.
		args := []string{"--dev-bind", "/", "/", "--tmpfs", "/usr/lib", "--bind", symbols + "/usr/lib/debug", "/usr/lib/debug"}
		others, _ := filepath.Glob("/usr/lib/*")
		for _, path := range slices.DeleteFunc(others, func(path string) bool { return path == "/usr/lib/debug" }) {
			args = append(args, "--ro-bind-try", path, path)
		}
		explain := kt.Command("explain", "cpuid", "--lab=amd64", "--new=--module-param kvm_amd.npt=0")
		session := kt.Finish(exec.Command("bwrap", append(args, explain.Args...)...))
		Expect(session).To(gexec.Exit(0))
		Expect(session.Out).To(gbytes.Say(`(?s)Source lines.*\n\w+/\w+\.[ch]:\d+ +\w+ +[-+]\d+ +\w+ at (svm|kvm|mmu)/\w+\.[ch]:\d+`))
	})
})

// BenchmarkPlugin runs the quick suite with the plug-in and without it. Its CPU time is
// that of kvmbench and the emulators together.
func BenchmarkPlugin(b *testing.B) {
	cpu := func() (seconds float64) {
		for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
			var used syscall.Rusage
			_ = syscall.Getrusage(who, &used) // It fails only for a wrong first argument.
			seconds += float64(used.Utime.Nano()+used.Stime.Nano()) / 1e9
		}
		return seconds
	}
	without, err := withoutPlugins("amd64", b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	for _, side := range [][2]string{{"with", os.Getenv("PATH")}, {"without", without}} {
		b.Run(side[0], func(b *testing.B) {
			b.Setenv("PATH", side[1])
			before := cpu()
			for b.Loop() {
				if _, err := harness.Run(b.Context(), harness.Options{Lab: "amd64"}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric((cpu()-before)/float64(b.N), "CPU-s/op")
		})
	}
}
