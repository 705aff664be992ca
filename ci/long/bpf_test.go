//go:build kvm && long

package long_test

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
	"github.com/kvmbench/kvmbench/result"
)

// recorded reads the one boot of a recording.
func recorded(text string) result.Boot {
	GinkgoHelper()
	r, err := result.Read(strings.NewReader(text))
	Expect(err).NotTo(HaveOccurred())
	return r.Workloads[0].Boots[0]
}

// traced leaves out KVM's own counters, which each recording reads at its own moments.
func traced(boot result.Boot) []result.Row {
	return slices.DeleteFunc(slices.Clone(boot.Rows), func(row result.Row) bool { return row.Event == result.Counter })
}

// countsOf gives each row's exits, and how many of them went to the VMM.
func countsOf(boot result.Boot) map[string][2]uint64 {
	counts := map[string][2]uint64{}
	for _, row := range traced(boot) {
		name := fmt.Sprintf("VM %d vCPU %d %s %s %s idle=%t", row.VM, row.VCPU, row.Event, row.Reason, row.Label, row.Idle)
		counts[name] = [2]uint64{counts[name][0] + row.Time.Count, counts[name][1] + row.VMMExits}
	}
	return counts
}

// expectAlike checks a recording through BPF against one of the same exits through tracefs.
func expectAlike(bpf, tracefs result.Boot, name string) {
	GinkgoHelper()
	Expect(tracefs.Rows).NotTo(BeEmpty(), name)
	Expect(countsOf(bpf)).To(Equal(countsOf(tracefs)), name)
	Expect(bpf.Losses).To(Equal(tracefs.Losses), name)
	Expect(bpf.Warnings).To(Equal(tracefs.Warnings), name)
	Expect(bpf.Sites).To(Equal(tracefs.Sites), name)
	// Each method times some of the other's work, which is under this many instructions for an exit.
	// In a single exit, a host interrupt can also come between the two methods' clocks.
	const slack, interrupt = 3000, 12000
	Expect(bpf.Slowest).To(HaveLen(len(tracefs.Slowest)), name)
	for _, slowest := range [][]result.Exit{bpf.Slowest, tracefs.Slowest} {
		slices.SortStableFunc(slowest, func(a, b result.Exit) int { return strings.Compare(a.Event, b.Event) })
	}
	for i, exit := range bpf.Slowest {
		Expect(exit).To(And(HaveField("Event", tracefs.Slowest[i].Event), HaveField("Duration", BeNumerically("~", tracefs.Slowest[i].Duration, slack+interrupt))), name)
	}
	times := func(boot result.Boot) (exits, all, vmm uint64) {
		for _, row := range traced(boot) {
			exits, all, vmm = exits+row.Time.Count, all+row.Time.Sum, vmm+row.VMMTime
		}
		return exits, all, vmm
	}
	exits, all, vmm := times(bpf)
	_, tracedAll, tracedVMM := times(tracefs)
	Expect(all).To(BeNumerically("~", tracedAll, exits*slack), name)
	Expect(vmm).To(BeNumerically("~", tracedVMM, exits*slack), name)
}

