package text

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/result"
)

func TestText(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "text")
}

func input(r io.Reader) *pair.Input {
	return &pair.Input{Stream: bufio.NewReader(r), Engine: pair.New(pair.Options{Outliers: true})}
}

func read(text string) result.Boot {
	GinkgoHelper()
	in := input(strings.NewReader(text))
	Expect(Read(in)).To(Succeed())
	return in.Engine.Finish()
}

// rows spells each row as "EVENT REASON COUNT TOTAL", with what it is or lacks.
func rows(boot result.Boot) []string {
	var out []string
	for _, row := range result.Merge(boot.Rows) {
		text := fmt.Sprintf("%s %s %d %d", row.Event, row.Reason, row.Time.Count, row.Time.Sum)
		if row.Idle {
			text += " idle"
		}
		if row.Lacks != "" {
			text += " lacks " + row.Lacks
		}
		out = append(out, text)
	}
	return out
}

// trace gives each event a prefix of one thread, a microsecond after the last.
func trace(events ...string) string {
	var out strings.Builder
	for i, event := range events {
		if strings.HasPrefix(event, "kvm_") {
			fmt.Fprintf(&out, "       CPU 5/KVM-880   [002] d..1.    77.%06d000: ", i+1)
		}
		out.WriteString(event + "\n")
	}
	return out.String()
}

const (
	cpuid = "kvm_exit: vcpu 5 reason CPUID rip 0x7c40 info1 0x0 info2 0x0 intr_info 0x0 error_code 0x0"
	entry = "kvm_entry: vcpu 5, rip 0x7c42"
)

var _ = Describe("the prefix", func() {
	DescribeTable("gives the time, process and thread",
		func(text string, time uint64, clock clock, pid, thread int) {
			before, name, _, ok := findEvent([]byte(text + "kvm_entry: vcpu 1"))
			Expect(ok).To(BeTrue())
			Expect(string(name)).To(Equal("kvm_entry"))
			p := parsePrefix(before)
			p.name = nil
			Expect(p).To(Equal(prefix{time: time, clock: clock, pid: int32(pid), thread: int32(thread)}))
		},
		Entry("ftrace with no flags", "   vm-880  [002]  7.000250: ", uint64(7000250000), microseconds, 0, 880),
		Entry("four flags with no dot", "qemu-system-x86-880 [002] dNh1 7.000250: ", uint64(7000250000), microseconds, 0, 880),
		Entry("a thread group", "CPU 1/KVM-880 (    871) [002] d..1. 7.000250: ", uint64(7000250000), microseconds, 871, 880),
		Entry("a thread group that fills its column", "CPU 1/KVM-880 (4000871) [002] d..1. 7.000250: ", uint64(7000250000), microseconds, 4000871, 880),
		Entry("an unknown thread group", "<...>-880 (-------) [002] d..1. 7.000250: ", uint64(7000250000), microseconds, 0, 880),
		Entry("a name that ends in a number", "fc_vcpu 3-880 [102] d..1. 7.000250: ", uint64(7000250000), microseconds, 0, 880),
		Entry("a name like an event's", "kvm_page_table_-880 [002] d..1. 7.000250: ", uint64(7000250000), microseconds, 0, 880),
		Entry("the latency format", "vm-880  2d...1.. 5120us!: ", uint64(5120000), microseconds, 0, 880),
		Entry("the latency format with no mark", "vm-880  2d...1.. 5120us : ", uint64(5120000), microseconds, 0, 880),
		Entry("a counter", "vm-880 [002] d..1. 9182736450: ", uint64(9182736450), counter, 0, 880),
		Entry("function_graph", " 2)          |  /* ", uint64(0), noClock, 0, 0),
		Entry("function_graph with time and task", " 7.000250 |  2)  vm-880  |      |  /* ", uint64(7000250000), microseconds, 0, 880),
		Entry("perf", "fc_vcpu 3   880 [002]  7.000250:     kvm:", uint64(7000250000), microseconds, 0, 880),
		Entry("perf with no name", ":880   880 [002]  7.000250: kvm:", uint64(7000250000), microseconds, 0, 880),
		Entry("perf with both ids", "CPU 1/KVM  871/880  [002] 7.000250125: kvm_hv:", uint64(7000250125), nanoseconds, 871, 880),
		Entry("perf with a period and a mode", "vm 880 [002] K   7.000250:    1 kvm:", uint64(7000250000), microseconds, 0, 880),
		Entry("perf with only a thread", "880 7.000250: kvm:", uint64(7000250000), microseconds, 0, 880),
		Entry("perf with no thread", "fc_vcpu 3 [002] 7.000250: kvm:", uint64(7000250000), microseconds, 0, 0),
		Entry("perf with no time", "CPU 1/KVM 880 kvm:", uint64(0), noClock, 0, 880),
		Entry("perf-prof", "2024-05-06 08:09:10.111213 <...> 880 .N.. [002] 7.000250: kvm:", uint64(7000250000), microseconds, 0, 880),
		Entry("trace-cmd -l", "CPU 1/KV-880  2d..1. 7.000250: ", uint64(7000250000), microseconds, 0, 880),
		Entry("trace-cmd --ts-diff", "vm-880 [002] 7.000250: (+310)   ", uint64(7000250000), microseconds, 0, 880),
		Entry("a trace-cmd instance", "kvm_runs:  vm-880 [002] 7.000250: ", uint64(7000250000), microseconds, 0, 880),
		Entry("a line trimmed to its task", "probe-880: ", uint64(0), noClock, 0, 880),
	)
})

