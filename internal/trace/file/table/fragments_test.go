package table_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/result"
)

// counted spells the row of a source that has no times.
func counted(reason, count string) string { return "vmexit " + reason + " " + count + " 0 0-0 time" }

const (
	npf    = "npf 750 75.00% 10.00% 1.00us 9.00us 2.00us ( +- 1.00% )"
	hlt    = "hlt 250 25.00% 90.00% 3.00us 99.00us 54.00us ( +- 2.00% )"
	npfRow = "vmexit npf 750 1500000 1000-9000 quantiles"
	hltRow = "vmexit hlt 250 13500000 3000-99000 quantiles"
	screen = "Event name Samples Sample% Time (ns) Time% Max Time (ns) Min Time (ns) Mean Time (ns)"
)

var _ = Describe("a fragment", func() {
	DescribeTable("gives its rows",
		func(text string, want ...string) {
			rows, _ := read(strings.Split(text, "\n")...)
			Expect(rows).To(ConsistOf(want))
		},
		Entry("with no heading", "We saw 3000 50% of the time:\n"+npf+"\n"+hlt, npfRow, hltRow),
		Entry("with no heading, in perf's first layout", "H_IPI 20 100.00% 100.00% 2.50us ( +- 1.80% )", "hcall H_IPI 20 50000 0-0 extremes"),
		Entry("with no heading, from the screen", "Mem store 40 100.00% 84010 100.00% 12250 500 2100", "vmexit Mem Store 40 84010 500-12250 quantiles"),
		Entry("wrapped at every space", heading+"\n"+strings.ReplaceAll(npf+" "+hlt, " ", "\n"), npfRow, hltRow),
		Entry("numbered and remarked on", "1 "+heading+"\n2 "+npf+" <-- 3 times more\n3 "+hlt, npfRow, hltRow),
		Entry("after a label", "Before: "+npf, npfRow),
		Entry("as Markdown", "| VM-EXIT | Samples | Samples% | Time% | Avg time |\n|--|--|\n| **npf** | 1,750 | 100 % | 100 % | 2.00 µs |", "vmexit npf 1750 3500000 0-0 extremes"),
		Entry("cut within a time", screen[:len("Event name Samples Sample% Time (n")]+"\nFPU 96 100.00% 1545", counted("FPU", "96")),
		Entry("cut after the total time", screen+"\nFPU 96 100.00% 154560 100.00% 21", "vmexit FPU 96 154560 0-0 extremes"),
		Entry("cut within the mean", heading+"\nnpf 750 100.00% 10.00% 1.00us 9.00us 2.", counted("npf", "750")),
		Entry("cut within the second title", "VM-EXIT Samples Sampl\nSYS64 512 10", counted("SYS64", "512")),
		Entry("whole under a cut heading", "VM-EXIT Samples Samples% Time% Min Ti\n"+npf+"\n"+hlt, npfRow, hltRow),
		Entry("without a second table that has no heading", heading+"\n"+npf+"\nAfter:\nmsr 10 50.00% 1.00% 1.00us 1.00us 1.00us", npfRow),
		Entry("whole after a quotation of one row", npf+"\nIn full:\n"+heading+"\n"+npf+"\n"+hlt, npfRow, hltRow),

		Entry("of kvm_stat on arm64", "Event Total %Total CurAvg/s\nkvm_exit 900 8.3 44\nkvm_exit(WFx) 600 66.7 20\nkvm_exit(SYS64) 300 33.3\nkvm_userspace_exit(MMIO) 7 100.0 1",
			counted("WFx", "600"), counted("SYS64", "300"), "counter kvm_exit 900 0 0-0 time", "counter kvm_userspace_exit(MMIO) 7 0 0-0 time"),
		Entry("of kvm_stat on AMD", "kvm_exit 70 1\nkvm_exit(HLT) 50 1\nkvm_exit(IOIO) 20 0\nkvm_exit(CLGI) 0 0", counted("hlt", "50"), counted("io", "20"), "counter kvm_exit 70 0 0-0 time"),
		Entry("of kvm_stat's debugfs counters", "exits 1200 44.3 71\nhalt_exits 500 18.4 29", counted("unknown", "1200"), "counter halt_exits 500 0 0-0 time"),
		Entry("of kvmexit", "PID TID KVM_EXIT_REASON COUNT\n^C71 80 EXIT_REASON_HLT 12\n71 81 EXIT_REASON_HLT 30\n71 81 EXIT_REASON_PENDING_INTERRUPT 2",
			counted("HLT", "42"), counted("INTERRUPT_WINDOW", "2")),
		Entry("of kvmexit for one process", "KVM_EXIT_REASON COUNT\nMSR_WRITE 88", counted("MSR_WRITE", "88")),
		Entry("of perf stat on POWER", "1.204.500 kvm_hv:kvm_guest_exit # 1,2 K/sec", counted("unknown", "1204500")),
		Entry("of perf stat -I -x,", "1.000141995,300,,kvm:kvm_exit,1000,100.00\n2.000420051,500,,kvm:kvm_exit,1000,100.00", counted("unknown", "800")),
		Entry("of bpftrace on AMD", "# bpftrace -e 't:kvm:kvm_exit { @n[pid, args.exit_reason] = count(); @ns[args.exit_reason] = sum(1) }'\n@n[7, 120]: 5\n@n[8, 120]: 6\n@n[7, 1024]: 9\n@ns[120]: 999",
			counted("hlt", "11"), counted("npf", "9")),
		Entry("of bpftrace on Intel", "@exit_reason[12]: 4\n@exit_reason[48]: 8", counted("HLT", "4"), counted("EPT_VIOLATION", "8")),
		Entry("of bpftrace, with codes that both vendors have", "@exits[48]: 8", counted("0x30", "8")),
		Entry("of bpftrace, with names", "@[CPUID]: 3", counted("CPUID", "3")),
		Entry("of bpftrace, by probe", "@[tracepoint:kvm:kvm_pio]: 3\n@[tracepoint:kvm:kvm_exit]: 9", counted("unknown", "9")),
	)

	all := func(total uint64, estimated bool) []result.Partial {
		return []result.Partial{{Event: result.VMExit, Total: total, Estimated: estimated}}
	}
	DescribeTable("says how many exits there were in all",
		func(want []result.Partial, lines ...string) {
			Expect(parse(lines...)).To(HaveField("Partial", ConsistOf(want)))
		},
		Entry("when it is whole", nil, heading, npf, hlt),
		Entry("when dots follow later prose", nil, heading, npf, hlt, "The log says:", "..."),
		Entry("when shares were rounded down", nil, screen, "FPU 667 66.00% 9 1.00% 1 1 1", "LSX 333 33.00% 9 1.00% 1 1 1"),
		Entry("by its total", all(1000, false), heading, npf, "Total Samples:1000, Total events handled time:1.00us."),
		Entry("by its shares", all(1000, true), heading, hlt),
		Entry("by its number of rows", all(990, true), "KVM event statistics (2 entries)", screen, "FPU 990 100.00% 9 1.00% 1 1 1"),
		Entry("by kvm_stat's line for all", all(90, false), "kvm_exit 90 1", "kvm_exit(VMCALL) 60 1"),
		Entry("or that nothing tells", all(0, false), "VM-EXIT Samples", "npf 750", "..."),
	)

	DescribeTable("of perf kvm stat live is added up within a session",
		func(screens int, between ...string) {
			var lines []string
			for _, above := range between {
				lines = append(append(lines, strings.Split(above, "\n")...), heading, cpuid, "Total Samples:40")
			}
			in, err := parse(lines...)
			Expect(err).NotTo(HaveOccurred())
			Expect(in.Rows).To(HaveLen(screens))
			Expect(strings.Contains(strings.Join(in.Engine.Finish().Warnings, ""), "another session")).To(Equal(screens < len(between)))
		},
		Entry("across midnight", 2, "23:59:59.500000", "00:00:00.500100"),
		Entry("at a slow pace", 3, "10:00:00.000000", "10:00:30.000100", "10:01:00.000200"),
		Entry("until a pause", 2, "10:00:00.000000", "10:00:01.000100", "10:00:09.000200"),
		Entry("until a second command", 1, "10:00:00.000000", "$ sudo perf kvm stat live\n10:00:01.200000"),
		Entry("until prose and a pause", 1, "10:00:00.000000", "With the patch:\n10:00:08.000000"),
		Entry("but not minutes apart", 1, "10:00:00.000000", "10:04:00.000000"),
	)

	DescribeTable("that cannot be used is named, in two lines",
		func(name string, lines ...string) {
			in, err := parse(lines...)
			Expect(err).NotTo(HaveOccurred())
			Expect(in.Rows).To(BeEmpty())
			Expect([]string{in.Unusable.Holds, in.Unusable.Advice}).To(HaveExactElements(ContainSubstring(name), Not(BeEmpty())))
		},
		Entry(nil, "perf stat", "Performance counter stats for 'system wide':", "1,200 cycles"),
		Entry(nil, "a column for each side", "name before after", "halt_wakeup 46 50"),
		Entry(nil, "does not fit its heading", "timestamp,kvm_entry,kvm_exit", "2024-01-01 10:00:00,5"),
		Entry(nil, "map @bytes", "@bytes:", "[1K, 2K) 5 |@@@|"),
		Entry(nil, "map @exits", "t:kvm:kvm_exit { @exits[cpu] = count(); }", "@exits[1]: 50"),
		Entry(nil, "nothing says what its rows are", "0x830:W"+figures),
	)
})
