package pair_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
)

var _ = Describe("the sorter", func() {
	add := func(sorter *pair.Sorter, events ...arch.Event) {
		for _, e := range events {
			sorter.Next()[0] = e
			sorter.Keep(1)
		}
	}

	It("pairs alike however events are spread over CPUs and rounds", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			direct, sorted := pair.New(pair.Options{}), pair.New(pair.Options{})
			sorter := pair.NewSorter(sorted, 1<<20)
			cpus := make([][]arch.Event, rapid.IntRange(1, 5).Draw(t, "cpus"))
			next := 0
			readOne := func() {
				add(sorter, cpus[next]...)
				cpus[next], next = nil, (next+1)%len(cpus)
				if next == 0 {
					sorter.Round()
				}
			}
			var now uint64
			for range rapid.IntRange(0, 200).Draw(t, "events") {
				now += rapid.Uint64Range(1, 9).Draw(t, "step")
				e := rapid.SampledFrom([]arch.Event{exit(now, cpuid), exit(now, io), detail(now, arch.PortIn, 1), entry(now), entry(now)}).Draw(t, "event")
				e.Thread = rapid.SampledFrom([]int32{1, 2, 257}).Draw(t, "thread")
				direct.Add(&e)
				cpu := rapid.IntRange(0, len(cpus)-1).Draw(t, "cpu")
				cpus[cpu] = append(cpus[cpu], e)
				if rapid.Bool().Draw(t, "read") {
					readOne()
				}
			}
			for range cpus {
				readOne()
			}
			sorter.Flush()
			want, got := direct.Finish(), sorted.Finish()
			NewWithT(t).Expect(rows(got)).To(ConsistOf(rows(want)))
			NewWithT(t).Expect(got.Losses).To(Equal(want.Losses))
		})
	})

	It("pairs nothing across a gap, even on another CPU", func() {
		engine := pair.New(pair.Options{})
		sorter := pair.NewSorter(engine, 1<<10)
		add(sorter, entry(50))
		add(sorter, exit(10, cpuid))
		sorter.Gap(10, 90, 2)
		sorter.Flush()
		boot := engine.Finish()
		Expect(boot.Rows).To(BeEmpty())
		Expect(boot.Losses.Lost).To(Equal(uint64(2)))
	})

	It("keeps the order of equal times, and holds no more than its limit", func() {
		engine := pair.New(pair.Options{})
		sorter := pair.NewSorter(engine, 1<<14)
		for i := range uint64(40_000) {
			add(sorter, exit(i, cpuid), entry(i+1))
		}
		Expect(engine.Exits()).To(BeNumerically(">", 9000))
		sorter.Flush()
		Expect(rows(engine.Finish())).To(ConsistOf("vmexit cpuid 40000 40000"))
	})
})
