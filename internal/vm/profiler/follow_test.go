package profiler

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/vm/initramfs"
	"github.com/kvmbench/kvmbench/internal/vm/profiler/symbols"
	"github.com/kvmbench/kvmbench/result"
)

func TestProfile(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "profile")
}

const (
	nop, ret, wrmsr, locked, vmrun = "\x90", "\xc3", "\x0f\x30", "\xf0\xff\x00", "\x0f\x01\xd8"

	text = 0xffffffff81000000
)

var (
	x86       = instruction.For("amd64")
	functions = strings.Fields("loop handle enter lock schedule idle_thread do_idle tick srso_return_thunk _raw_write_lock _raw_write_lock_irq _raw_write_unlock down_write kvm_vcpu_halt end")
)

// machine writes the stream that the plug-in would for a made-up kernel.
type machine struct {
	stream []byte
	blocks map[string]uint32
}

func (m *machine) word(w uint32) { m.stream = binary.NativeEndian.AppendUint32(m.stream, w) }

func (m *machine) runAt(address, memory uint64, code ...string) {
	key := fmt.Sprint(address, memory, code)
	if _, known := m.blocks[key]; !known {
		m.blocks[key] = uint32(len(m.blocks))
		m.word(1<<32 - 1)
		for _, field := range []uint64{address, memory, uint64(len(code))} {
			m.stream = binary.NativeEndian.AppendUint64(m.stream, field)
		}
		for _, bytes := range code {
			m.stream = append(append(m.stream, byte(len(bytes))), bytes...)
		}
	}
	m.word(m.blocks[key])
}

func addressOf(function string, offset uint64) uint64 {
	for i, name := range functions {
		if name == function {
			return text + uint64(i)<<8 + offset
		}
	}
	panic(function)
}

func (m *machine) run(function string, offset uint64, code ...string) {
	m.runAt(addressOf(function, offset), addressOf(function, offset)-text+0x1000000, code...)
}

// inGuest runs a guest's copy of the same kernel, which lies elsewhere in memory.
func (m *machine) inGuest(function string, offset uint64, code ...string) {
	m.runAt(addressOf(function, offset), addressOf(function, offset)-text+0x7000000, code...)
}

func (m *machine) mark(mark instruction.Mark) { m.run("loop", 0xf0+uint64(mark), x86.Marks[mark]) }
func (m *machine) switchTo(cpu uint32)        { m.word(1<<32 - 4); m.word(cpu) }
func (m *machine) leaveEarly()                { m.word(1<<32 - 2) }

// profileOf runs an operation once unmarked, and then in laps.
func profileOf(laps Laps, n int, operation func(m *machine, lap int)) *result.Profile {
	GinkgoHelper()
	return takenOf(laps, n, operation).Profile
}

func takenOf(laps Laps, n int, operation func(m *machine, lap int)) Taken {
	GinkgoHelper()
	m := &machine{blocks: map[string]uint32{}}
	m.mark(instruction.Start)
	m.run("loop", 1, nop)
	operation(m, -1)
	for i := range n {
		m.mark(instruction.Begin)
		operation(m, i)
		m.mark(instruction.End)
	}
	m.mark(instruction.Stop)

	var kallsyms strings.Builder
	for _, name := range functions {
		fmt.Fprintf(&kallsyms, "%x T %s\n", addressOf(name, 0), name)
	}
	kernel, err := symbols.NewKernel(kallsyms.String(), nil)
	Expect(err).NotTo(HaveOccurred())
	h := &host{set: x86, kernel: kernel, guest: symbols.NewObject("guest").Function(instruction.Guest)}
	var done *recording
	f := &follower{set: x86, next: func() *space { return &space{host: h} }, done: func(r *recording) { done = r }}
	Expect(readBlocks(bytes.NewReader(m.stream), f)).To(MatchError(io.EOF))
	p, err := done.summarize(laps)
	Expect(err).NotTo(HaveOccurred())
	return p
}

func outline(p *result.Profile) (lines []string) {
	for _, f := range p.Frames {
		line := fmt.Sprintf("%s%s %.4g/%.4g", strings.Repeat(" ", f.Depth), f.Function, f.Instructions, f.Calls)
		if f.Costly != nil {
			line += strings.TrimPrefix(fmt.Sprint(f.Costly), "map")
		}
		lines = append(lines, line)
	}
	return lines
}

