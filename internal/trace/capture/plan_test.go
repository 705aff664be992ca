package capture

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
	"github.com/kvmbench/kvmbench/result"
)

var _ = Describe("the buffers of a host with 384 CPUs", func() {
	sized := func(o Options) *plan {
		p := &plan{Options: &o}
		p.sizeBuffers(384)
		return p
	}
	large := 32 << 20 / os.Getpagesize()

	It("are large only where a vCPU runs, and those give way first", func() {
		p := sized(Options{Pages: large, Busy: []int{383}})
		Expect([]int{p.bufferSize(383), p.bufferSize(0)}).To(Equal([]int{32 << 20, 1 << 20}))
		Expect(p.shrink()).To(BeTrue())
		Expect([]int{p.bufferSize(383), p.bufferSize(0)}).To(Equal([]int{16 << 20, 1 << 20}))
	})

	It("all keep a size that the user chose", func() {
		p := sized(Options{Pages: large})
		Expect(p.shrink()).To(BeFalse())
		Expect(p.bufferSize(0)).To(Equal(32 << 20))
	})
})

var _ = It("traces entries, and nothing else, on the CPUs that were not chosen", func() {
	entry, exit := testkit.EventFormat(1, "kvm_entry", "vcpu_id:4"), testkit.EventFormat(2, "kvm_exit", "exit_reason:4", "guest_rip:8", "isa:4")
	p := &plan{Options: &Options{CPUs: []int{1}}, cpus: []int{1}, elsewhere: map[int32]bool{0: true, 2: true}}
	p.metadata.Formats = []tracefmt.Format{exit, entry}
	parts := p.parts()
	Expect(parts).To(HaveLen(2))
	Expect(parts[1].cpus).To(Equal([]int{0, 2}))
	Expect(parts[1].metadata.Formats).To(ConsistOf(entry))

	By("ending an exit there, and leaving out the exits that begin there")
	s := &Session{plan: p, method: silent{}, decoder: tracefmt.NewDecoder(tracefmt.Native, p.metadata.Formats), engine: pair.New(pair.Options{}),
		tasks: map[int32]task{7: {}}}
	s.sorter = pair.NewSorter(s.engine, maxHeld)
	at := func(time uint64, cpu, thread int32, format tracefmt.Format) {
		s.sample(&tracefmt.Sample{Time: time, CPU: cpu, Raw: testkit.RawEvent(tracefmt.Native, format, 0, testkit.EventValues{"isa": 1}), Thread: thread})
	}
	at(100, 1, 7, exit)
	at(130, 2, 7, entry)
	at(500, 2, 7, entry)
	at(600, 0, 8, entry)
	at(700, 0, 8, entry)
	at(900, 1, 7, entry)
	boot, err := s.Take()
	Expect(err).NotTo(HaveOccurred())
	Expect(boot.Rows).To(ConsistOf(And(HaveField("Time.Count", uint64(1)), HaveField("Time.Sum", uint64(30)))))
	Expect(boot.Losses).To(Equal(result.Losses{Unpaired: 1}), "the last entry's exit was not traced")
})