var _ = Describe("an event's text", func() {
	DescribeTable("names an x86 exit",
		func(body, want string) {
			Expect(rows(read(trace("kvm_exit: "+body, entry)))).To(ConsistOf("vmexit " + want))
		},
		Entry("in 2009", "reason halt rip 0x7c40", "HLT 1 1000 idle"),
		Entry("with a space", "reason GP excp rip 0x7c40 info 0 0", "GP excp 1 1000"),
		Entry("with a flag", "vcpu 5 reason MSR_LOAD_FAIL FAILED_VMENTRY rip 0x7c40 info1 0x1", "MSR_LOAD_FAIL FAILED_VMENTRY 1 1000"),
		Entry("with a hyphen", "vcpu 5 reason idle-halt rip 0x7c40 requests 0x0", "idle-halt 1 1000 idle"),
		Entry("with no name", "vcpu 5 reason 0x5f rip 0x7c40", "0x5f 1 1000"),
		Entry("with no address", "vcpu 5 reason NMI_WINDOW intr_info 0x0", "NMI_WINDOW 1 1000"),
		Entry("by the plugin's rule", "   reason EXIT_HLT rip 0x7c40 info 0 0", "hlt 1 1000 idle"),
		Entry("by the plugin's exception", "reason EXIT_EXCP_UD rip 0x7c40 start+0x40 info 0 0", "UD excp 1 1000"),
		Entry("by the plugin's own word", "reason PENDING_INTERRUPT rip 0x7c40 info 0 0", "INTERRUPT_WINDOW 1 1000"),
		Entry("in hex when the vendor is unknown", "reason UNKNOWN (75) rip 0x7c40 info 0 0", "0x4b 1 1000"),
		Entry("raw", "exit_reason=114 guest_rip=0x7c40 isa=2 info1=0x0 vcpu_id=5", "cpuid 1 1000"),
		Entry("raw after a failure", "[FAILED TO PARSE] exit_reason=10 guest_rip=0x7c40 isa=1", "CPUID 1 1000"),
		Entry("not at all", "EVENT 'kvm_exit' FAILED TO PARSE", "unknown 1 1000"),
	)

	DescribeTable("gives the rows",
		func(text string, want ...string) { Expect(rows(read(text))).To(ConsistOf(want)) },
		Entry("of the plugin's unknown codes, once another exit shows the vendor",
			trace("kvm_exit: reason UNKNOWN (2147483681) rip 0x1 info 0 0", entry, cpuid, entry),
			"vmexit INVALID_STATE FAILED_VMENTRY 1 1000", "vmexit CPUID 1 1000"),
		Entry("of x86 details", trace(
			cpuid, "kvm_pio: pio_read at 0x61 size 1 count 1 val 0x20 ", entry,
			cpuid, "kvm_msr: msr_write 830 = 0xfd (#GP)", entry,
			cpuid, "kvm_msr: write=0 ecx=10 data=0x0 exception=0", entry,
			cpuid, "kvm_mmio: mmio unsatisfied-read len 4 gpa 0xfec00010 val 0x0", "kvm_mmio: mmio read len 4 gpa 0xfec00010 val 0x1", entry,
			cpuid, "kvm_fast_mmio: fast mmio at gpa 0xfd003000", entry,
			cpuid, "kvm_hypercall: nr 0x5 a0 0x0 a1 0x1 a2 0x0 a3 0x0", entry,
			cpuid, "kvm_hv_hypercall: code 0x8 slow cnt 0x0 idx 0x0 in 0x0 out 0x0", "kvm_hv_hypercall_done: result 0x0", entry),
			"vmexit CPUID 7 16000", "ioport 0x61:PIN 1 2000", "msr 0x830:W 1 2000", "msr 0x10:R 1 2000", "mmio 0xfec00010:R 1 3000",
			"mmio 0xfd003000:W 1 2000", "hcall KVM_HC_KICK_CPU 1 2000", "hcall HVCALL_NOTIFY_LONG_SPIN_WAIT 1 3000"),
		Entry("of a nested guest's exit once",
			trace(cpuid, "kvm_nested_vmexit: vcpu 5 reason CPUID rip 0x7c40", "kvm_nested_vmexit_inject: reason CPUID info1 0", entry),
			"nested CPUID 1 3000"),
		Entry("of arm64", trace(
			"kvm_exit: TRAP: HSR_EC: 0x0016 (HVC64), PC: 0x40001000", "kvm_hvc_arm64: HVC at 0x40001000 (r0: 0x8400000a, imm: 0x0)", "kvm_entry: PC: 0x40001000",
			"kvm_exit: IRQ: HSR_EC: 0x0001 (WFx), PC: 0x40001004", `kvm_entry: CAN'T FIND FIELD "vcpu_id"<CANT FIND FIELD rip>PC: 0x40001004`,
			"kvm_exit: <CANT FIND FIELD exit_reason>TRAP: HSR_EC: 0x0001 (WFx), PC: 0x40001008", "kvm_wfx_arm64: guest executed wfi at: 0x40001008", "kvm_entry: PC: 0x4000100c",
			"kvm_exit: TRAP: HSR_EC: 0x0001 (WFx), PC: 0x40001010", "kvm_wfx_arm64: guest executed wfe at: 0x40001010", "kvm_entry: PC: 0x40001014"),
			"vmexit HVC64 1 2000", "hcall PSCI_FEATURES 1 2000", "vmexit IRQ 1 1000", "vmexit WFx 1 2000 idle", "vmexit WFx 1 2000"),
		Entry("of POWER", trace(
			"kvm_guest_exit: VCPU 16: trap=SYSCALL pc=0x200 msr=0x1000, ceded=0", "kvm_hcall_enter: VCPU 16: hcall=H_EOI GPR4-7=0x1,0x0,0x0,0x0",
			"kvm_hcall_exit: VCPU 16: ret=RESUME_GUEST hcall_rc=H_SUCCESS", "kvm_guest_enter: VCPU 16: pc=0x200 pexcp=0x0 ceded=0",
			"kvm_guest_exit: VCPU 16: trap=0x0 pc=0x204 msr=0x1000, ceded=1", "kvm_guest_enter: VCPU 16: pc=0x204 pexcp=0x0 ceded=0"),
			"vmexit SYSCALL 1 3000", "hcall H_EOI 1 3000", "vmexit RETURN_TO_HOST 1 1000 idle"),
		Entry("of s390, refined", trace(
			s390("sie_exit", "exit sie icptcode 4 (Instruction)"), s390("intercept_instruction", "intercepted instruction b220001000000000 (0xB2 SERVC)"), s390Entry,
			s390("sie_exit", "exit sie icptcode 4 (Instruction)"), s390("intercept_instruction", "intercepted instruction 8300004400000000 (DIAG)"),
			s390("handle_diag", "handle diagnose call 0044 (DIAG (0x44) time slice end)"), s390Entry,
			s390("sie_exit", "exit sie icptcode 4 (Instruction)"), s390("handle_sigp", "handle sigp order 15 (SIGP sense running), cpu address 0001, parameter 0"), s390Entry,
			s390("sie_exit", "exit sie icptcode 8 (Program interruption)"), s390("intercept_prog", "intercepted program interruption 0011 (Prog Page translation)"), s390Entry,
			s390("sie_exit", "exit sie icptcode 28 (Wait state)"), s390Entry),
			"vmexit 0xB2 SERVC 1 2000", "vmexit DIAG (0x44) time slice end 1 3000", "vmexit SIGP sense running 1 2000",
			"vmexit Prog Page translation 1 2000", "vmexit Wait state 1 1000 idle"),
		Entry("of RISC-V, with interrupts apart from exceptions", trace(
			"kvm_exit: SEPC:0x80200010, SCAUSE:0x5, STVAL:0x0, HTVAL:0x0, HTINST:0x0", "kvm_entry: PC: 0x016ffffffff80200010",
			"kvm_exit: SEPC:0x80200014, SCAUSE:0x8000000000000005, STVAL:0x0, HTVAL:0x0, HTINST:0x0", "kvm_entry: PC: 0x01680200014"),
			"vmexit LOAD_ACCESS 1 1000", "vmexit IRQ_S_TIMER 1 1000"),
		Entry("of LoongArch, with and without vCPUs", trace(
			"kvm_exit: [0x1]PC: 0x1c000010", "kvm_enter: PC: 0x1c000014",
			"kvm_exit: vcpu 5 [0x16] PC: 0x1c000018", "kvm_exit_gspr: vcpu 5 Inst word: 0x06488000", "kvm_exit_idle: vcpu 5 [IDLE] PC: 0x1c000018", "kvm_reenter: vcpu 5 PC: 0x1c00001c"),
			"vmexit Mem Read 1 1000", "vmexit Idle 1 3000 idle"),
	)

	It("gives the vCPU, or else the thread's name does, and the guest's address", func() {
		boot := read(trace("kvm_exit: TRAP: HSR_EC: 0x0018 (SYS64), PC: 0x40001000", "kvm_entry: PC: 0x40001004"))
		Expect(boot.Slowest).To(ConsistOf(result.Exit{At: 77000001000, Duration: 1000, Reason: "SYS64", Address: 0x40001000, VCPU: 5, Thread: 880}))
		boot = read(trace(s390("sie_exit", "exit sie icptcode 20 (External interruption)"), s390Entry))
		Expect(boot.Slowest).To(ConsistOf(And(HaveField("VCPU", 12), HaveField("Address", uint64(0x10a2c)))))
	})
})

