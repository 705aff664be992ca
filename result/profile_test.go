package result_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

var _ = Describe("a stored profile", func() {
	profile := &result.Profile{
		Ops: 496, Costly: map[string]float64{"wrmsr": 1, "fence": 0}, CostlyTotal: map[string]uint64{"wrmsr": 497},
		Frames: []result.Frame{
			{Instructions: 10.0625, Object: "my 100% qemu", Function: "[unnamed from main]"},
			{Depth: 1, Instructions: 3, Calls: 1, Object: "kvm.ko", Function: "run", Costly: map[string]float64{"wrmsr": 1}},
		},
		Lines: []result.Line{{Frame: 1, Instructions: 3, Places: []result.Place{{Function: "run", Line: 7}, {Function: "inlined", File: 1, Line: 9}}}},
		Files: []string{"x86.c", "msr.h"},
	}
	written := func() string {
		w := testkit.Loop("cpuid", 1, 3000, func() float64 { return 1 })
		w.Boots[0].Profile = profile
		var out bytes.Buffer
		Expect(testkit.Result(result.ClockInstructions, w).Write(&out)).To(Succeed())
		return out.String()
	}

	packed := regexp.MustCompile(`"tree": "(.*)"`)
	// unpacked has the tree's fields in its place, as "base64 -d | gunzip" gives them.
	unpacked := func() string {
		text := written()
		unpacker, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed.FindStringSubmatch(text)[1])))
		Expect(err).NotTo(HaveOccurred())
		fields, err := io.ReadAll(unpacker)
		Expect(err).NotTo(HaveOccurred())
		return packed.ReplaceAllLiteralString(text, strings.Trim(string(fields), "{}\n"))
	}

	It("reads back as it was written, with its tree compressed or not", func() {
		Expect(unpacked()).To(And(ContainSubstring(`"1 3 1 kvm.ko run wrmsr=1"`), ContainSubstring(`"1 3 run 0 7 inlined 1 9"`)))
		for _, text := range []string{written(), unpacked()} {
			r, err := result.Read(strings.NewReader(text))
			Expect(err).NotTo(HaveOccurred())
			Expect(r.Workloads[0].Boots[0].Profile).To(Equal(profile))
		}
	})

	It("is refused with a tree that is cut short", func() {
		tree := packed.FindStringSubmatch(written())[1]
		_, err := result.Read(strings.NewReader(strings.Replace(written(), tree, tree[:len(tree)-8], 1)))
		Expect(err).To(And(MatchError(result.ErrDamaged), MatchError(ContainSubstring("tree is damaged"))))
	})

	DescribeTable("is refused when damaged", func(old, damaged, message string) {
		Expect(unpacked()).To(ContainSubstring(old))
		_, err := result.Read(strings.NewReader(strings.Replace(unpacked(), old, damaged, 1)))
		Expect(err).To(MatchError(ContainSubstring(message)))
	},
		Entry(nil, "1 3 1 kvm.ko run wrmsr=1", "1 3 1 kvm.ko", "is damaged"),
		Entry(nil, "1 3 1 kvm.ko", "1 NaN 1 kvm.ko", "is damaged"),
		Entry(nil, "wrmsr=1", "wrmsr", "is damaged"),
		Entry(nil, "1 3 1 kvm.ko", "2 3 1 kvm.ko", "has no caller"),
		Entry(nil, "1 3 run 0 7", "2 3 run 0 7", "no frame or file"),
		Entry(nil, "inlined 1 9", "inlined 2 9", "no frame or file"),
		Entry(nil, `"fence": 0`, `"fence": -1`, "negative"))
})
