package bochs

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

var _ = Describe("the debugger", func() {
	const start, stop, begin, end = 1, 2, 3, 4
	var (
		d      *Debugger
		orders *gbytes.Buffer
		steps  []string
		count  int
	)
	say := func(lines ...string) {
		for _, line := range lines {
			Expect(d.take(line)).To(BeTrue(), line)
		}
	}
	mark := func(number, after int, inGuest bool) {
		count += after
		say("(0) Magic breakpoint", "Next at t=5", fmt.Sprintf("(0) [0x1000] 0018:0000000000010123 (unk. ctxt): nop dword ptr ds:[rax+5] ; 0f1f806b766d%02x", number),
			fmt.Sprint("icount = ", count), fmt.Sprint("in_vmx_guest = ", inGuest), "RIP = 0xf00")
	}
	run := func(address int, code string) {
		say(fmt.Sprintf("(0).[7] [0x2000] 0010:%016x (unk. ctxt): text ds:[rax] ; %s", address, code))
	}
	BeforeEach(func() {
		orders, steps = gbytes.NewBuffer(), nil
		d = &Debugger{orders: orders, step: func(address uint64, code string, inGuest bool) {
			steps = append(steps, fmt.Sprintf("%x %x %t", address, code[len(code)-1], inGuest))
		}}
		mark(start, 0, false)
	})

	It("counts one lap, runs in with the next, and traces as many more as their length allows", func() {
		for lap := range 5 {
			mark(begin, 0, true)
			if lap == 2 {
				run(0x10, "0fa2")
				run(0xf00, "50")
				run(0xef0, "0f01c3")
				run(0x12, "90")
			}
			mark(end, 500_000, true)
		}
		mark(stop, 0, true)
		Expect(steps).To(Equal([]string{"0 1 false", "f00 c3 false", "0 3 true", "10 a2 true", "f00 50 false", "ef0 c3 false", "12 90 true", "0 4 true", "0 2 false"}))
		Expect(orders).To(gbytes.Say(`(?s)trace on\n.*trace off\n.*trace off\n`))
	})

	It("traces another lap in place of a single one that was interrupted", func() {
		for _, length := range []int{500_000, 500_000, 503_000, 500_010, 500_000} {
			mark(begin, 0, true)
			mark(end, length, true)
		}
		Expect(steps).To(Equal([]string{"0 1 false", "f00 c3 false", "0 3 true", "0 3 true", "0 4 true"}))
	})

	It("mends a line of the console that a stop has broken into", func() {
		var console []string
		for _, line := range []string{"@kvmbench out(0) Magic breakpoint", "Next at t=5", "RIP = 0xf00", " 12(0).[7] [0x2000] 0010:10 (unk. ctxt): nop ; 90", "34", "next"} {
			if text, kept := d.Sift(line); kept {
				console = append(console, text)
			}
		}
		Expect(console).To(Equal([]string{"@kvmbench out 1234", "next"}))
		Expect(string(orders.Contents())).NotTo(ContainSubstring("quit"))
	})

	It("drops the instruction at which Bochs ends, where there is no profiler", func() {
		d.step, steps = nil, nil
		run(0x10, "f4")
		Expect(steps).To(BeEmpty())
	})

	DescribeTable("traces nothing", func(length int, inGuest bool) {
		for range 4 {
			mark(begin, 0, inGuest)
			mark(end, length, inGuest)
		}
		Expect(orders.Contents()).NotTo(ContainSubstring("trace on"))
	}, Entry("of laps that are too long", 2_000_000, true), Entry("of a whole window", 1000, false))

	It("ends Bochs at any other stop, and leaves the host's lines alone", func() {
		say("icount = 9", "in_vmx_guest = false", "RIP = 0x0")
		Expect(orders.Contents()).To(HaveSuffix("quit\n"))
		Expect(d.take("@kvmbench out 0 AA==")).To(BeFalse())
	})
})
