package file_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/base/decompress"
	"github.com/kvmbench/kvmbench/internal/trace/file"
	"github.com/kvmbench/kvmbench/result"
)

func TestTracefile(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "tracefile")
}

const recordings = "../../../testdata/recordings/"

func unpacked(t interface{ Fatal(...any) }, name string) []byte {
	packed, err := os.ReadFile(recordings + name)
	if err != nil {
		t.Fatal(err)
	}
	r, err := decompress.Reader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func read(data []byte, options file.Options) (result.Boot, error) {
	options.Stdin = bytes.NewReader(data)
	trace, err := file.ReadFile(context.Background(), "-", options)
	if err != nil {
		return result.Boot{}, err
	}
	return trace.Workloads[0].Boots[0], nil
}

func mustRead(data []byte) result.Boot {
	GinkgoHelper()
	boot, err := read(data, file.Options{})
	Expect(err).NotTo(HaveOccurred())
	return boot
}

// figures spells each row as its kind, reason, count, total, minimum and maximum.
func figures(boot result.Boot) (rows []string) {
	for _, row := range result.Merge(boot.Rows) {
		rows = append(rows, fmt.Sprintf("%s,%s,%d,%d,%d,%d", row.Event, row.Reason, row.Time.Count, row.Time.Sum, row.Time.Min, row.Time.Max))
	}
	return rows
}

var _ = DescribeTable("a trace.dat gives its known figures", func(name, answers string) {
	want, err := csv.NewReader(bytes.NewReader(unpacked(GinkgoT(), answers))).ReadAll()
	Expect(err).NotTo(HaveOccurred())
	boot := mustRead(unpacked(GinkgoT(), name))
	for _, row := range want[1:] {
		Expect(figures(boot)).To(ContainElement(strings.Join(row[:6], ",")))
	}
	Expect(boot.Warnings).To(BeEmpty())
	Expect(boot.Losses).To(Equal(result.Losses{Unfinished: 1}))
},
	Entry("version 6", "x86-6.1-micro.v6.trace.dat.xz", "x86-6.1-micro.trace.expected.csv"),
	Entry("version 7, compressed", "power-6.1-micro.trace.dat.xz", "power-6.1-micro.trace.expected.csv"))

var _ = Describe("a real perf.data", func() {
	recording := func(name string) []byte { return unpacked(GinkgoT(), "x86-6.1-"+name+".perf.data.xz") }
	formats := file.Options{Formats: recordings + "x86-6.1-killed.formats.txt"}

	It("is read in pipe mode", func() {
		boot := mustRead(recording("pipe"))
		Expect(figures(boot)).To(ContainElements(HavePrefix("vmexit,npf,916,"), HavePrefix("vmexit,io,548,"), HavePrefix("vmexit,interrupt,50,")))
		Expect(boot.Losses).To(Equal(result.Losses{Unfinished: 1}))
		Expect(boot.Warnings).To(BeEmpty())
	})

	It("counts lost samples once, though perf tells of them twice", func() {
		Expect(mustRead(recording("lost")).Losses.Lost).To(Equal(uint64(3710)))
	})

	It("is recovered after a kill with the right formats, and refused with others", func() {
		boot, err := read(recording("killed"), formats)
		Expect(err).NotTo(HaveOccurred())
		Expect(figures(boot)).To(ContainElement(HavePrefix("vmexit,hypercall,300,")))
		Expect(boot.Warnings).To(ConsistOf(ContainSubstring("killed")))

		other := filepath.Join(GinkgoT().TempDir(), "formats")
		for _, change := range [][2]string{{"ID: 1", "ID: 2"}, {"vcpu_id;\toffset:", "vcpu_id;\toffset:1"}} {
			Expect(os.WriteFile(other, bytes.ReplaceAll(unpacked(GinkgoT(), "x86-6.1-killed.formats.txt"), []byte(change[0]), []byte(change[1])), 0o600)).To(Succeed())
			_, err = read(recording("killed"), file.Options{Formats: other})
			Expect(err).To(MatchError(ContainSubstring("do not match it")))
		}
	})

	It("reads alike through gzip and zstd, and keeps what comes before a cut", func() {
		data := recording("pipe")
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		Expect(w.Write(data)).To(Equal(len(data)))
		Expect(w.Close()).To(Succeed())
		encoder, err := zstd.NewWriter(nil)
		Expect(err).NotTo(HaveOccurred())
		plain, err := json.Marshal(mustRead(data))
		Expect(err).NotTo(HaveOccurred())
		Expect(json.Marshal(mustRead(zipped.Bytes()))).To(Equal(plain))
		Expect(json.Marshal(mustRead(encoder.EncodeAll(data, nil)))).To(Equal(plain))
		Expect(mustRead(zipped.Bytes()[:zipped.Len()/2]).Warnings).To(ContainElement(ContainSubstring("cut short")))
	})

	It("stops when its context ends", func() {
		ctx, cancel := context.WithCancel(context.Background())
		blocked, _ := io.Pipe()
		go cancel()
		_, err := file.ReadFile(ctx, "-", file.Options{Stdin: blocked})
		Expect(err).To(MatchError(context.Canceled))
	})
})

var _ = DescribeTable("a file cut anywhere gives a warning or a refusal", func(name string) {
	data := unpacked(GinkgoT(), name)
	for _, size := range []int{0, 7, 20, 200, len(data)/2 + 1, len(data) - 9001} {
		if boot, err := read(data[:size], file.Options{}); err == nil {
			Expect(boot.Warnings).NotTo(BeEmpty(), "cut to %d bytes", size)
		}
	}
},
	func(name string) string { return name },
	Entry(nil, "x86-6.1-pipe.perf.data.xz"), Entry(nil, "x86-6.1-micro.v6.trace.dat.xz"), Entry(nil, "power-6.1-micro.trace.dat.xz"))