var _ = Describe("coverage", func() {
	It("has the functions of KVM that the host ran, in a lap or not, and none that only a guest ran", func() {
		var kallsyms strings.Builder
		names := slices.Concat([]string{"kvmclock_init"}, slices.Repeat([]string{"other"}, 150),
			strings.Fields("kvm_dev_ioctl __traceiter_kvm_exit helper io_interception npf_interception.cold vcpu_enter schedule"))
		for i, name := range names {
			fmt.Fprintf(&kallsyms, "%x T %s\n", text+uint64(i)<<8, name)
		}
		kernel, err := symbols.NewKernel(kallsyms.String(), nil)
		Expect(err).NotTo(HaveOccurred())
		h, m := &host{set: x86, kernel: kernel}, &machine{blocks: map[string]uint32{}}
		run := func(name string, memory uint64, code string) {
			offset := uint64(slices.Index(names, name)) << 8
			m.runAt(text+offset, memory+offset, code)
		}
		m.mark(instruction.Start)
		run("vcpu_enter", 0, vmrun)
		run("helper", 1<<30, nop)
		run("io_interception", 0, ret)
		var c Coverage
		c.list(h)
		Expect(c.Functions()).Error().To(MatchError(ContainSubstring("saw none")))
		Expect(readBlocks(bytes.NewReader(m.stream), &follower{set: x86, next: func() *space { return &space{host: h} }, coverage: &c})).To(MatchError(io.EOF))
		Expect(c.Functions()).To(Equal([]Covered{
			{"helper", "vmlinux", false, false}, {"io_interception", "vmlinux", true, true}, {"kvm_dev_ioctl", "vmlinux", false, false},
			{"npf_interception", "vmlinux", true, false}, {"vcpu_enter", "vmlinux", false, true},
		}))
	})
})

var median = Laps{Ops: 1, From: 0.5, To: 0.5, RoundTrip: 1}

