package pair_test

import (
	"flag"
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/result"
)

func TestAnalyze(t *testing.T) {
	RegisterFailHandler(Fail)
	Expect(flag.Set("rapid.seed", "1")).To(Succeed())
	RunSpecs(t, "analyze")
}

const cpuid, hlt, io, msr, shutdown = 0x72, 0x78, 0x7b, 0x7c, 0x7f

func event(time uint64, kind arch.Kind, set arch.Set, code uint64) arch.Event {
	return arch.Event{Time: time, Kind: kind, Set: set, Code: code, Process: 1, Thread: 10, VCPU: -1}
}

func exit(time, reason uint64) arch.Event { return event(time, arch.Exit, arch.SVM, reason) }
func entry(time uint64) arch.Event        { return event(time, arch.Entry, 0, 0) }

func detail(time uint64, set arch.Set, code uint64) arch.Event {
	return event(time, arch.Detail, set, code)
}

func on(thread, vcpu int32, flags arch.Flags, e arch.Event) arch.Event {
	e.Thread, e.VCPU, e.Flags = thread, vcpu, flags
	return e
}

func feed(options pair.Options, events ...arch.Event) *pair.Engine {
	engine := pair.New(options)
	for i := range events {
		engine.Add(&events[i])
	}
	return engine
}

func paired(events ...arch.Event) result.Boot { return feed(pair.Options{}, events...).Finish() }

// rows spells each row as its kind, reason, count and total time.
func rows(boot result.Boot) (spelled []string) {
	for _, row := range boot.Rows {
		if row.Time.Count == 0 {
			continue
		}
		text := fmt.Sprint(row.Event, " ", row.Reason, " ", row.Time.Count, " ", row.Time.Sum)
		if row.Idle {
			text += " idle"
		}
		spelled = append(spelled, text)
	}
	return spelled
}

