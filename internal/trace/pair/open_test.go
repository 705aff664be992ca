package pair_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/result"
)

var _ = Describe("an exit that never ends", func() {
	open := func(boot result.Boot) (spelled []string) {
		for _, row := range boot.Rows {
			if row.Open > 0 {
				spelled = append(spelled, fmt.Sprint(row.VCPU, " ", row.Reason, " ", row.Open, " ", row.OpenTime, " ", row.Idle))
			}
		}
		return spelled
	}
	first := func(e arch.Event) arch.Event { return on(10, 0, 0, e) }
	sibling := func(e arch.Event) arch.Event { return on(11, 1, 0, e) }
	otherVM := func(e arch.Event) arch.Event {
		e.Process = 2
		return on(20, 0, 0, e)
	}
	returns := func(time, code uint64) arch.Event {
		return on(10, 0, arch.Reasoned, event(time, arch.Userspace, 0, code))
	}
	const forIO, interrupted = 2, 10

	It("lasts to the end of the trace in each of its rows, idle or not, and is not in their times", func() {
		boot := paired(first(exit(10, io)), first(entry(20)), first(exit(100, io)), first(detail(101, arch.PortOut, 0x80)), returns(102, forIO),
			sibling(exit(400, hlt)), otherVM(exit(990, cpuid)), otherVM(entry(1000)))
		Expect(open(boot)).To(ConsistOf("0 io 1 900 false", "0 0x80:POUT 1 900 false", "1 hlt 1 600 true"))
		Expect(rows(boot)).To(ConsistOf("vmexit io 1 10", "vmexit cpuid 1 10"))
	})

	It("lasts until a capture was stopped, although no event came", func() {
		Expect(open(feed(pair.Options{}, first(exit(100, io))).FinishAt(5000))).To(ConsistOf("0 io 1 4900 false"))
	})

	DescribeTable("is cut where the window ends", func(options pair.Options) {
		Expect(open(feed(options, first(exit(100, io)), sibling(exit(301, msr)), sibling(entry(900))).Finish())).To(ConsistOf("0 io 1 201 false"))
	},
		Entry("at a mark", pair.Options{Until: result.Key{Event: result.VMExit, Reason: "msr"}}),
		Entry("at a time", pair.Options{End: 301}))

	DescribeTable("is no hang when its VM has stopped", func(stop func(*pair.Engine)) {
		finish := func(events ...arch.Event) []string {
			engine := feed(pair.Options{}, first(exit(100, io)))
			stop(engine)
			for _, e := range append(events, otherVM(exit(990, cpuid)), otherVM(entry(1000))) {
				engine.Add(&e)
			}
			return open(engine.Finish())
		}
		Expect(finish()).To(BeEmpty())
		Expect(finish(sibling(exit(500, cpuid)), sibling(entry(600)))).To(ConsistOf("0 io 1 500 false"), "it is one while the VM runs on")
	},
		Entry("as the end of its thread shows", func(e *pair.Engine) { e.WillEnd(10) }),
		Entry("as its return to the VMM shows", func(e *pair.Engine) { e.Add(new(returns(101, interrupted))) }))
})
