package result_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/kvmbench/kvmbench/result"
)

func written(r *result.Result) string {
	var out bytes.Buffer
	Expect(r.Write(&out)).To(Succeed())
	return out.String()
}

func withRows(rows ...result.Row) *result.Result {
	return &result.Result{
		Origin:    result.Origin{Clock: result.ClockWall},
		Workloads: []result.Workload{{Name: "w", Boots: []result.Boot{{Rows: rows}}}},
	}
}

var cpuid = result.Key{Event: result.VMExit, Reason: "cpuid"}

var _ = Describe("a result file", func() {
	var clean string
	BeforeEach(func() { clean = written(withRows(result.Row{Key: cpuid, Time: distribution(100, 100, 200)})) })

	It("opens when it is compressed", func() {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		fmt.Fprint(packer, clean)
		Expect(packer.Close()).To(Succeed())
		Expect(result.Read(&packed)).To(WithTransform(written, Equal(clean)))
	})

	It("opens whole in every stored version", func() {
		samples, _ := filepath.Glob("testdata/version-*.json")
		Expect(samples).NotTo(BeEmpty())
		for _, path := range samples {
			r, err := result.ReadFile(path)
			Expect(err).NotTo(HaveOccurred())
			Expect(os.ReadFile(path)).To(MatchJSON(written(r)), path)
		}
	})

	It("survives a round trip", func() {
		forSeeds(func(values []uint64) {
			text := written(withRows(result.Row{Key: cpuid, VCPU: -1, VMMTime: values[0], Time: distribution(values...)}))
			r, err := result.Read(strings.NewReader(text))
			Expect(err).NotTo(HaveOccurred())
			Expect(written(r)).To(Equal(text))
		})
	})

	It("reads the same with CRLF, a byte-order mark, or as UTF-16", func() {
		little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		big, _ := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().String(clean)
		for _, saved := range []string{strings.ReplaceAll(clean, "\n", "\r\n"), "\xef\xbb\xbf" + clean, little, big} {
			r, err := result.Read(strings.NewReader(saved))
			Expect(err).NotTo(HaveOccurred())
			Expect(written(r)).To(Equal(clean))
		}
	})

	DescribeTable("is refused with the cause", func(from, to, message string) {
		Expect(clean).To(ContainSubstring(from))
		_, err := result.Read(strings.NewReader(strings.Replace(clean, from, to, 1)))
		Expect(err).To(MatchError(ContainSubstring(message)))
	},
		Entry("from a newer kvmbench", `"version": 1`, `"version": 99`, "upgrade kvmbench"),
		Entry("of another kind", "kvmbench-result", "other", "not a kvmbench result"),
		Entry("cut short", "\n}", "", "cut short"),
		Entry("with buckets that miss values", "100:2", "100:1", "buckets hold 2 values"),
		Entry("with a bucket past the maximum", "200:1", "900:1", "does not fit"),
		Entry("with no buckets", "100:2 200:1", "", "no buckets"),
		Entry("with an unknown clock", `"ns"`, `"ms"`, `clock "ms"`),
	)

	It("keeps the old file when the new one cannot be written", func() {
		dir := GinkgoT().TempDir()
		path := filepath.Join(dir, "r.json")
		Expect(os.WriteFile(path, []byte(clean), 0o644)).To(Succeed())
		Expect(withRows(result.Row{}).WriteFile(path)).NotTo(Succeed())
		Expect(os.ReadFile(path)).To(BeEquivalentTo(clean))
		Expect(os.ReadDir(dir)).To(HaveLen(1))
	})
})

func FuzzRead(f *testing.F) {
	sample, err := os.ReadFile("testdata/version-1.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := result.Read(bytes.NewReader(data))
		if err != nil {
			return
		}
		for _, w := range r.Workloads {
			for _, row := range w.Rows() {
				row.Time.Quantile(0.99)
				row.Time.TrimmedMean(0.1)
			}
		}
		var out bytes.Buffer
		if err := r.Write(&out); err != nil {
			t.Fatalf("what was read cannot be written: %v", err)
		}
		if _, err := result.Read(&out); err != nil {
			t.Fatalf("what was written cannot be read: %v", err)
		}
	})
}

var _ = It("masks secrets when it writes a result, and when it reads an old one", func() {
	r := withRows()
	r.Origin.Cmdline, r.Origin.QEMUArgs, r.Origin.Flags = "ro password=MARK", []string{"secret,id=s0,data=MARK"}, []string{"--qemu-arg=secret,id=s0,data=MARK"}
	r.Workloads[0].Error = "to repeat it: qemu -object secret,id=s0,data=MARK -S"
	stored := written(r)
	Expect(stored).NotTo(ContainSubstring("MARK"))
	Expect(r.Origin.QEMUArgs[0]).To(HaveSuffix("MARK"))

	old, err := result.Read(strings.NewReader(regexp.MustCompile(`masked-\w+`).ReplaceAllString(stored, "MARK")))
	Expect(err).NotTo(HaveOccurred())
	Expect(fmt.Sprint(*old)).NotTo(ContainSubstring("MARK"))
	Expect(written(old)).To(Equal(stored))
})