var _ = Describe("--method bpf", Label("bpf"), func() {
	DescribeTable("counts every bare workload as tracefs does", func(name, arch, kernel string, only ...string) {
		var workloads []string
		for _, w := range catalog.All() {
			if _, runs := w.On[arch]; runs && w.Kind == catalog.Bare && (len(only) == 0 || slices.Contains(only, w.Name)) {
				workloads = append(workloads, w.Name)
			}
		}
		parts := kt.Sections(kt.InLab(name, kt.RecordHelpers+fmt.Sprintf(`
for workload in %s; do
	record bpf -a --method bpf; record tracefs -a --method tracefs -m 64M
	kvmbench run $workload --native --boots 1 -o run.json >/dev/null 2>run.err || cat run.err >&2
	kill $bpf $tracefs; wait $bpf; wait $tracefs
	for file in bpf tracefs; do echo == $file $workload; cat $file.json; done
done`, strings.Join(workloads, " ")), lab.Config{Kernel: kernel}))
		var exits uint64
		for _, workload := range workloads {
			bpf := recorded(parts["bpf "+workload])
			expectAlike(bpf, recorded(parts["tracefs "+workload]), workload)
			for _, row := range result.Merge(bpf.Rows) {
				if row.Event == result.VMExit {
					exits += row.Time.Count
				}
			}
		}
		Expect(exits).To(BeNumerically(">", 1000*len(workloads)))
		AddReportEntry(name, fmt.Sprintf("%d exits of %v", exits, workloads))
	},
		Entry("in the amd64 lab", "amd64", "amd64", ""),
		Entry("in the arm64 lab", "arm64", "arm64", ""),
		Entry("in the POWER lab", "ppc64le", "ppc64le", ""),
		Entry("on Linux 6.12", "amd64", "amd64", "linux-image-6.12-cloud-amd64", "halt", "msr-write", "mmio-user"),
		Entry("in the Intel lab", "intel", "amd64", "", "timer", "halt"),
	)

	It("follows only the chosen VM, tells apart threads that share a seat, and counts every exit in a full table", func() {
		first, files := kt.GuestCommand("amd64", "cpuid")
		second, more := kt.GuestCommand("amd64", "hypercall")
		parts := kt.Sections(kt.InLab("amd64", kt.RecordHelpers+fmt.Sprintf(`
vcpu() { basename $(dirname $(grep -l 'CPU 0' /proc/$1/task/*/comm)); }
record tiny -a --method bpf -m 4K; record bpf -a --method bpf; record tracefs -a -m 64M
echo 1000 > /proc/sys/kernel/ns_last_pid; guest one %s -name guest=one,debug-threads=on
echo 9192 > /proc/sys/kernel/ns_last_pid; guest two %s -name guest=two,debug-threads=on
echo == apart; echo $(($(vcpu $two) - $(vcpu $one)))
record chosen --vm two --method bpf
kvmbench live --vm one --method bpf --duration 15us -d 0.2 >live.out & live=$!
await live.out :
work one '\003'; work two '\005'; kill $one $two; wait $one $two $chosen $live || true
for name in tiny bpf tracefs; do eval kill \$$name; eval wait \$$name; done
for name in tiny bpf tracefs chosen; do echo == $name; cat $name.json; done
echo == live; cat live.out
echo == report; kvmbench report bpf.json --slowest 3
echo == raw; kvmbench record --method bpf --raw raw.data true 2>&1 || echo status $?
`, first, second), lab.Config{Files: append(files, more...)}))
		Expect(strings.TrimSpace(parts["apart"])).To(Equal("8192"))
		bpf, chosen := recorded(parts["bpf"]), recorded(parts["chosen"])
		expectAlike(bpf, recorded(parts["tracefs"]), "two VMs")
		Expect(bpf.Names).To(ConsistOf("one", "two"))
		Expect(chosen.Names).To(ConsistOf("two"))
		Expect(countsOf(chosen)).To(And(HaveKeyWithValue(ContainSubstring("vmexit hypercall"), [2]uint64{500, 0}), Not(HaveKey(ContainSubstring("cpuid")))))
		Expect(parts["live"]).To(And(ContainSubstring("cpuid"), ContainSubstring("event took"), Not(ContainSubstring("hypercall"))))
		Expect(parts["report"]).To(And(ContainSubstring("cpuid"), ContainSubstring("KVM_HC")))
		Expect(parts["raw"]).To(And(ContainSubstring("--raw needs them"), ContainSubstring("status 2")))

		tiny := recorded(parts["tiny"])
		Expect(tiny.Warnings).To(ContainElement(ContainSubstring("too many addresses")))
		for name, count := range countsOf(bpf) {
			if strings.Contains(name, result.VMExit) {
				Expect(countsOf(tiny)).To(HaveKeyWithValue(name, count))
			}
		}
	})
})