var _ = Describe("following the plug-in's stream", func() {
	It("counts each function under its caller, with thunks aside", func() {
		p := profileOf(median, 3, func(m *machine, _ int) {
			m.run("loop", 1, nop, nop)
			m.run("handle", 0, nop)
			m.run("lock", 0, locked, nop)
			m.run("srso_return_thunk", 0, ret)
			m.run("handle", 9, wrmsr, ret)
			m.run("loop", 5, nop)
			m.run("lock", 0, locked, nop)
			m.run("srso_return_thunk", 0, ret)
			m.run("loop", 9, nop)
		})
		Expect(outline(p)).To(Equal([]string{"loop 4/0", " handle 3/1[wrmsr:1]", "  lock 2/1[locked:1]", " lock 2/1[locked:1]", "srso_return_thunk 2/2"}))
		Expect(p.Costly).To(And(HaveKeyWithValue("wrmsr", 1.0), HaveKeyWithValue("locked", 2.0), HaveKeyWithValue("verw", 0.0)))
		Expect(p.CostlyTotal).To(Equal(map[string]uint64{"wrmsr": 3, "locked": 6}))
		Expect(p.Ops).To(BeEquivalentTo(3))
	})

	It("counts a block that a fault cut short only as far as it ran", func() {
		p := profileOf(median, 3, func(m *machine, _ int) {
			m.run("loop", 1, nop, nop, nop, wrmsr, nop)
			m.leaveEarly()
			m.run("tick", 0, ret)
			m.run("loop", 3, nop, wrmsr, nop)
		})
		Expect(outline(p)).To(Equal([]string{"loop 5/0[wrmsr:1]", " tick 1/1"}))
	})

	It("tells a guest from the host although their code has the same addresses", func() {
		p := profileOf(median, 3, func(m *machine, _ int) {
			m.run("enter", 0, nop, vmrun)
			m.inGuest("handle", 0, wrmsr, nop)
			m.inGuest("enter", 0, nop, vmrun)
			m.inGuest("enter", 4, nop, ret)
			m.run("enter", 4, nop, ret)
			m.run("loop", 1, nop)
		})
		Expect(outline(p)).To(Equal([]string{"loop 1/0", " enter 4/1", "  [guest] 6/0"}))
		Expect(p.CostlyTotal).To(BeEmpty())
	})

	It("follows each CPU by itself, while one is in a guest and another in the host", func() {
		p := profileOf(median, 3, func(m *machine, _ int) {
			m.run("enter", 0, nop, vmrun)
			m.switchTo(1)
			m.run("tick", 1, nop)
			m.run("lock", 0, locked)
			m.switchTo(0)
			m.inGuest("handle", 0, wrmsr, nop)
			m.switchTo(1)
			m.run("lock", 3, ret)
			m.run("tick", 5, nop)
			m.switchTo(0)
			m.run("enter", 4, nop, ret)
			m.run("loop", 1, nop)
		})
		Expect(outline(p)).To(Equal([]string{"loop 1/0", " enter 4/1", "  [guest] 2/0", "tick 2/0", " lock 2/1[locked:1]"}))
	})

	DescribeTable("is steady while the typical lap is like the shorter ones", func(interrupted int, steady bool) {
		Expect(takenOf(median, 31, func(m *machine, lap int) {
			if lap < interrupted {
				m.run("tick", 0, ret)
			}
			m.run("loop", 1, nop)
		}).Steady).To(Equal(steady))
	}, Entry(nil, 12, true), Entry(nil, 18, false))

	It("does not count a class of calls whose functions the kernel lacks", func() {
		p := profileOf(median, 3, func(m *machine, _ int) { m.run("loop", 1, nop) })
		Expect(p.Costly).To(And(HaveKeyWithValue("exclusive-lock", 0.0), Not(HaveKey("mutex")), Not(HaveKey("rcu-wait"))))
	})

	It("keeps the call paths of two threads apart, and counts the rest of the round trip as idle", func() {
		p := profileOf(Laps{Ops: 1, From: 0.5, To: 0.5, RoundTrip: 100}, 3, func(m *machine, _ int) {
			m.run("handle", 0, nop)
			m.run("schedule", 0, ret)
			m.run("idle_thread", 5, nop)
			m.run("do_idle", 0, ret)
			m.run("idle_thread", 9, nop)
			m.run("schedule", 0, ret)
			m.run("handle", 5, ret)
			m.run("loop", 1, nop)
		})
		Expect(outline(p)).To(Equal([]string{"idle_thread 2/0", " do_idle 1/1", " schedule 1/1", "loop 1/0", " handle 2/1", "  schedule 1/1", "[idle] 92/0"}))
	})

	It("leaves a timer tick out of the typical operation, and in the totals", func() {
		p := profileOf(Laps{Ops: 1, From: 0.05, To: 0.15, RoundTrip: 1}, 100, func(m *machine, lap int) {
			if lap%4 != 0 {
				m.run("tick", 0, wrmsr, ret)
			}
			m.run("loop", 1, nop)
		})
		Expect(outline(p)).To(Equal([]string{"loop 1/0"}))
		Expect(p.Costly["wrmsr"]).To(BeZero())
		Expect(p.CostlyTotal["wrmsr"]).To(BeEquivalentTo(75))
	})

	It("charges a costly call to its caller once, and leaves out the cheap instructions of halt polling", func() {
		p := profileOf(median, 3, func(m *machine, _ int) {
			m.run("_raw_write_lock_irq", 0, nop)
			m.run("_raw_write_lock", 0, ret)
			m.run("loop", 1, nop)
			m.run("kvm_vcpu_halt", 0, locked, wrmsr, ret)
			m.run("loop", 5, nop)
		})
		Expect(p.Frames[0].Costly).To(Equal(map[string]float64{"exclusive-lock": 1, "lock-held": 2}))
		Expect(p.CostlyTotal).To(Equal(map[string]uint64{"exclusive-lock": 3, "lock-held": 21, "wrmsr": 3}))
	})

	It("tells a write to one MSR from that to another, also in a function that is given its number", func() {
		const toECX, toEDI, ibpb, efer, other = "\xb9", "\xbf", "\x49\x00\x00\x00", "\x80\x00\x00\xc0", "\x34\x12\x00\x00"
		p := profileOf(median, 3, func(m *machine, _ int) {
			m.run("loop", 1, toECX+ibpb, nop, wrmsr)
			for i, code := range []string{nop, toEDI + efer, toEDI + other} {
				if i > 0 {
					m.run("loop", uint64(16*i), code)
				}
				m.run("handle", 0, nop, wrmsr)
				m.run("handle", 3, ret)
				m.run("loop", 99, nop)
			}
		})
		Expect(outline(p)).To(Equal([]string{"loop 8/0[wrmsr-ibpb:1]", " handle 9/3[wrmsr:2 wrmsr-efer:1]"}))
		Expect(p.CostlyTotal).To(Equal(map[string]uint64{"wrmsr": 12, "wrmsr-ibpb": 3, "wrmsr-efer": 3}))
		Expect(p.Hardware).To(Equal(&result.Work{Instructions: 17, Costly: map[string]float64{"wrmsr": 2, "wrmsr-ibpb": 1, "wrmsr-efer": 1}}))
	})
})

