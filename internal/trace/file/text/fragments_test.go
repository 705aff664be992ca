package text

import (
	"fmt"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/result"
)

// threadless is trace without the columns before the time.
func threadless(events ...string) string {
	return regexp.MustCompile(`.*d\.\.1\.`).ReplaceAllString(trace(events...), "")
}

func numbered(format, text string) string {
	var out strings.Builder
	for i, line := range strings.Split(strings.TrimSpace(text), "\n") {
		fmt.Fprintf(&out, format+"%s\n", 98+i, strings.TrimSpace(line))
	}
	return out.String()
}

var _ = Describe("a fragment", func() {
	const (
		wfx, resume = "kvm_exit: TRAP: HSR_EC: 0x0001 (WFx), PC: 0x40001008", "kvm_entry: PC: 0x4000100c"
		out70       = "kvm_exit: vcpu 5 reason io rip 0x7c40 info1 0x0000000000700210 info2 0x0000000000007c42"
		pio70       = "kvm_pio: pio_write at 0x70 size 1 count 1 val 0x0"
	)
	exitOf := func(vcpu int) string { return fmt.Sprintf("kvm_exit: vcpu %d reason msr rip 0x10 info 1 0", vcpu) }
	entryOf := func(vcpu int) string { return fmt.Sprint("kvm_entry: vcpu ", vcpu) }

	DescribeTable("gives the rows",
		func(text string, want ...string) { Expect(rows(read(text))).To(ConsistOf(want)) },
		Entry("of vCPUs with no thread", threadless(exitOf(0), "kvm_msr: msr_write 830 = 0x1", exitOf(1), entryOf(1), entryOf(0)), "vmexit msr 2 5000", "msr 0x830:W 1 4000"),
		Entry("of a detail that may be either vCPU's", threadless(exitOf(0), exitOf(1), "kvm_msr: msr_write 830 = 0x1", entryOf(1), entryOf(0)), "vmexit msr 2 6000", "msr 0x830:W 1 0 lacks time"),
		Entry("of two VMs with no thread", threadless(exitOf(0), exitOf(0), entryOf(0), entryOf(0)), "vmexit msr 2 0 lacks time"),
		Entry("of exits with no vCPU among entries of two", threadless("kvm_exit: reason CPUID rip 0x1", entryOf(0), "kvm_exit: reason CPUID rip 0x1", entryOf(1)), "vmexit CPUID 2 0 lacks time"),
		Entry("of threads that have only a name", strings.ReplaceAll(trace(wfx, resume), "-880", ""), "vmexit WFx 1 1000 idle"),
		Entry("numbered by nl", numbered("%6d  ", threadless(wfx, resume, wfx, resume)), "vmexit WFx 2 2000 idle"),
		Entry("numbered by grep", numbered("%d:", threadless(wfx, resume, wfx, resume)), "vmexit WFx 2 2000 idle"),
		Entry("numbered by hand", numbered("%d) ", threadless(wfx, resume, wfx, resume)), "vmexit WFx 2 2000 idle"),
		Entry("of an entry and a last exit", trace(entry, cpuid), "vmexit CPUID 1 0 lacks time"),
		Entry("of exits that mostly lack their entry", trace(cpuid, entry, cpuid, cpuid, cpuid), "vmexit CPUID 4 0 lacks time"),
		Entry("of exits alone, quoted again", trace(cpuid, cpuid)+"> "+trace(cpuid), "vmexit CPUID 2 0 lacks time"),
		Entry("of entries alone", trace(entry, entry, entry), "vmexit unknown 3 0 lacks time"),
		Entry("of reads that go to the VMM, each once", trace(strings.Repeat("kvm_mmio: mmio unsatisfied-read len 4 gpa 0x9000018 val 0x0\n", 2)+"kvm_mmio: mmio read len 4 gpa 0x9000018 val 0x1"), "mmio 0x9000018:R 2 0 lacks time"),
		Entry("of AMD's ports", trace(out70, entry, "kvm_exit: reason EXIT_IOIO rip 0x1 info 710211 2", entry), "vmexit io 2 2000", "ioport 0x70:POUT 1 1000", "ioport 0x71:PIN 1 1000"),
		Entry("of a port in the next line", trace("kvm_exit: reason IO_INSTRUCTION rip 0x1", "info 640008 0", entry), "vmexit IO_INSTRUCTION 1 2000", "ioport 0x64:PIN 1 2000"),
		Entry("of no port that may be cut", trace("kvm_exit: reason IO_INSTRUCTION rip 0x1 info 64000", entry), "vmexit IO_INSTRUCTION 1 1000"),
		Entry("of a port once", trace(out70, pio70, out70, pio70), "vmexit io 2 0 lacks time", "ioport 0x70:POUT 2 0 lacks time"),
		Entry("of 32-bit Arm", trace("kvm_exit: HVC: HSR_EC: 0x0024 (DABT), PC: 0x8001", resume, "kvm_exit: PC: 0x8005", "kvm_wfi: guest executed wfi at: 0x8005", resume),
			"vmexit DABT_LOW 1 1000", "vmexit unknown 1 2000 idle"),
	)

	DescribeTable("gives the faulting page, once for each exit",
		func(reason string, page uint64, events ...string) {
			Expect(read(trace(events...)).Pages).To(ConsistOf(result.Site{Address: page, Reason: reason, Count: 1}))
		},
		Entry(nil, "npf", uint64(0x1f4c2000), "kvm_exit: reason npf rip 0x1 info 100000006 1f4c2abc", "kvm_page_fault: address 1f4c2abc error_code 6", entry),
		Entry(nil, "PF excp", uint64(0), "kvm_exit: reason PF excp rip 0x1 info 2 18"),
		Entry(nil, "EXCEPTION_NMI PF", uint64(0x7000), "kvm_exit: vcpu 0 reason EXCEPTION_NMI rip 0x1 info1 0x7008 info2 0x0 intr_info 0x80000b0e error_code 0x2"),
		Entry(nil, "EPT_VIOLATION", uint64(0xa000), "kvm_exit: reason EPT_VIOLATION rip 0x1 info 181 0", "kvm_page_fault: vcpu 5 rip 0x1 address 0x000000000000a010 error_code 0x181", entry),
		Entry(nil, "LOAD_GUEST_PAGE_FAULT", uint64(0x81c02000), "kvm_exit: SEPC:0x10, SCAUSE:0x15, STVAL:0x1, HTVAL:0x20700800, HTINST:0x0"),
		Entry(nil, "unknown", uint64(0x9000000), "kvm_guest_fault: ipa 0x9000000, hsr 0x93430046, hxfar 0xa084c030, pc 0x80266a9c"),
	)

	DescribeTable("is excerpts, with no exit timed between them,",
		func(between, seconds string, excerpts bool) {
			in := input(strings.NewReader(trace(cpuid, entry, cpuid) + between + strings.ReplaceAll(trace(entry, cpuid, entry), " 77.", seconds)))
			Expect(Read(in)).To(Succeed())
			Expect(in.Excerpts).To(Equal(excerpts))
			timedAcross := in.Engine.Finish().Rows[0].Time.Max >= 1e9
			Expect(timedAcross).To(Equal(!excerpts))
		},
		Entry("after dots", "... a second later ...\n", " 78.", true),
		Entry("after prose and a leap", "And once the disk is busy:\n", " 79.", true),
		Entry("after minutes", "", " 677.", true),
		Entry("in the wrong order", "Earlier it was\n", " 70.", true),
		Entry("but not at a stall", "\n", " 82.", false),
	)

	It("has a duration if it is many exits alone", func() {
		in := input(strings.NewReader(trace(strings.Split(strings.Repeat(cpuid+"\n", surveyed+1), "\n")...)))
		Expect(Read(in)).To(Succeed())
		Expect(in.Window).To(BeEquivalentTo(surveyed * 1000))
	})
})

