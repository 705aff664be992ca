package file_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/internal/trace/file"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
	"github.com/kvmbench/kvmbench/result"
)

type values = testkit.EventValues

// hit is an event of the format with the given index. Hits are 10 ns apart.
type hit struct {
	format int
	values values
}

// trace is a constructed recording of one thread.
type trace struct {
	big     bool
	formats []tracefmt.Format
	hits    []hit
}

type memoryFile struct{ bytes.Buffer }

func (m *memoryFile) WriteAt(p []byte, at int64) (int, error) { return copy(m.Bytes()[at:], p), nil }

func (t trace) metadata() *tracefmt.Metadata {
	return &tracefmt.Metadata{Order: tracefmt.Order{Big: t.big}, LongSize: 8, PageSize: 4096, HeaderPage: testkit.HeaderPage, Formats: t.formats}
}

func (t trace) raw(h hit) []byte {
	return testkit.RawEvent(tracefmt.Order{Big: t.big}, t.formats[h.format], 7, h.values)
}

func (t trace) perfData() []byte {
	var data memoryFile
	w := file.NewPerfWriter(&data)
	w.Begin(t.metadata())
	for i, h := range t.hits {
		w.Sample(&tracefmt.Sample{Time: uint64(1000 + 10*i), Process: 5, Thread: 7, Raw: t.raw(h)})
	}
	if err := w.Finish(result.Origin{}, ""); err != nil {
		panic(err)
	}
	return data.Bytes()
}

// traceDat returns a version 6 file of one page.
func (t trace) traceDat() []byte {
	order := t.metadata().Order.Appender()
	var events []byte
	for _, h := range t.hits {
		raw := t.raw(h)
		header := 10<<5 | len(raw)/4
		if t.big {
			header = len(raw)/4<<27 | 10
		}
		events = append(order.AppendUint32(events, uint32(header)), raw...)
	}
	file := append(order.AppendUint32(t.metadata().Encode("6"), 1), "flyrecord\x00"...)
	for _, n := range []int{len(file) + 16, 16 + len(events), 990, len(events)} {
		file = order.AppendUint64(file, uint64(n))
	}
	return append(file, events...)
}

var format = testkit.EventFormat

var (
	x86 = trace{formats: []tracefmt.Format{
		format(1, "kvm_entry", "vcpu_id:4"), format(2, "kvm_exit", "exit_reason:4", "guest_rip:8", "isa:4"),
		format(3, "kvm_hv_hypercall", "rep_cnt:2", "code:2"), format(4, "kvm_xen_hypercall", "nr:8"),
	}, hits: []hit{
		{1, values{"exit_reason": 18, "isa": 1}}, {2, values{"code": 0xb, "rep_cnt": 9}}, {},
		{1, values{"exit_reason": 18 | 1<<27, "isa": 1}}, {3, values{"nr": 29}}, {},
		{1, values{"exit_reason": 33 | 1<<31, "isa": 1}}, {}, {1, values{"exit_reason": 0xf0f0, "isa": 2}}, {},
	}}
	s390 = trace{big: true, formats: []tracefmt.Format{
		format(1, "kvm_s390_sie_enter", "id:4"), format(2, "kvm_s390_sie_exit", "id:4", "pswaddr:8", "icptcode:1"),
		format(3, "kvm_s390_intercept_instruction", "id:4", "instruction:8"), format(4, "kvm_s390_handle_diag", "id:4", "code:2"),
		format(5, "kvm_s390_handle_sigp", "id:4", "order_code:1"), format(6, "kvm_s390_intercept_prog", "id:4", "code:2"),
	}, hits: []hit{
		{1, values{"icptcode": 4}}, {2, values{"instruction": 0x8324 << 48}}, {3, values{"code": 0x44}}, {},
		{1, values{"icptcode": 4}}, {2, values{"instruction": 0xeb00_0000_002f_0000}}, {},
		{1, values{"icptcode": 4}}, {4, values{"order_code": 4}}, {},
		{1, values{"icptcode": 8}}, {5, values{"code": 4}}, {}, {1, values{"icptcode": 0x1c}}, {},
	}}
	riscv = trace{formats: []tracefmt.Format{format(1, "kvm_entry", "pc:8"), format(2, "kvm_exit", "sepc:8", "scause:8", "stval:8")},
		hits: []hit{{1, values{"scause": 5}}, {}, {1, values{"scause": 1<<63 | 5}}, {}}}
	loong = trace{formats: []tracefmt.Format{
		format(1, "kvm_reenter", "vcpu_id:4", "pc:8"), format(2, "kvm_exit", "vcpu_id:4", "pc:8", "reason:4"), format(3, "kvm_exit_gspr", "vcpu_id:4", "inst_word:4"),
	}, hits: []hit{{1, values{"reason": 22}}, {2, values{"inst_word": 0x06488000}}, {}, {1, values{"reason": 2}}, {}}}
)