var _ = Describe("pairing", func() {
	It("gives a detail the whole exit's time, once, split at the hand-over", func() {
		boot := paired(entry(1), exit(100, io), detail(110, arch.PortOut, 0x80), detail(111, arch.PortOut, 0x80), event(130, arch.Userspace, 0, 0), entry(200))
		Expect(rows(boot)).To(ConsistOf("vmexit io 1 100", "ioport 0x80:POUT 1 100"))
		Expect(boot.Rows).To(HaveEach(And(HaveField("VMMExits", uint64(1)), HaveField("VMMTime", uint64(70)))))
		Expect(boot.Rows[1].Label).To(HavePrefix("POST"))
		Expect(boot.Losses).To(BeZero())
	})

	It("counts stalls, but not among idle exits", func() {
		boot := paired(exit(0, hlt), entry(5e6), exit(6e6, cpuid), entry(7e6), exit(8e6, cpuid), entry(9e6+1))
		Expect(rows(boot)).To(Equal([]string{"vmexit cpuid 2 2000001", "vmexit hlt 1 5000000 idle"}))
		Expect([]uint64{boot.Rows[0].Stalls, boot.Rows[1].Stalls}).To(Equal([]uint64{1, 0}))
	})

	It("accounts for every event that is in no row", func() {
		boot := paired(exit(1, cpuid), exit(2, cpuid), entry(3), entry(4),
			exit(5, io), event(6, arch.Lost, 0, 7), entry(900),
			exit(910, io), entry(905), exit(920, shutdown))
		Expect(rows(boot)).To(ConsistOf("vmexit cpuid 1 1"))
		Expect(boot.Losses).To(Equal(result.Losses{Lost: 7, Unpaired: 3, OutOfOrder: 1, Unfinished: 1}))
		Expect(boot.Warnings).To(ConsistOf(ContainSubstring("never re-entered the guest after a shutdown exit")))
	})

	It("gives an MSR write that old SVM traces early to its own exit only", func() {
		Expect(rows(paired(entry(1), detail(5, arch.MSRWrite, 0x830), exit(6, msr), entry(9), detail(10, arch.MSRWrite, 1), exit(11, cpuid), entry(12)))).
			To(ConsistOf("vmexit msr 1 3", "msr 0x830:W 1 3", "vmexit cpuid 1 1"))
	})

	It("pairs POWER8's vCPUs by number, whichever thread runs them", func() {
		trap := func(time uint64) arch.Event { return event(time, arch.Exit, arch.PowerTrap, 0xc00) }
		boot := paired(on(10, 0, arch.Shared, trap(10)), on(10, 1, arch.Shared, trap(11)),
			on(11, 1, arch.Shared, detail(12, arch.PowerCall, 0xf0f0)), on(11, -1, 0, event(13, arch.Userspace, 0, 0)),
			on(11, 0, arch.Shared, entry(20)), on(11, 1, arch.Shared, entry(41)))
		Expect(rows(boot)).To(Equal([]string{"vmexit SYSCALL 1 10", "vmexit SYSCALL 1 30", "hcall 0xf0f0 1 30"}))
		Expect(boot.Rows[2]).To(And(HaveField("VCPU", 1), HaveField("VMMTime", uint64(28))))
	})

	It("keeps apart the VMs that reuse a thread id", func() {
		later := entry(50)
		later.Process = 2
		Expect(paired(exit(1, cpuid), later).Rows).To(BeEmpty())
	})

	It("tells WFE from WFI", func() {
		wfx := func(time uint64) arch.Event { return event(time, arch.Exit, arch.ArmClass, 1) }
		Expect(rows(paired(wfx(0), entry(9), wfx(10), event(11, arch.Wait, 0, 0), entry(12)))).To(ConsistOf("vmexit WFx 1 9 idle", "vmexit WFx 1 2"))
	})

	It("counts events without times, under names it has never met", func() {
		engine := pair.New(pair.Options{})
		set, code := engine.Named("NEW_REASON")
		for range 2 {
			e := on(0, -1, arch.Untimed, event(0, arch.Exit, set, code))
			engine.Add(&e)
		}
		boot := engine.Finish()
		Expect(rows(boot)).To(ConsistOf("vmexit NEW_REASON 2 0"))
		Expect(boot.Rows[0].Lacks).To(Equal("time"))
	})

	It("warns of a coarse clock", func() {
		Expect(paired(exit(4, cpuid), entry(4)).Warnings).To(ConsistOf(ContainSubstring("too coarse")))
	})

	It("keeps an open exit across Take", func() {
		engine := feed(pair.Options{}, exit(1, cpuid), entry(2), exit(3, io))
		Expect(rows(engine.Take())).To(ConsistOf("vmexit cpuid 1 1"))
		e := entry(10)
		engine.Add(&e)
		Expect(rows(engine.Finish())).To(ConsistOf("vmexit io 1 7"))
	})

	It("bounds the rows and sites of a guest that touches endless addresses", func() {
		const exits = 100_000
		engine := pair.New(pair.Options{Outliers: true})
		for i := range uint64(exits) {
			events := []arch.Event{exit(3*i, 0x400), detail(3*i+1, arch.MMIOWrite, i), entry(3*i + 2)}
			events[0].Address = max(1, i%10*i)
			for j := range events {
				engine.Add(&events[j])
			}
		}
		boot := engine.Finish()
		Expect(boot.Rows).To(HaveLen(1 + 4096 + 1))
		Expect(rows(boot)[:2]).To(Equal([]string{"vmexit npf 100000 200000", "mmio other 95904 191808"}))
		Expect(boot.Sites[0]).To(Equal(result.Site{VM: 1, Address: 1, Reason: "npf", Event: result.MMIO, Count: exits/10 + 1}))
		Expect(boot.Warnings).To(ContainElement(ContainSubstring(`share the row "other"`)))
	})
})