var _ = Describe("a profiler", func() {
	It("says why an emulator cannot load the plug-in, and adds no arguments", func(ctx context.Context) {
		var p Profiler
		defer p.Close()
		refuses := []string{"sh", "-c", "echo 'qemu: -plugin: invalid option' >&2; exit 1"}
		Expect(p.Attach(ctx, refuses, Lab{Arch: "amd64", Scratch: GinkgoT().TempDir()})).To(BeEmpty())
		Expect(p.Take()).Error().To(MatchError(Or(ContainSubstring("(qemu: -plugin: invalid option)"), ContainSubstring("no build of its plug-in"))))
	})

	It("reads the code among a process's mappings", func() {
		Expect(codeIn(`555555554000-555555556000 r--p 00000000 00:02 7 /usr/bin/qemu
555555556000-555555557000 r-xp 00002000 00:02 7                          /opt/my qemu
7ffff7000000-7ffff7001000 rwxp 00000000 00:00 0 
`)).To(Equal([]mapping{{0x555555556000, 0x555555557000, 0x2000, "/opt/my qemu"}}))
	})

	It("names a program that has yet to start by its own code, and no code after another's", func() {
		path, err := os.Executable()
		Expect(err).NotTo(HaveOccurred())
		h := &host{Lab: Lab{Files: initramfs.New()}, programs: map[string]*symbols.Object{}, stray: &symbols.Function{Name: "stray"}}
		h.programs[path] = symbols.NewProgram("vmm", path)
		s := &space{host: h, programs: loaded(path, x86.Programs)}
		Expect(s.programs).NotTo(BeEmpty())
		code, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		m := s.programs[0]
		middle := (m.End - m.Start) / 2
		Expect(s.find(m.Start+middle, code[m.Offset+middle:][:16]).Object.Name).To(Equal("vmm"))
		Expect(s.find(m.Start+middle, []byte("another program")).Name).To(Equal("stray"))
	})

	It("sends only the names of the kernel's own functions", func() {
		Expect(coreFunctions("10 T __pfx_f\n20 T f\n28 t $x\n30 D data\n40 t g\t[kvm]\n50 W weak\n")).To(Equal("20 T f\n50 W weak\n"))
	})
})

var _ = DescribeTable("what runs under a lock is counted", func(release func(m *machine), held float64) {
	p := profileOf(Laps{Ops: 1, RoundTrip: 1}, 3, func(m *machine, _ int) {
		m.run("handle", 0, nop)
		m.run("_raw_write_lock", 0, locked, ret)
		m.run("handle", 8, nop)
		m.run("tick", 0, nop, nop, nop, ret)
		m.run("handle", 16, nop)
		release(m)
		m.run("handle", 24, nop, ret)
		m.run("loop", 8, nop)
	})
	Expect(p.Costly).To(HaveKeyWithValue(instruction.LockHeld, held))
},
	Entry("until it is released", func(m *machine) { m.run("_raw_write_unlock", 0, ret) }, 8.0),
	Entry("until its holder returns, where the release is inlined", func(*machine) {}, 10.0))
