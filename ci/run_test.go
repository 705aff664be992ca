//go:build kvm

package ci

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
	"github.com/kvmbench/kvmbench/result"
	"github.com/kvmbench/kvmbench/workloads"
)

// regressions compares two results, which must exit 1, and returns the rows
// that failed as "WORKLOAD EVENT REASON METRIC".
func regressions(args ...string) (rows []string) {
	GinkgoHelper()
	session := kt.Kvmbench(append([]string{"compare", "--format=csv"}, args...)...)
	Expect(session).To(gexec.Exit(1))
	for _, row := range kt.Records(session.Out.Contents()) {
		if row["verdict"] == "regression" {
			rows = append(rows, strings.Join([]string{row["workload"], row["event"], row["reason"], row["metric"]}, " "))
		}
	}
	return rows
}

// checkShipped judges a lab's result against the shipped baseline. Debian's updates
// move the figures a little, so on other builds only a large rise fails.
func checkShipped(path string, names ...string) *gexec.Session {
	GinkgoHelper()
	GinkgoT().Setenv("KVMBENCH_BASELINES", "") // A user's own store need not cover the labs.
	args := []string{"baseline", "check", "--workload=" + strings.Join(names, ","), path}
	check := kt.Kvmbench(args...)
	if !strings.Contains(strings.Join(strings.Fields(string(check.Out.Contents())), " "), "was measured with another") {
		return check
	}
	return kt.Kvmbench(append(args, "--policy", widePolicy())...)
}

func widePolicy() string {
	return kt.WriteFile("wide.yaml", "rules:\n  - {workload: '*', threshold: 25%}\n")
}

// updated writes a result as if Debian had released another kernel, which costs factor times as much.
func updated(path string, factor float64) string {
	GinkgoHelper()
	r, err := result.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	r.Origin.KernelBuild += " updated"
	for _, w := range r.Workloads {
		for i := range w.Boots {
			w.Boots[i].RoundTrip *= factor
		}
	}
	path = filepath.Join(GinkgoT().TempDir(), "updated.json")
	Expect(r.WriteFile(path)).To(Succeed())
	return path
}

func count(boot result.Boot, key result.Key) (n uint64) {
	for _, row := range boot.Rows {
		if row.Key == key {
			n += row.Time.Count
		}
	}
	return n
}

var _ = Describe("the main job", func() {
	It("runs the quick suite wherever it can, traces what each guest did, and passes the baseline", func() {
		r, path := kt.Run()
		for _, w := range r.Workloads {
			if w.Unsupported != "" {
				continue
			}
			Expect(len(w.Boots)).To(BeNumerically(">=", map[bool]int{true: 1, false: 3}[r.Origin.Clock == result.ClockInstructions]), w.Name)
			if w.Since > 0 { // The specs of the small VMM look into these.
				continue
			}
			Expect(w.Causes).To(HaveLen(1), w.Name)
			for _, boot := range w.Boots {
				Expect(count(boot, w.Causes[0])).To(And(Equal(boot.Ops), BeNumerically(">=", 1000)), w.Name)
				Expect(boot.Losses).To(BeZero(), w.Name)
				Expect([]float64{boot.RoundTrip, float64(boot.HostCPU), float64(boot.Start)}).To(HaveEach(BeNumerically(">", 0)), w.Name)
			}
		}
		for _, row := range r.Workload("mmio-user").Rows() {
			if row.Key == r.Workload("mmio-user").Causes[0] {
				Expect(row.VMMExits).To(Equal(row.Time.Count))
			}
		}
		Expect(os.Stat(path)).To(HaveField("Size()", BeNumerically("<", map[bool]int{true: 400_000, false: 2 << 20}[r.Origin.Lab != ""])))
		Expect(kt.Kvmbench("baseline", "check", "--advise", path)).To(gexec.Exit(0))
	})

	It("runs natively exactly when doctor says that it can, and otherwise writes nothing", func() {
		doctor := kt.Kvmbench("doctor")
		Expect(doctor).To(gexec.Exit(0))
		dir := GinkgoT().TempDir()
		run := kt.Kvmbench("run", "hypercall", "--native", "--boots=1", "-o", filepath.Join(dir, "r.json"))
		if strings.Contains(string(doctor.Out.Contents()), "Native KVM: yes") {
			Expect(run).To(gexec.Exit(0))
			return
		}
		Expect(run).To(gexec.Exit(2))
		Expect(run.Err).To(gbytes.Say(`(?s)cannot run natively: \w+.*use --lab`))
		Expect(os.ReadDir(dir)).To(BeEmpty())
	})
})

