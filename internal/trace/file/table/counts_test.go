package table_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/trace/file/table"
	"github.com/kvmbench/kvmbench/result"
)

// counts spells each row as "REASON COUNT", with its rate if there is one.
func counts(text string) (rows []string) {
	GinkgoHelper()
	in, err := parse(strings.Split(text, "\n")...)
	Expect(err).NotTo(HaveOccurred())
	for _, r := range result.Merge(in.Rows) {
		row := fmt.Sprint(r.Event, " ", r.Reason, " ", r.Time.Count)
		if r.Rate != nil {
			row += fmt.Sprintf(" %.0f/s", *r.Rate)
		} else if in.Window > 0 {
			row += fmt.Sprintf(" %.0f/s", float64(r.Time.Count)*1e9/float64(in.Window))
		}
		rows = append(rows, strings.TrimPrefix(row, "counter "))
	}
	return rows
}

var _ = DescribeTable("counters", func(text string, want ...string) { Expect(counts(text)).To(ConsistOf(want)) },
	Entry("of kvm_stat's screen", "Event Total %Total CurAvg/s\naen_forward 8 1.0 2\nexits 900 80.3 44\nblocking -1 -0.0 0\nTotal 907 46",
		"aen_forward 8 2/s", "vmexit unknown 900 44/s"),
	Entry("of kvm_stat -1, whose numbers touch", "halt_wakeup 70 7\nhalt_wait_ns 987654321001234567890", "halt_wakeup 70 7/s", "halt_wait_ns 98765432100 1234567890/s"),
	Entry("of s390", "exit_instruction 50 9.0 5\ninstruction_diag_44 20 40.0 2", "exit_instruction 50 5/s", "instruction_diag_44 20 2/s"),
	Entry("of a log with a repeated heading and a gap", "exits pages_2m tlb_flush\n2024-05-06 23:59:58 10 1 0\nexits pages_2m tlb_flush\n2024-05-07 00:00:00 30 1 0\n2024-05-07 00:00:06 60 -1 0",
		"vmexit unknown 100 10/s"),
	Entry("of a log of one line", "$ kvm_stat -c -s 4 -l\ntimestamp,kvm_exit(HLT),kvm_pio\n2024-05-06 10:00:00,8,12", "vmexit HLT 8 2/s", "kvm_pio 12 3/s"),
	Entry("of debugfs, once each", "kvm/pf_taken:30\nkvm/71-9/pf_taken:10\nkvm/71-9/vcpu0/pid:72\nkvm/71-9/halt_wait_hist:3\nkvm/80-9/pf_taken:20", "pf_taken 30"),
	Entry("of debugfs, through head", "==> exits <==\n40\n\n==> invlpg <==\n3", "vmexit unknown 40", "invlpg 3"),
	Entry("of virsh", "Domain: 'a'\nvcpu.0.time=9\nvcpu.0.io_exits.sum=20\nvm.max_mmu_rmap_size.max=4\nDomain: 'b'\nvcpu.0.io_exits.sum=1\nvcpu.0.blocking.cur=yes\nvm.max_mmu_rmap_size.max=3",
		"io_exits 21", "max_mmu_rmap_size 4", "blocking 1"),
	Entry("of perf stat -I", "4.000000001 30 kvmmmu:fast_page_fault\n4.000000001 0 kvm:kvm_pio\n6.000000001 10 kvmmmu:fast_page_fault", "fast_page_fault 40 10/s", "kvm_pio 0 0/s"),
	Entry("beside a table that took another time", "perf kvm stat record sleep 2\n"+heading+"\n"+cpuid+"\n50 kvm:kvm_pio\n5.0 seconds time elapsed", "vmexit CPUID 40 20/s", "kvm_pio 50 10/s"),
	Entry("of the first side only", "Before:\nhalt_wakeup 5\nAfter:\npf_fixed 9\nhalt_wakeup 6", "halt_wakeup 5"),
	Entry("but not modules or their parameters", "kvm_intel 380928 0\n/sys/module/kvm/parameters/halt_poll_ns:200000\nhalt_poll_ns=0\nnr_cpus 8"))

var _ = DescribeTable("a table's window", func(commands, want string) {
	Expect(counts(commands + "\n" + heading + "\n" + cpuid)).To(ConsistOf("vmexit CPUID 40" + want))
},
	Entry(nil, "$ perf kvm stat record -a -- sleep 0.5", " 80/s"),
	Entry(nil, "# timeout -s INT 4s perf kvm --host stat record -a", " 10/s"),
	Entry(nil, "perf kvm stat record -o a sleep 2\nperf kvm stat record -o b sleep 1m\nperf kvm -i a stat report", " 20/s"),
	Entry(nil, "perf kvm stat record -a &\nsleep 10", ""),
	Entry(nil, "perf kvm stat record -a & sleep 10", ""),
	Entry(nil, "perf kvm stat record -a sleep 100\n^C[ perf record: Woken up 1 times to write data ]", ""))

