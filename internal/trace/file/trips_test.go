package file_test

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/file"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
	"github.com/kvmbench/kvmbench/result"
)

var amd = trace{formats: []tracefmt.Format{
	format(1, "kvm_entry", "vcpu_id:4"), format(2, "kvm_exit", "exit_reason:4", "guest_rip:8", "isa:4", "info2:8", "vcpu_id:4"),
	format(3, "kvm_pio", "rw:4", "port:4"), format(4, "kvm_msr", "write:4", "ecx:4"), format(5, "kvm_mmio", "type:4", "gpa:8"),
	format(6, "kvm_userspace_exit", "reason:4", "errno:4"), format(7, "kvm_vcpu_wakeup", "ns:8"), format(8, "kvm_fpu"),
}}

// anyExit returns the events of one exit, up to its entry.
func anyExit(random *rand.Rand, vcpu uint64) []hit {
	few := func() uint64 { return random.Uint64N(3) }
	exit := func(reason, isa uint64, within ...hit) []hit {
		first := hit{1, values{"exit_reason": reason, "isa": isa, "guest_rip": few() << 12, "info2": 1<<31 | few()<<12, "vcpu_id": vcpu}}
		return slices.Concat([]hit{first}, within, []hit{{0, values{"vcpu_id": vcpu}}})
	}
	port, msr, toVMM := hit{2, values{"rw": few(), "port": few()}}, hit{3, values{"write": few(), "ecx": 1}}, hit{5, values{"reason": few()}}
	mmio := hit{4, values{"type": few(), "gpa": 1}}
	kinds := [][]hit{
		exit(0x72, 2), exit(0x78, 2), exit(0x78, 2, hit{6, values{"ns": 5}}), exit(0x7b, 2, port, toVMM), exit(0x7b, 2, port, toVMM, toVMM),
		exit(0x7c, 2, msr), append([]hit{msr}, exit(0x7c, 2)...), exit(0x400, 2), exit(0x400, 2, mmio, toVMM, mmio), exit(0x400, 2, mmio, port),
		exit(0x400, 2, mmio, mmio, mmio, mmio), exit(0, 1), exit(0x72, 2, hit{7, nil}), exit(0x72, 2)[:1], exit(0x72, 2)[1:],
	}
	return kinds[min(random.IntN(len(kinds)), random.IntN(2*len(kinds)))]
}

// anyHost returns a perf.data of vCPUs that move among CPUs, and its events in time order.
func anyHost(seed uint64, rounds int) (data []byte, events []arch.Event, lost uint64) {
	var out memoryFile
	w, random, decoder := file.NewPerfWriter(&out), rand.New(rand.NewPCG(seed, 0)), tracefmt.NewDecoder(tracefmt.Order{}, amd.formats)
	w.Begin(amd.metadata())
	cpus, moveEvery := 1+int(seed%4), []int{8, 100, 3000}[seed%3]
	onCPU, coming, now := []int{0, 1, 2, 3}[:cpus], make([][]hit, cpus), uint64(1000)
	for range rounds {
		buffers := make([][]tracefmt.Sample, 4)
		for range 1000 {
			vcpu := random.IntN(cpus)
			if random.IntN(moveEvery) == 0 {
				onCPU[vcpu] = random.IntN(len(buffers))
			}
			if len(coming[vcpu]) == 0 {
				coming[vcpu] = anyExit(random, uint64(vcpu/2))
			}
			now += random.Uint64N(20) << random.IntN(8) << (random.IntN(2000) / 1999 * 24)
			sample := tracefmt.Sample{Time: now, CPU: int32(onCPU[vcpu]), Process: int32(5 + vcpu%2), Thread: int32(7 + vcpu), Raw: amd.raw(coming[vcpu][0])}
			buffers[sample.CPU], coming[vcpu] = append(buffers[sample.CPU], sample), coming[vcpu][1:]
		}
		for _, buffer := range buffers {
			var last uint64
			for _, sample := range buffer {
				if last != 0 && last < sample.Time && random.IntN(1500) == 0 {
					w.Lost(sample.CPU, sample.Time, 1)
					events, lost = append(events, arch.Event{Kind: arch.Lost, Time: last}, arch.Event{Kind: arch.Lost, Time: sample.Time}), lost+1
					continue
				}
				w.Sample(&sample)
				var decoded [2]arch.Event
				if n := decoder.Decode(&sample, &decoded); n > 0 {
					events, last = append(events, decoded[:n]...), sample.Time
				}
			}
		}
		now++
		Expect(w.Round()).To(Succeed())
	}
	Expect(w.Finish(result.Origin{}, "")).To(Succeed())
	slices.SortStableFunc(events, func(a, b arch.Event) int { return cmp.Compare(a.Time, b.Time) })
	return out.Bytes(), events, lost
}

var _ = It("pairs a perf.data's exits where they lie just as it pairs their events one by one, in time order", func() {
	text := func(boot result.Boot) string {
		// Rows of one name and count may come in any order.
		var rows []string
		for _, row := range boot.Rows {
			one, err := json.Marshal(row)
			Expect(err).NotTo(HaveOccurred())
			rows = append(rows, string(one))
		}
		boot.Rows, boot.Warnings = nil, append(boot.Warnings, slices.Sorted(slices.Values(rows))...)
		all, err := json.Marshal(boot)
		Expect(err).NotTo(HaveOccurred())
		return string(all)
	}
	for seed := range uint64(12) {
		data, events, lost := anyHost(seed, []int{4, 4, 4, 4, 30}[seed%5]) // The long ones are read on several cores.
		middle := events[len(events)/2].Time
		for _, options := range []pair.Options{
			{}, {Outliers: true}, {Outliers: true, PIDs: []int{5}}, {VCPUs: []int{0}}, {Perf: true}, {Outliers: true, Start: middle}, {End: middle - 1000, Relative: true},
		} {
			engine := pair.New(options)
			for i := range events {
				engine.Add(&events[i])
			}
			engine.AddLost(lost)
			got, err := read(data, file.Options{Options: options})
			Expect(err).NotTo(HaveOccurred())
			Expect(text(got)).To(Equal(text(engine.Finish())), "seed %d, %+v", seed, options)
		}
	}
})