// Each lab runs its quick suite and some more workloads. The long specs run the rest.
var _ = DescribeTableSubtree("the lab", Ordered, ContinueOnFailure, func(arch, function, slowed, row string, untouched []string, more ...string) {
	var base *result.Result
	var basePath string
	var quick []string

	BeforeAll(func() {
		for _, w := range workloads.All() {
			if slices.Contains(w.Arches, arch) && slices.Contains(w.Suites, "quick") {
				quick = append(quick, w.Name)
			}
		}
		base, basePath = kt.Run(slices.Concat(quick, more, []string{"--lab=" + arch, "--boots=1"})...)
	})

	It("has profiles that add up to the round trips", func() { kt.ExpectProfilesToAddUp(base, 0.005) })

	It("traces as many hypercalls as the guest made", func() {
		w := base.Workload("hypercall")
		Expect(w.Causes).To(ConsistOf(HaveField("Event", result.HCall)))
		Expect(count(w.Boots[0], w.Causes[0])).To(And(Equal(w.Boots[0].Ops), BeNumerically(">=", 1000)))
		Expect(base.Origin).To(And(HaveField("Arch", arch), HaveField("Clock", result.ClockInstructions)))
	})

	It("gives the small VMM's workloads their own figures", func() {
		figure := func(workload, name string) float64 {
			figures := base.Workload(workload).Boots[0].Figures
			i := slices.IndexFunc(figures, func(f result.Figure) bool { return f.Name == name })
			Expect(i).To(BeNumerically(">=", 0), name)
			return figures[i].Value
		}
		Expect(figure("vm-life", "create-vm")).To(And(BeNumerically(">", 10e3), BeNumerically("<", 30e6)), "with cgroups, Linux 6.1 waits some ticks")
		Expect(figure("dirty-bitmap", "collect")).To(BeNumerically("<", base.Workload("dirty-bitmap").Boots[0].RoundTrip))
		if arch != "ppc64le" {
			Expect(figure("halt-polled", "polls-won")).To(BeNumerically(">", 1.5))
			Expect(figure("halt-slept", "polls-won")).To(BeZero())
		}
		if arch == "amd64" {
			Expect(figure("huge-anon", "huge-pages")).To(BeEquivalentTo(4))
			Expect(base.Workload("xsave").Boots[0].Profile.Costly).To(HaveKeyWithValue("xsetbv", BeZero()), "the guest's XCR0 is the host's")
			Expect(figure("kvmclock", "master-clock")).To(BeEquivalentTo(1))
			kicks := func(workload string) float64 { return base.Workload(workload).Boots[0].Profile.Costly["vcpu-kick"] }
			Expect(kicks("ipi-running")).To(BeEquivalentTo(3), "it has a lab of its own, with four CPUs")
			Expect(kicks("memslot+100vcpus")).To(BeNumerically(">", kicks("memslot")+100))
			Expect(base.Origin.CPUs).To(Equal(1))
			Expect(base.Workload("pmu").Unsupported).To(ContainSubstring("no performance counters"))
		}
	})

	It("passes the shipped baseline", func() {
		Expect(checkShipped(basePath, quick...)).To(gexec.Exit(0))
		Expect(checkShipped(updated(basePath, 1.05), quick...)).To(gexec.Exit(0))
		Expect(checkShipped(updated(basePath, 2), quick...)).To(gexec.Exit(1))
	})

	if arch == "amd64" {
		It("passes a baseline from before the suite grew, which judges the workloads that it has", func() {
			check := kt.Kvmbench("compare", "--workload="+strings.Join(quick, ","), "--policy", widePolicy(),
				filepath.Join(kt.Root, "baselines/testdata/released-amd64.json"), basePath)
			Expect(check).To(gexec.Exit(0))
			Expect(check.Out).To(gbytes.Say(`(?s)7 workloads passed.*vm-life +not yet judged`))
		})
	}

	It("flags a planted slowdown on its own row, and repeats the other round trips within 0.2%", func() {
		names := append([]string{slowed}, untouched...)
		slow, slowPath := kt.Run(append(names, "--lab="+arch, "--boots=1", "--setup", kt.WriteFile("plant.sh", kt.Kprobe(function)))...)
		Expect(slow.Origin.KernelLog).To(Equal(&result.KernelLog{}))
		Expect(regressions("--workload="+strings.Join(names, ","), basePath, slowPath)).To(And(
			HaveEach(HavePrefix(slowed+" ")), ContainElement(HavePrefix(slowed+" "+row))))
		for _, name := range untouched {
			before := base.Workload(name).Boots[0].RoundTrip
			Expect(slow.Workload(name).Boots[0].RoundTrip).To(BeNumerically("~", before, before*0.002), name)
		}
	})
},
	Entry("of amd64", "amd64", "kvm_emulate_cpuid", "cpuid", "vmexit cpuid", []string{"hypercall", "pio-user", "pio-kernel", "msr-read", "mmio-user", "mmio-kernel"},
		"halt-polled", "pmu", "ipi-running", "memslot+100vcpus"),
	Entry("of arm64", "arm64", "kvm_hvc_call_handler", "hypercall", "hcall PSCI_VERSION", []string{"msr-read"}, "halt-polled"),
	Entry("of POWER", "ppc64le", "kvmppc_pseries_do_hcall", "hypercall", "hcall H_SET_DABR", []string{"mmio-user"}),
)

