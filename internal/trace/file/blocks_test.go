package file_test

import (
	"encoding/binary"
	"encoding/json"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/internal/trace/file"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
	"github.com/kvmbench/kvmbench/result"
)

// wandering returns a perf.data of several MiB, in which four vCPUs move among three CPUs.
// After each round, extra may write more.
func wandering(extra func(w *file.PerfWriter, round int, now uint64)) []byte {
	var out memoryFile
	w, random := file.NewPerfWriter(&out), rand.New(rand.NewPCG(1, 2))
	w.Begin(wanderer.metadata())
	exit, entry := wanderer.raw(hit{0, values{"ret": 2, "esr_ec": 0x24, "vcpu_pc": 0x1000}}), wanderer.raw(hit{1, nil})
	var now uint64
	var outside [4]bool
	for round := range 60 {
		var cpus [3][]tracefmt.Sample
		for range 1000 {
			now += 1 + random.Uint64N(999)
			vcpu, cpu := random.IntN(len(outside)), random.IntN(len(cpus))
			outside[vcpu] = !outside[vcpu]
			cpus[cpu] = append(cpus[cpu], tracefmt.Sample{Time: now, CPU: int32(cpu), Process: 5, Thread: int32(7 + vcpu), Raw: map[bool][]byte{true: exit, false: entry}[outside[vcpu]]})
		}
		for _, sample := range slices.Concat(cpus[:]...) {
			w.Sample(&sample)
		}
		extra(w, round, now)
		Expect(w.Round()).To(Succeed())
	}
	Expect(w.Finish(result.Origin{}, "")).To(Succeed())
	return out.Bytes()
}

var wanderer = trace{formats: []tracefmt.Format{
	testkit.EventFormat(1, "kvm_exit", "ret:4", "esr_ec:4", "vcpu_pc:8"), testkit.EventFormat(2, "kvm_entry", "vcpu_pc:8"),
}}

// A stream is read by one goroutine, a record at a time.
var _ = DescribeTable("a long perf.data, decoded on several cores, reads as it does from a pipe", func(extra func(*file.PerfWriter, int, uint64), spoil func(data []byte)) {
	order, whole := binary.LittleEndian, wandering(extra)
	data := whole[order.Uint64(whole[40:]):][:order.Uint64(whole[48:])]
	spoil(data)
	formats := wanderer.metadata().Encode("0.6")
	piped := slices.Concat(order.AppendUint64([]byte("PERFILE2"), 16), []byte{64, 0, 0, 0, 0, 0, 72, 0}, whole[104:][:64],
		order.AppendUint32([]byte{66, 0, 0, 0, 0, 0, 12, 0}, uint32(len(formats))), formats, data)
	var texts [2][]byte
	for i, input := range [][]byte{whole, piped} {
		boot, err := read(input, file.Options{Options: pair.Options{Outliers: true}})
		Expect(err).NotTo(HaveOccurred())
		Expect(boot.Rows).To(HaveLen(4))
		texts[i], err = json.Marshal(boot)
		Expect(err).NotTo(HaveOccurred())
	}
	Expect(texts[0]).To(MatchJSON(texts[1]))
},
	Entry("with losses, late names and short samples", func(w *file.PerfWriter, round int, now uint64) {
		switch round {
		case 20, 41:
			w.Lost(1, now, 9)
		case 30:
			w.Thread(5, 8, "CPU 3/KVM")
			w.Sample(&tracefmt.Sample{Time: now, Process: 5, Thread: 7, Raw: []byte{1, 0, 0, 0}})
		}
	}, func([]byte) {}),
	Entry("with what look like samples inside other records", func(*file.PerfWriter, int, uint64) {}, func(data []byte) {
		for at := 0; at < len(data); at += int(binary.LittleEndian.Uint16(data[at+6:])) {
			if at%(1<<20) > 1<<20-500 { // It takes in the samples at the start of a block.
				size := 0
				for size < 1000 {
					size += int(binary.LittleEndian.Uint16(data[at+size+6:]))
				}
				data[at] = 200
				binary.LittleEndian.PutUint16(data[at+6:], uint16(size))
			}
		}
	}),
	Entry("with damage in the middle", func(*file.PerfWriter, int, uint64) {}, func(data []byte) { clear(data[5<<19:][:200]) }),
)
