package pair_test

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/result"
)

var _ = Describe("a batch", func() {
	const handedAfter = 100
	of := func(events ...arch.Event) []arch.Event {
		for i := range events {
			events[i].Process, events[i].Thread, events[i].VCPU = 7, 8, 1
		}
		return events
	}
	port := of(arch.Event{Kind: arch.Exit, Set: arch.VMX, Code: 30, Address: 0x1000}, arch.Event{Kind: arch.Detail, Set: arch.PortOut, Code: 0x80}, arch.Event{Kind: arch.Userspace})
	asJSON := func(boot result.Boot) string {
		// A batch does not say when its exits began, or how one exit's time was split.
		for i := range boot.Rows {
			boot.Rows[i].OverTime = nil
		}
		for i := range boot.Slowest {
			boot.Slowest[i].VMMTime = 0
		}
		text, err := json.Marshal(result.Boot{Rows: boot.Rows, Sites: boot.Sites, Slowest: boot.Slowest, Losses: boot.Losses, Warnings: boot.Warnings})
		Expect(err).NotTo(HaveOccurred())
		return string(text)
	}

	DescribeTable("gives what its events give one by one", func(events []arch.Event, times ...int) {
		single, batched := pair.New(pair.Options{Outliers: true}), pair.New(pair.Options{Outliers: true})
		batch := pair.Batch{Events: events, Count: uint64(len(times)), Min: uint64(times[0]), Max: uint64(times[len(times)-1])}
		now := uint64(1000)
		for _, took := range times {
			for i := range events {
				events[i].Time = now + handedAfter*uint64(min(i, 1))
				single.Add(&events[i])
			}
			now += uint64(took)
			single.Add(&of(arch.Event{Kind: arch.Entry, Time: now})[0])
			batched.AddSlow(events, uint64(took))
			batch.Sum, batch.VMMTime = batch.Sum+uint64(took), batch.VMMTime+uint64(took)-handedAfter
		}
		batched.AddBatch(&batch)
		events[0].Time = now
		single.Add(&events[0])
		batched.AddOpen(events[:1], 0)
		Expect(asJSON(batched.Finish())).To(MatchJSON(asJSON(single.Finish())))
	},
		Entry("for a port in the VMM", port, 2000, 2020, 2020, 2050),
		Entry("for one stall", port, 3_000_000),
		Entry("for a halt", of(arch.Event{Kind: arch.Exit, Set: arch.VMX, Code: 12}), 5_000_000, 5_000_100),
		Entry("for an idle hypercall", of(arch.Event{Kind: arch.Exit, Set: arch.PowerTrap, Code: 0xc00}, arch.Event{Kind: arch.Detail, Set: arch.PowerCall, Code: 0xe0}), 9_000_000),
	)

	It("counts a detail that had no room as other, and a second detail without its exit", func() {
		e := pair.New(pair.Options{})
		e.AddBatch(&pair.Batch{Events: port[:2], Count: 2, Sum: 20, Min: 10, Max: 10, NoDetail: true})
		e.AddBatch(&pair.Batch{Events: port[:2], Count: 1, Sum: 10, Min: 10, Max: 10, DetailOnly: true})
		counts := map[string]uint64{}
		for _, row := range e.Finish().Rows {
			counts[row.Reason] += row.Time.Count
		}
		Expect(counts).To(Equal(map[string]uint64{"IO_INSTRUCTION": 2, "other": 2, "0x80:POUT": 1}))
	})
})