func s390(event, text string) string {
	return "kvm_s390_" + event + ": 12[0400000180000000-0000000000010a2c]: " + text
}

var s390Entry = s390("sie_enter", "entering sie flags 0")

var _ = Describe("missing evidence", func() {
	DescribeTable("stops an exit from pairing",
		func(marker string, lost int) {
			boot := read(trace(cpuid, entry, cpuid, marker, entry))
			Expect(rows(boot)).To(ConsistOf("vmexit CPUID 1 1000"))
			Expect(boot.Losses).To(Equal(result.Losses{Lost: uint64(lost), Gaps: uint64(1 - min(1, lost)), Unpaired: 1}))
		},
		Entry(nil, "CPU:2 [LOST 90 EVENTS]", 90),
		Entry(nil, "CPU:2 [LOST EVENTS]", 0),
		Entry(nil, "a.dat: CPU:2 [17 EVENTS DROPPED]", 17),
		Entry(nil, "CPU:2 [EVENTS DROPPED]", 0),
		Entry(nil, "  871/880  PERF_RECORD_LOST lost 6", 6),
		Entry(nil, "##### CPU 1 buffer started ####", 0),
		Entry(nil, "> [...]", 0),
		Entry(nil, "<snip>", 0),
		Entry(nil, "[... 200 lines snipped ...]", 0),
		Entry(nil, "(35 lines omitted)", 0),
		Entry("a hole of zeros", "CPU 5/KVM-88"+strings.Repeat("\x00", 4096)+"0: kvm_entry: vcpu 5", 0),
		Entry(nil, "kvm_exit: ???", 0),
	)

	It("keeps a vCPU whose number differs from its thread's name as one", func() {
		boot := read(trace("kvm_exit: reason CPUID rip 0x1 info 0 0", "kvm_entry: vcpu 2"))
		Expect(boot.Rows).To(ConsistOf(And(HaveField("VCPU", 2), HaveField("Time.Count", BeEquivalentTo(1)))))
	})

	It("says that a table beside a trace is left out", func() {
		Expect(read(trace(cpuid, entry, "VM-EXIT Samples Samples% Time%")).Warnings).To(ConsistOf(ContainSubstring("table of perf kvm stat at line 3")))
	})

	It("records that stamps were rounded, and reads quoted-printable tabs", func() {
		boot := read(strings.ReplaceAll("a-1 [0] 1.000001: "+cpuid+"\na-1 [0] 1.000003: "+entry, " ", "=09"))
		Expect(boot.Tick).To(BeEquivalentTo(1000))
		Expect(rows(boot)).To(ConsistOf("vmexit CPUID 1 2000"))
	})

	It("counts what a wrapped buffer overwrote, and passes on perf's complaints", func() {
		boot := read(trace("# entries-in-buffer/entries-written: 2/50   #P:4", cpuid, entry, "Processed 900 events and lost 2 chunks!"))
		Expect(boot.Losses.Lost).To(BeEquivalentTo(48))
		Expect(boot.Warnings).To(ConsistOf(ContainSubstring("lost 2 chunks")))
	})

	DescribeTable("leaves only counts, and says why",
		func(first, second, third, why string) {
			boot := read(first + cpuid + "\n" + second + entry + "\n" + third + cpuid + "\n")
			Expect(rows(boot)).To(ConsistOf("vmexit CPUID 2 0 lacks time"))
			Expect(boot.Warnings).To(ConsistOf(ContainSubstring(why)))
		},
		Entry(nil, "vm 880 ", "vm 880 ", "vm 880 ", "no time stamps"),
		Entry(nil, "[002] 7.000001: ", "[002] ", "[002] 7.000003: ", "do not name their thread"),
		Entry(nil, "900 ", "40 ", "7 ", "uniq -c"),
		Entry(nil, "vm-880 [002] 71: ", "vm-880 [002] 72: ", "vm-880 [002] 73: ", "no unit"),
		Entry(nil, "vm 880 0.000000: ", "vm 880 0.000009: ", "vm 880 0.000002: ", "--deltatime"),
		Entry(nil, "vm 880 7.000001: ", "", "vm 880 7.000003: ", "no entry events"),
	)

	It("warns of microsecond stamps", func() {
		Expect(read(strings.ReplaceAll(trace(cpuid, entry), "000:", ":")).Warnings).To(ConsistOf(ContainSubstring("whole microseconds")))
	})

	It("lists what a trace with no exits holds", func() {
		in := input(strings.NewReader("sh 12 [000] 7.000001: sched:sched_switch: a ==> b\n" + trace(entry, entry)))
		Expect(Read(in)).To(Succeed())
		Expect(in.Seen()).To(Equal(map[string]uint64{"sched:sched_switch": 1, "kvm_entry": 2}))
	})
})