var _ = DescribeTable("the reason behind an exit has its own row", func(text string, want ...string) {
	Expect(rows(read(text))).To(ConsistOf(want))
},
	Entry("of a nested guest", trace(cpuid, entry, cpuid, strings.Replace(cpuid, "kvm_exit", "kvm_nested_vmexit", 1), "kvm_nested_vmexit_inject: reason: CPUID", entry),
		"vmexit CPUID 1 1000", "nested CPUID 1 3000"),
	Entry("of a nested guest alone, in an old layout", trace("kvm_nested_vmexit: rip: 0x10 reason: npf ext_inf1: 0x4 ext_inf2: 0x0", "kvm_nested_vmexit_inject: reason: npf"),
		"nested npf 1 0 lacks time"),
	Entry("on Intel", trace("kvm_exit: vcpu 5 reason EXCEPTION_NMI rip 0x1 info1 0x0 info2 0x0", "intr_info 0x80000301 error_code 0x0", entry,
		"kvm_exit: reason EXCEPTION_NMI rip 0x1 info 0 80000b11", entry), "vmexit EXCEPTION_NMI DB 1 2000", "vmexit EXCEPTION_NMI AC 1 1000"),
	Entry("under SEV-ES", trace("kvm_exit: vcpu 5 reason vmgexit rip 0x0", "kvm_vmgexit_enter: vcpu 5, exit_reason 80000004, exit_info1 0", entry,
		"kvm_exit: vcpu 5 reason vmgexit rip 0x0", "kvm_vmgexit_msr_protocol_enter: vcpu 5, ghcb_gpa 8000001f40000004", entry),
		"vmexit vmgexit_ap_hlt_loop 1 2000 idle", "vmexit vmgexit_cpuid 1 2000"))

var _ = It("reads a time stamp that touches the event, and says so of one that cannot be told from the flags", func() {
	Expect(rows(read("a-1 [0] 7.000001:" + cpuid + "\na-1 [0] 7.000003:kvm:" + entry))).To(ConsistOf("vmexit CPUID 1 2000"))
	Expect(read("a-1 [0] d..17.000001: " + cpuid + "\na-1 [0] d..17.000003: " + entry).Warnings).To(ConsistOf(ContainSubstring("touch the column before")))
})