var _ = It("runs Linux guests that idle, wake each other and read a disk", func() {
	r, _ := kt.Run("linux-idle", "linux-wakeup", "linux-block", "linux-block-stream", "--lab=amd64", "--boots=1")
	for _, w := range r.Workloads {
		boot := w.Boots[0]
		Expect(w.Rows()[0].Time.Count).To(BeNumerically(">=", boot.Ops), w.Name)
		Expect(boot.RoundTrip).To(BeNumerically(">", 0), w.Name)
	}
	Expect(r.Workload("linux-wakeup").Boots[0].Rows).To(ContainElements(HaveField("VCPU", 0), HaveField("VCPU", 1)))
})

var _ = It("boots another Debian kernel as the host, on a machine with no QEMU, and keeps its warnings", func() {
	dir := GinkgoT().TempDir()
	programs, _ := filepath.Glob("/usr/bin/*")
	for _, path := range programs {
		if name := filepath.Base(path); !strings.HasPrefix(name, "qemu-system-") {
			Expect(os.Symlink(path, filepath.Join(dir, name))).To(Succeed())
		}
	}
	GinkgoT().Setenv("PATH", dir)
	warn := kt.WriteFile("warn.sh", "echo 'WARNING: CPU: 0 PID: 9 at kvm.c:1 planted+0x1/0x2' > /dev/kmsg; echo 512 > /proc/sys/kernel/tainted")
	r, _ := kt.Run("hypercall", "--lab=amd64", "--boots=1", "--kernel=linux-image-6.12-cloud-amd64", "--setup", warn)
	Expect(r.Origin.KernelLog.Faults).To(ConsistOf("WARNING: kvm.c in planted", "tainted by a WARNING"))
	Expect(r.Origin.Kernel).To(HavePrefix("6.12."))
})