var _ = DescribeTable("a constructed trace reads alike as perf.data and trace.dat", func(t trace, want ...string) {
	Expect(figures(mustRead(t.perfData()))).To(ConsistOf(want))
	Expect(figures(mustRead(t.traceDat()))).To(ConsistOf(want))
},
	Entry("x86", x86, "vmexit,VMCALL,2,40,20,20", "hcall,HVCALL_SEND_IPI,1,20,20,20", "hcall,XEN_sched_op,1,20,20,20",
		"vmexit,INVALID_STATE FAILED_VMENTRY,1,10,10,10", "vmexit,0xf0f0,1,10,10,10"),
	Entry("s390, big-endian", s390, "vmexit,DIAG (0x44) time slice end,1,30,30,30", "vmexit,0xEB LCTLG,1,20,20,20",
		"vmexit,SIGP start,1,20,20,20", "vmexit,Prog Protection,1,20,20,20", "vmexit,Wait state,1,10,10,10"),
	Entry("RISC-V", riscv, "vmexit,LOAD_ACCESS,1,10,10,10", "vmexit,IRQ_S_TIMER,1,10,10,10"),
	Entry("LoongArch", loong, "vmexit,Idle,1,20,20,20", "vmexit,Mem Store,1,10,10,10"))

// split returns a little-endian perf.data with each sample made an unknown
// record, and the samples themselves.
func split(file []byte) (rest []byte, samples [][]byte) {
	order := binary.LittleEndian
	rest = slices.Clone(file)
	for at, end := order.Uint64(file[40:]), order.Uint64(file[40:])+order.Uint64(file[48:]); at < end; {
		size := uint64(order.Uint16(file[at+6:]))
		if order.Uint32(file[at:]) == 9 {
			samples, rest[at] = append(samples, file[at:at+size]), 200
		}
		at += size
	}
	return rest, samples
}

// compressedPipe returns the samples as "perf record -z -o -" writes them.
func (t trace) compressedPipe() []byte {
	order, file := binary.LittleEndian, t.perfData()
	record := func(kind uint32, body []byte) []byte {
		return append(order.AppendUint16(order.AppendUint16(order.AppendUint32(nil, kind), 0), uint16(8+len(body))), body...)
	}
	_, samples := split(file)
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		panic(err)
	}
	formats := t.metadata().Encode("0.6")
	return slices.Concat(order.AppendUint64([]byte("PERFILE2"), 16), record(64, file[104:][:64]),
		record(66, order.AppendUint32(nil, uint32(len(formats)))), formats, record(81, encoder.EncodeAll(slices.Concat(samples...), nil)))
}

