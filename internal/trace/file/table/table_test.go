package table_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/trace/file/table"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/result"
)

func TestPerfTable(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "perftable")
}

func parse(lines ...string) (*pair.Input, error) {
	in := &pair.Input{Engine: pair.New(pair.Options{})}
	var p table.Parser
	for i, line := range lines {
		if line == "..." {
			p.Cut()
		} else {
			p.Line(i+1, []byte(line))
		}
	}
	return in, p.Finish(in)
}

// read spells each row as "EVENT REASON COUNT TOTAL MIN-MAX LACKS".
func read(lines ...string) (rows, warnings []string) {
	GinkgoHelper()
	in, err := parse(lines...)
	Expect(err).NotTo(HaveOccurred())
	for _, r := range result.Merge(in.Rows) {
		rows = append(rows, fmt.Sprintf("%s %s %d %d %d-%d %s", r.Event, r.Reason, r.Time.Count, r.Time.Sum, r.Time.Min, r.Time.Max, r.Lacks))
	}
	return rows, in.Engine.Finish().Warnings
}

const (
	columns = "    Samples  Samples%     Time%    Min Time    Max Time         Avg time"
	figures = "         40   100.00%   100.00%      0.50us     12.25us      2.10us ( +-   3.00% )"
	heading = "VM-EXIT" + columns
	cpuid   = "CPUID" + figures
	parsed  = " 40 84000 500-12250 quantiles"
)

var _ = Describe("a table", func() {
	DescribeTable("is read by its heading",
		func(want string, lines ...string) {
			rows, _ := read(lines...)
			Expect(rows).To(ConsistOf(want))
		},
		Entry("with no extremes", "vmexit CPUID 40 84000 0-0 extremes", "VM-EXIT Samples Samples% Time% Avg time", "CPUID 40 100.00% 100.00% 2.10us ( +- 3.00% )"),
		Entry("with whole microseconds", "vmexit CPUID 40 84000 0-12000 quantiles", heading, "CPUID\t40\t100.00%\t100.00%\t0us\t12us\t2.10us ( +- 3.00% )"),
		Entry("with decimal commas", "vmexit CPUID"+parsed, heading, strings.ReplaceAll(cpuid, ".", ",")),
		Entry("of ports", "ioport 0x61:PIN"+parsed, "IO Port Access"+columns, "0x61:PIN"+figures),
		Entry("of addresses", "mmio 0x830:W"+parsed, "MMIO Access"+columns, "0x830:W"+figures),
		Entry("of MSRs", "msr 0x830:W"+parsed, "MSR Access"+columns, "0x830:W"+figures),
		Entry("of hcalls", "hcall H_EOI"+parsed, "HCALL-EVENT"+strings.Replace(columns, "Max ", "Max    ", 1), "H_EOI"+figures),
		Entry("with spaces in names", "vmexit DIAG (0x44) time slice end"+parsed, heading, "DIAG (0x44) time slice end"+figures),
		Entry("with the maximum first", "vmexit Mem Store 40 84010 500-12250 quantiles",
			"Event name Samples Sample% Time (ns) Time% Max Time (ns) Min Time (ns) Mean Time (ns)", "Mem Store 40 100.00% 84010 100.00% 12250 500 2100"),
		Entry("without the times on arm64, which are the guest's", "vmexit SYS64 40 0 0-0 time", heading, "SYS64"+figures),
		Entry("of kvmexit, with means", "vmexit HLT 40 1000 0-0 extremes", "PID TID KVM_EXIT_REASON COUNT EXIT_TIME_AVG", "7 8 HLT 30 10", "7 9 HLT 10 70"),
		Entry("with columns removed", "vmexit Mem Read 40 84010 0-0 extremes",
			"Event name Samples Sample% Time (ns) Time% Mean Time (ns)", "Mem Read 40 100.00% 84010 100.00% 2100"),
		Entry("or by the command above it", "msr 0x830:W 40 0 0-0 time", "# perf kvm stat report --event=msr", "Event name Samples Sample%", "0x830:W 40 100.00%"),
		Entry("wrapped in its error", "vmexit CPUID"+parsed, heading, strings.TrimSuffix(cpuid, "   3.00% )"), "3.00% )"),
		Entry("wrapped in its figures", "vmexit CPUID"+parsed,
			"VM-EXIT Samples Samples% Time% Min Time Max", "Time Avg time", "CPUID 40 100.00% 100.00% 0.50us", "12.25us 2.10us ( +- 3.00% )"),
		Entry("with perf's note of an unknown code", "vmexit NOTIFY"+parsed, heading, "unknown kvm exit code:75 on VMX", "UNKNOWN"+figures),
		Entry("once when it is quoted again", "vmexit CPUID"+parsed, heading, cpuid, "Why?", heading, cpuid),
		Entry("with the other screens of a live run", "vmexit CPUID 80 168000 500-12250 quantiles",
			"09:30:01.000100", heading, cpuid, "09:30:02.000100", heading, cpuid),
		Entry("without perf's false minimum for one vCPU", "vmexit CPUID 40 84000 0-0 extremes",
			"Analyze events for all VMs, VCPU 1:", heading, strings.Replace(cpuid, "0.50", "0.00", 1)),
	)

	It("keeps the VM, the vCPU, idleness and the architecture", func() {
		in, err := parse("Analyze events for pid(s) 871, VCPU 3:", heading, "hlt"+figures)
		Expect(err).NotTo(HaveOccurred())
		Expect(in.Rows).To(ConsistOf(And(HaveField("VM", 871), HaveField("VCPU", 3), HaveField("Idle", true))))
		Expect(in.Engine.Arch.Name).To(Equal("amd64"))
	})

	DescribeTable("says what is wrong with it",
		func(want string, lines ...string) {
			_, warnings := read(lines...)
			Expect(warnings).To(ConsistOf(ContainSubstring(want), ContainSubstring("no percentiles")))
		},
		Entry(nil, "hold 40 exits, but its total says 90", heading, cpuid, "[..]", "Total Samples:90, Total events handled time:1.00us."),
		Entry(nil, "times in line 2 are cut", heading, "HLT 4 10.00% 20.00% 0.50us", cpuid),
		Entry(nil, "times in line 3 are cut", heading, cpuid, "HLT 4 10.00% 20.00% 0.50us"),
		Entry(nil, "only the first vmexit table", heading, cpuid, "After:", heading, "HLT"+figures),
		Entry(nil, "times the guest's run", heading, "SYS64"+figures),
		Entry(nil, "losing events 3 times", heading, cpuid, "Lost events: 3"),
		Entry(nil, "line 3 was left out", heading, cpuid, "TRAP-EVENT"+columns, "WFx"+figures),
	)

	It("is refused when it has no rows", func() {
		Expect(parse(heading, "Total Samples:0, Total events handled time:0.00us.")).To(HaveField("Unusable.Holds", ContainSubstring("line 1 has no rows")))
	})
})