var _ = Describe("a paste", func() {
	clean := trace(
		"kvm_exit: vcpu 5 reason PF excp rip 0x7c40 info 2 0", "kvm_mmio: mmio write len 4 gpa 0xfee000b0 val 0x0", entry,
		"kvm_exit: vcpu 5 reason msr rip 0x7c44 info 1 0", "kvm_msr: msr_write 6e0 = 0x1", entry,
		"kvm_exit: exit_reason=120 guest_rip=0x7c48 isa=2", entry)
	want := []string{"vmexit PF excp 1 2000", "vmexit msr 1 2000", "vmexit hlt 1 1000 idle", "mmio 0xfee000b0:W 1 2000", "msr 0x6e0:W 1 2000"}
	quoted := func(text, mark string) string { return mark + strings.ReplaceAll(text, "\n", "\n"+mark) + "\n" }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)

	DescribeTable("reads like the clean text",
		func(text string) {
			boot := read(text)
			Expect(rows(boot)).To(ConsistOf(want))
			Expect(boot.Losses).To(BeZero())
		},
		Entry("with CRLF", strings.ReplaceAll(clean, "\n", "\r\n")),
		Entry("with CR alone", strings.ReplaceAll(clean, "\n", "\r")),
		Entry("in UTF-16", utf16),
		Entry("with tabs", strings.ReplaceAll(clean, " ", "\t")),
		Entry("with no-break spaces", strings.ReplaceAll(clean, " ", "\u00a0")),
		Entry("coloured by grep", strings.ReplaceAll(clean, "kvm_", "\x1b[01;31m\x1b[Kkvm\x1b[m\x1b[K_")),
		Entry("with no last line feed", strings.TrimSpace(clean)),
		Entry("among prose", "Hi,\n\nthe kvm_exit: reason field looks odd =\n=====\n"+clean+"Is kvm_entry: late?\n"),
		Entry("quoted again and again", clean+"Yes.\n"+quoted(clean, "> ")+quoted(clean, "> ")+quoted(clean, "> >> ")),
		Entry("after a quotation of its start", quoted(strings.Join(strings.Split(clean, "\n")[:2], "\n"), "> ")+clean),
	)

	It("reads the same wrapped at any width", func() {
		for width := 30; width < 100; width++ {
			var soft, hard strings.Builder
			for line := range strings.Lines(clean) {
				length := 0
				for _, word := range strings.Fields(line) {
					length += len(word) + 1
					if length > width {
						length = len(word)
						hard.WriteString("\n")
					}
					hard.WriteString(" " + word)
				}
				hard.WriteString("\n")
				for line = strings.ReplaceAll(line, "=", "=3D"); len(line) > width+1; line = line[width:] {
					soft.WriteString(line[:width] + "=\r\n")
				}
				soft.WriteString(line)
			}
			Expect(rows(read(quoted(hard.String(), "> ")))).To(ConsistOf(want), "wrapped at %d", width)
			Expect(rows(read(soft.String()))).To(ConsistOf(want), "quoted-printable at %d", width)
		}
	})

	It("says so when it is a result in a code fence", func() {
		Expect(Read(input(strings.NewReader("```json\n{\"format\": \"kvmbench-result\"}\n```\n")))).To(MatchError(ContainSubstring("it is a result")))
	})

	It("keeps equal lines of one passage, which share a microsecond", func() {
		pair := "vm-880 [002] 7.000001: " + cpuid + "\nvm-880 [002] 7.000001: " + entry + "\n"
		Expect(rows(read(pair + pair))).To(ConsistOf("vmexit CPUID 2 0"))
	})

	It("reads the same a byte at a time, and after an endless line", func() {
		for _, end := range []string{"\r\n", "\r"} {
			in := input(iotest.OneByteReader(strings.NewReader(strings.ReplaceAll(clean, "\n", end))))
			Expect(Read(in)).To(Succeed())
			Expect(rows(in.Engine.Finish())).To(ConsistOf(want))
		}
		Expect(rows(read(strings.Repeat("kvm_", maxLine) + "\n" + clean))).To(ConsistOf(want))
	})
})