var _ = Describe("choosing exits", func() {
	marks := pair.Options{From: result.Key{Event: "ioport", Reason: "0xf0:POUT"}, Until: result.Key{Event: "ioport", Reason: "0xf1:POUT"}}
	marked := []arch.Event{exit(1, cpuid), exit(2, cpuid), entry(3), exit(10, io), detail(11, arch.PortOut, 0xf0), entry(20),
		exit(30, cpuid), entry(35), on(11, 1, 0, exit(40, hlt)), exit(70, io), detail(71, arch.PortOut, 0xf1)}

	It("counts only what lies between the marks", func() {
		engine := feed(marks, marked...)
		Expect(engine.CheckMarks()).To(Succeed())
		boot := engine.Finish()
		Expect(rows(boot)).To(ConsistOf("vmexit cpuid 1 5"))
		Expect(boot.Window).To(Equal(uint64(50)))
		Expect(boot.Losses).To(BeZero())
	})

	It("names a mark that was not seen", func() {
		Expect(feed(marks, marked[:3]...).CheckMarks()).To(MatchError(ContainSubstring("start mark (ioport 0xf0:POUT)")))
		Expect(feed(marks, marked[:8]...).CheckMarks()).To(And(MatchError(pair.ErrNoMark), MatchError(ContainSubstring("end mark"))))
	})

	two := []arch.Event{on(10, 0, 0, exit(100, cpuid)), on(11, 1, 0, exit(110, io)), entry(120), on(11, 1, 0, entry(150))}
	DescribeTable("filters", func(options pair.Options, want string) {
		Expect(rows(feed(options, two...).Finish())).To(ConsistOf(want))
	},
		Entry("by vCPU", pair.Options{VCPUs: []int{1}}, "vmexit io 1 40"),
		Entry("by thread", pair.Options{PIDs: []int{10}}, "vmexit cpuid 1 20"),
		Entry("by time", pair.Options{Start: 105}, "vmexit io 1 40"),
		Entry("by time from the start", pair.Options{End: 5, Relative: true}, "vmexit cpuid 1 20"))

	It("reports long and slowest exits", func() {
		var long []result.Exit
		boot := feed(pair.Options{Outliers: true, Long: 20, OnLong: func(e result.Exit) { long = append(long, e) }}, two...).Finish()
		Expect(long).To(Equal([]result.Exit{{At: 110, Duration: 40, Reason: "io", VM: 1, VCPU: 1, Thread: 11}}))
		Expect(boot.Slowest).To(HaveExactElements(long[0], HaveField("Duration", uint64(20))))
	})

	It("times an MSR as perf 6.12 does: from the last kvm_msr to the entry, after a first entry", func() {
		boot := feed(pair.Options{Perf: true}, exit(1, msr), detail(2, arch.MSRRead, 0x1b), entry(3),
			exit(10, msr), detail(14, arch.MSRRead, 0x1b), entry(20),
			exit(30, msr), detail(31, arch.MSRRead, 0x1b), detail(33, arch.MSRWrite, 0), entry(40), exit(50, msr), entry(51)).Finish()
		Expect(rows(boot)).To(ConsistOf("vmexit msr 3 21", "msr 0x1b:R 1 6", "msr 0:W 1 7"))
	})
})

var _ = Describe("hostile traces", func() {
	It("cannot crowd the exits' own rows out with addresses", func() {
		engine, now := feed(pair.Options{}), uint64(0)
		add := func(thread int32, events ...arch.Event) {
			for _, e := range events {
				now++
				e.Time, e.Thread = now, thread
				engine.Add(&e)
			}
		}
		for i := range uint64(1<<17 + 10) {
			add(int32(1+i>>12), exit(0, 0x400), detail(0, arch.MMIOWrite, i), entry(0))
		}
		add(1, exit(0, hlt), entry(0))
		Expect(engine.Finish().Rows).To(ContainElement(And(HaveField("Reason", "hlt"), HaveField("Idle", true))))
	})

	It("cannot make an exit of centuries with a damaged stamp", func() {
		boot := paired(exit(1, cpuid), entry(3), exit(5, cpuid), entry(1<<63), exit(9, cpuid), entry(10))
		Expect(rows(boot)).To(ConsistOf("vmexit cpuid 2 3"))
		Expect(boot.Losses.Gaps).To(BeEquivalentTo(1))
	})
})

var _ = It("lists a vCPU's long exits by its thread's name while it reads", func() {
	var long []result.Exit
	engine := pair.New(pair.Options{VCPUs: []int{3}, Long: 1, OnLong: func(e result.Exit) { long = append(long, e) }})
	engine.NameThread(10, "CPU 3/KVM")
	for _, e := range []arch.Event{exit(1, cpuid), entry(9)} {
		engine.Add(&e)
	}
	Expect(long).To(ConsistOf(HaveField("VCPU", 3)))
})