var _ = Describe("a constructed perf.data", func() {
	It("reads alike when piped and compressed", func() {
		Expect(mustRead(x86.compressedPipe())).To(Equal(mustRead(x86.perfData())))
	})

	It("is merged by time from a folder, with one part in the newer compressed records", func() {
		header, samples := split(x86.perfData())
		var parts [2][]byte
		for i, sample := range samples {
			parts[i%2] = append(parts[i%2], sample...)
		}
		encoder, err := zstd.NewWriter(nil)
		Expect(err).NotTo(HaveOccurred())
		var compressed []byte
		for piece := range slices.Chunk(encoder.EncodeAll(parts[1], nil), 21) {
			record := [40]byte{0: 83, 6: 40, 8: byte(len(piece))}
			copy(record[16:], piece)
			compressed = append(compressed, record[:]...)
		}
		folder := GinkgoT().TempDir()
		for name, data := range map[string][]byte{"data": header, "data.0": parts[0], "data.1": compressed} {
			Expect(os.WriteFile(filepath.Join(folder, name), data, 0o600)).To(Succeed())
		}
		got, err := file.ReadFile(context.Background(), folder, file.Options{})
		Expect(err).NotTo(HaveOccurred())
		Expect(got.Workloads[0].Boots[0]).To(Equal(mustRead(x86.perfData())))
	})

	It("says what it holds when that is no exits", func() {
		_, err := read(trace{formats: []tracefmt.Format{format(1, "kvm_fpu")}, hits: []hit{{}, {}}}.perfData(), file.Options{})
		Expect(err).To(MatchError(ContainSubstring("no KVM exits, only kvm_fpu (2)")))
	})
})

// FuzzBinary covers perf.data, trace.dat, event formats and ring-buffer pages.
func FuzzBinary(f *testing.F) {
	for _, t := range []trace{x86, s390} {
		f.Add(t.perfData())
		f.Add(t.traceDat())
	}
	f.Add(x86.compressedPipe())
	f.Add(x86.traceDat7())
	options := file.Options{Options: pair.Options{Outliers: true}, Formats: recordings + "x86-6.1-killed.formats.txt"}
	f.Fuzz(func(t *testing.T, data []byte) {
		boot, err := read(data, options)
		if err != nil {
			return
		}
		r := result.Result{Origin: result.Origin{Clock: result.ClockWall}, Workloads: []result.Workload{{Name: "fuzz", Boots: []result.Boot{boot}}}}
		if err := r.Write(&bytes.Buffer{}); err != nil {
			t.Fatal(err)
		}
	})
}

// traceDat7 returns the page of traceDat in a version 7 file with no compression.
func (t trace) traceDat7() []byte {
	order := binary.LittleEndian
	old := t.traceDat()
	headers, table := bytes.Index(old, []byte("header_page")), bytes.Index(old, []byte("flyrecord"))+10
	formats := bytes.Index(old, []byte("header_event")) + len("header_event\x00") + 8 + 4
	file := append(slices.Clone(old[:headers]), "none\x00\x00--------"...)
	file[len(tracefmt.Magic)] = '7'
	firstOptions := len(file) - 8
	section := func(content []byte) []byte {
		at := order.AppendUint64(nil, uint64(len(file)))
		file = append(append(file, make([]byte, 16)...), content...)
		return at
	}
	option := func(id uint16, content []byte) []byte {
		return append(order.AppendUint32(order.AppendUint16(nil, id), uint32(len(content))), content...)
	}
	page, pageAt := old[table+16:], len(file)+16
	buffer := append(section(page), "\x00local\x00\x00\x10\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00"...)
	buffer = order.AppendUint64(order.AppendUint64(buffer, uint64(pageAt)), uint64(len(page)))
	options := section(slices.Concat(option(16, section(old[headers:formats])), option(18, section(old[formats:table])), option(3, buffer), option(0, make([]byte, 8))))
	copy(file[firstOptions:], options)
	return file
}

var _ = It("reads a version 7 trace.dat that is not compressed", func() {
	Expect(mustRead(x86.traceDat7())).To(Equal(mustRead(x86.traceDat())))
})