// FuzzRead covers the tables too, since they are read through Read.
func FuzzRead(f *testing.F) {
	f.Add(trace(cpuid, "kvm_msr: write=0 ecx=10", "CPU:1 [LOST 2 EVENTS]", entry, "kvm_exit: reason\nUNKNOWN (7) rip 0x1"))
	f.Add(trace(s390("sie_exit", "exit sie icptcode 4"), s390Entry, "kvm_exit: <CANT FIND FIELD a>IRQ: HSR_EC: 0x1=\n, PC: 0x1"))
	f.Add("> a 1/2 ( 3) [4] 5us+: (+6) kvm_hv:kvm_guest_exit: VCPU 1: trap=0x0 pc=0x1 ceded=1\n 7.000001 | 1) a-2 | /* kvm_enter: vcpu 1 */")
	f.Add("Analyze events for pid(s) 1, VCPU 2:\nVM-EXIT Samples Samples% Time% Min Time Max Time Avg time\nHLT 2 1.00% 1.00% 1us 3us 2.00us ( +-\nTotal Samples:3")
	f.Add("Event name Samples Sample% Time (ns)\nunknown kvm exit code:74 on VMX\n0x1:PIN 1 1% 5")
	f.Add("t:kvm:kvm_exit { @a[pid, args.exit_reason] = count() }\n@a[1, 12]: 4\nkvm_exit(HLT) 3 1\n...\n5 kvm:kvm_exit\n1.5 seconds time elapsed\n1 2 EXIT_REASON_HLT 3")
	f.Add("1 1.000001: kvm_exit: reason io rip 1 info 700000 0\n2 1.000002: kvm_page_fault: address 0\nLater:\n3 9.000001: kvm_entry: vcpu 0\nnpf 1 5.00% 1.00%\n1us")
	f.Fuzz(func(t *testing.T, text string) {
		in := input(strings.NewReader(text))
		if Read(in) != nil {
			return
		}
		boot := in.Engine.Finish()
		boot.Rows = append(boot.Rows, in.Rows...)
		r := result.Result{Origin: result.Origin{Clock: result.ClockWall}, Workloads: []result.Workload{{Name: "fuzz", Boots: []result.Boot{boot}}}}
		if err := r.Write(io.Discard); err != nil {
			t.Fatal(err)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for _, shape := range []struct {
		name, prefix string
		events       []string
	}{
		{"ftrace", "       CPU %[1]d/KVM-88%[1]d     [002] d..1.    %d.%06d: ", []string{
			"kvm_exit: vcpu 1 reason IO_INSTRUCTION rip 0xffffffff81001a2c info1 0x0000000000610008 info2 0x0000000000000000 intr_info 0x00000000 error_code 0x00000000",
			"kvm_pio: pio_read at 0x61 size 1 count 1 val 0x20 ", "kvm_entry: vcpu 1, rip 0xffffffff81001a2e"}},
		{"perf-power", "       CPU %[1]d/KVM   88%[1]d [002]    %d.%06d000: kvm_hv:", []string{
			"kvm_guest_exit: VCPU 8: trap=SYSCALL pc=0xc000000000101a2c msr=0x8000000000009033, ceded=0",
			"kvm_hcall_enter: VCPU 8: hcall=H_EOI GPR4-7=0x1,0x0,0x0,0x0", "kvm_guest_enter: VCPU 8: pc=0xc000000000101a2c pexcp=0x0 ceded=0"}},
		{"trace-cmd-arm64", "       CPU %[1]d/KVM-88%[1]d   [002]    %d.%06d: ", []string{
			"kvm_exit:             TRAP: HSR_EC: 0x0018 (SYS64), PC: 0xffff800080101a2c", "kvm_entry:            PC: 0xffff800080101a30"}},
	} {
		b.Run(shape.name, func(b *testing.B) {
			var text strings.Builder
			for i := 0; text.Len() < 64<<20; i++ {
				fmt.Fprintf(&text, shape.prefix, i/len(shape.events)%4, 100+i/1e6, i%1e6)
				text.WriteString(shape.events[i%len(shape.events)] + "\n")
			}
			b.SetBytes(int64(text.Len()))
			for b.Loop() {
				in := input(strings.NewReader(text.String()))
				if err := Read(in); err != nil || in.Engine.Exits() == 0 {
					b.Fatal("no exits were read:", err)
				}
			}
		})
	}
}

// BenchmarkAddresses shows how the time grows when every exit is at a new guest address.
func BenchmarkAddresses(b *testing.B) {
	for _, exits := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(exits), func(b *testing.B) {
			var text strings.Builder
			for i := range exits {
				fmt.Fprintf(&text, "qemu-7 [0] 1.%06d000: kvm_exit: reason CPUID rip %#x info 0 0\nqemu-7 [0] 1.%06[1]d500: kvm_entry: vcpu 0\n", i, 0x1000+16*i)
			}
			for b.Loop() {
				in := input(strings.NewReader(text.String()))
				if err := Read(in); err != nil || len(in.Engine.Finish().Sites) == 0 {
					b.Fatal("no addresses were read:", err)
				}
			}
		})
	}
}