var _ = Describe("a histogram", func() {
	const buckets = "\n[1] 1 |@|\n[2, 4) 2 |@@|\n[1K, 2K) 1 |@|"
	DescribeTable("gives its counts, and times only where they are the exit's and have a unit", func(head string, median int) {
		in, err := parse(strings.Split(head+buckets, "\n")...)
		Expect(err).NotTo(HaveOccurred())
		Expect(in.Rows).To(ConsistOf(And(HaveField("Reason", "CPUID"), HaveField("Time.Count", uint64(4)), HaveField("Bucketed", median > 0))))
		if values, _ := in.Rows[0].Time.Buckets(); median > 0 {
			Expect(values[1]).To(BeNumerically("~", median, 10))
		}
	},
		Entry(nil, "@usecs[CPUID]:", 3000),
		Entry(nil, "t:kvm:kvm_exit { @t[tid] = nsecs; }\nt:kvm:kvm_entry /@t[tid]/ {\n@h[@reason[tid]] = hist((nsecs - @t[tid]) / 1000); }\n@h[CPUID]:", 3000),
		Entry(nil, "t:kvm:kvm_exit { @ns[args->exit_reason] = hist(nsecs - @t[tid]); }\n@ns[CPUID]:", 0),
		Entry(nil, "@exits[CPUID]:", 0))
})

var _ = DescribeTable("a benchmark's figures", func(text string, want ...string) {
	var runs []string
	for _, run := range table.Figures(text) {
		Expect(result.CheckFigures(run)).To(Succeed())
		var figures []string
		for _, f := range run {
			figures = append(figures, fmt.Sprintf("%s=%.0f %s", f.Name, f.Value, f.Unit))
			Expect(f.Higher).To(Equal(f.Unit == "pages/s"))
		}
		runs = append(runs, strings.Join(figures, "; "))
	}
	Expect(runs).To(HaveExactElements(want))
},
	Entry("of vmexit, run twice", "cr4 = 20\ncpuid 900\nipi 40\n  eoi ipi 7\nmov_dr (skipped)\nnew_test 5\nRun 2:\ncpuid 910",
		"cpuid=900 cycles; ipi=40 cycles; ipi/eoi=7 cycles; new_test=5 cycles", "cpuid=910 cycles"),
	Entry("of micro-bench, wrapped", "name total ns avg ns\n---\nhvc 3120400.0 47.0\nipi 99000.0\n330.12\nlpi test skipped\neoi 1200.0", "hyp_call=47 ns; ipi=330 ns"),
	Entry("of iterations", "# Iteration 1 dirty memory time: 0.000000300s\n# Iteration 2 dirty memory time: 0.000000100s\nGet dirty log over 4 iterations took 0.000000040s. (Avg\n"+
		"Iteration 1 dirty memory time: 0.000000500s", "dirty memory per iteration=200 ns; get dirty log per iteration=10 ns", "dirty memory per iteration=500 ns"),
	Entry("of a phase that comes twice", "Mark memory idle   : 0.000000001s\nWriting to idle memory : 0.000000002s\nMark memory idle   : 0.000000003s",
		"mark memory idle=1 ns; writing to idle memory=2 ns; mark memory idle again=3 ns"),
	Entry("of two guest modes", "Testing guest mode: 4K\nKVM_CREATE_MAPPINGS: total execution time: 0.000000005s\nTesting guest mode: 64K\nKVM_CREATE_MAPPINGS: total execution time: 0.000000006s",
		"kvm_create_mappings (4K)=5 ns; kvm_create_mappings (64K)=6 ns"),
	Entry("of a rate", "Overall demand paging rate:\t8100.250000 pgs/sec", "overall demand paging rate=8100 pages/s"),
	Entry("of subtests", "Testing RW performance with 1 runs, 5 seconds each\nTest took 0.000000007s for slot setup + 5.000000000s all iterations\nDone 9 iterations, avg 0.000000008s each",
		"rw slot setup=7 ns; rw per iteration=8 ns"),
	Entry("of the first side only", "vmcall 10\nWith the patch:\nvmcall 20", "vmcall=10 cycles"),
	Entry("but not of other text", "cpuid 10\nipi 3"))
