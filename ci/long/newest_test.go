//go:build kvm && long

package long_test

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
	"github.com/kvmbench/kvmbench/result"
)

const newest = "forky"

// passesAgainstItself runs so many times, and compares each run with all before it.
func passesAgainstItself(runs int, args ...string) (r *result.Result) {
	GinkgoHelper()
	var paths []string
	for range runs {
		var path string
		r, path = kt.Run(args...)
		if slices.Contains(args, "--lab=intel") { // Bochs profiles no batch of over a million instructions.
			r.Workloads = slices.DeleteFunc(r.Workloads, func(w result.Workload) bool { return w.Name == "dirty-toggle" })
		}
		kt.ExpectProfilesToAddUp(r, 0.02)
		for _, earlier := range paths {
			Expect(kt.Kvmbench("compare", earlier, path)).To(gexec.Exit(0))
		}
		paths = append(paths, path)
	}
	return r
}

var _ = Describe("Debian's newest release", Label("newest"), func() {
	DescribeTable("runs the quick suite with profiles, and passes against itself", func(name string) {
		passesAgainstItself(2, "--lab="+name, "--lab-release="+newest)
	}, EntryDescription("in the %s lab"), Entry(nil, "amd64"), Entry(nil, "arm64"), Entry(nil, "ppc64le"), Entry(nil, "intel"))

	It("lends its Bochs to an older kernel that asks for APICv, which then posts interrupts", func() {
		r, _ := kt.Run("ipi-self", "ipi-cross", "--lab=intel", "--module-param=kvm_intel.enable_apicv=1")
		Expect(r.Origin.KVMParams).To(HaveKeyWithValue("kvm_intel.enable_apicv", "Y"))
		Expect(r.Workload("ipi-cross").Rows()).NotTo(ContainElement(HaveField("Reason", "0x80b:W")), "an EOI needs no exit")
	})

	It("has a perf and a trace-cmd whose files and texts are read", func() {
		command, files := kt.GuestCommand("amd64", "msr-read")
		parts := kt.Sections(kt.InLab("amd64", kt.RecordHelpers+fmt.Sprintf(`
guest vm %s
wait='echo up; until [ -e over ]; do sleep 0.1; done'
perf record -o perf.data -e kvm:kvm_exit -e kvm:kvm_entry -e kvm:kvm_msr -a sh -c "$wait" >perf.out & perf=$!; await perf.out up
trace-cmd record -B ours -e kvm:kvm_exit -e kvm:kvm_entry -e kvm:kvm_msr sh -c "$wait" >cmd.out & cmd=$!; await cmd.out up
work vm '\005'; touch over; wait $perf; wait $cmd
perf script -i perf.data >perf.txt; trace-cmd report >trace.txt
for file in perf.data perf.txt trace.dat trace.txt; do echo == $file; kvmbench report $file --format csv; done
`, command), lab.Config{Release: newest, Wall: true, Files: files, Tools: map[string][]string{"linux-perf": {"perf"}, "trace-cmd": {"trace-cmd"}}}))
		for _, file := range []string{"perf.data", "perf.txt", "trace.dat", "trace.txt"} {
			Expect(parts[file]).To(And(ContainSubstring(",vmexit,msr,500,"), ContainSubstring(",msr,0x1b:R,500,")), file)
		}
	})
})

var _ = Describe("a host with several CPUs", Label("cpus"), func() {
	DescribeTable("runs the quick suite with profiles, and passes against itself", func(name string, runs int) {
		Expect(passesAgainstItself(runs, "--lab="+name, "--lab-cpus=2").Origin.CPUs).To(Equal(2))
	}, EntryDescription("in the %s lab, %d times"), Entry(nil, "amd64", 5), Entry(nil, "arm64", 2), Entry(nil, "ppc64le", 2))

	DescribeTable("serves native runs, and captures of a vCPU that moves", func(wall bool, workload string, pinned ...string) {
		command, files := kt.GuestCommand("amd64", "msr-read")
		parts := kt.Sections(kt.InLab("amd64", kt.RecordHelpers+fmt.Sprintf(`
kvmbench run --native --boots 1 --timeout 10m %s -o r.json >&2 & run=$!
until [ ! -e /proc/$run ]; do grep -hs Cpus_allowed_list $(pidof qemu-system-x86_64 | sed 's,[0-9]\+,/proc/&/task/*/status,g') /dev/null >>pinned || true; sleep 0.1; done
echo == pinned; sort -u pinned
wait $run; echo == run; cat r.json
echo == ab; kvmbench ab --native --boots 2 --max-boots 1 xsave --new=--qemu-arg=-no-user-config --format csv || [ $? != 2 ]
guest vm %s
for method in tracefs perf_event bpf; do record $method -p $vm --method $method; done
kvmbench live -p $vm -d 1 >live.txt & live=$!; await live.txt :
(while :; do for mask in 1 2 4 8; do for task in /proc/$vm/task/*; do taskset -p $mask ${task##*/} >/dev/null; done; sleep 0.001; done; done) & mover=$!
work vm '\024'; kill $mover; sleep 2
kill -INT $tracefs $perf_event $bpf $live; wait $tracefs; wait $perf_event; wait $bpf; wait $live
for method in tracefs perf_event bpf; do echo == $method; cat $method.json; done
echo == live; cat live.txt
`, workload, command), lab.Config{CPUs: 4, Wall: wall, Files: files}))
		read := func(part string) *result.Result {
			r, err := result.Read(strings.NewReader(parts[part]))
			Expect(err).NotTo(HaveOccurred(), part)
			return r
		}
		Expect(strings.Fields(parts["pinned"])).To(ContainElements(pinned))
		for _, w := range read("run").Workloads {
			Expect(w.Boots).To(ConsistOf(And(HaveField("Losses", BeZero()), HaveField("Warnings", BeEmpty()), HaveField("Disturbed", false))), w.Name)
		}
		Expect(parts["ab"]).To(ContainSubstring("xsave,"))
		for _, method := range []string{"tracefs", "perf_event", "bpf"} {
			w := read(method).Workloads[0]
			Expect(w.Rows()).To(ContainElement(And(HaveField("Reason", "0x1b:R"), HaveField("Time.Count", uint64(2000)))), method)
			Expect(w.Boots[0].Losses).To(And(HaveField("OutOfOrder", BeZero()), HaveField("Lost", BeZero())), method)
		}
		Expect(parts["live"]).To(ContainSubstring("msr"))
	},
		Entry("on the instruction clock", false, "ipi-cross", "2", "3"),
		// There the emulator loses a wake-up of ipi-cross in some thousands.
		Entry("on the wall clock", true, "cpuid", "3"))
})
