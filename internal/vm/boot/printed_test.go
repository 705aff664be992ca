package boot

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/result"
)

var _ = Describe("A figure on the console", func() {
	feed := func(end, match, text string) *printed {
		p := newPrinted(&script{End: end, Figures: []catalog.Figure{{Name: "speed", Match: match, Unit: "MB/s", Higher: true}}}, nil)
		for line := range strings.SplitSeq(text, "\n") {
			fmt.Fprintln(p, line)
		}
		return p
	}

	DescribeTable("is read", func(match, text string, want float64) {
		Expect(feed("done", match, text).values()).To(Equal([]result.Figure{{Name: "speed", Value: want, Unit: "MB/s", Higher: true}}))
	},
		Entry("from the last line that has it", `([0-9.]+) MB/s`, "3 MB/s\n504.5 MB/s\ndone", 504.5),
		Entry("from the last state of a progress line", `([0-9.]+) MB/s`, "3 MB/s\r4 MB/s", 4.0),
		Entry("from the end mark's line", `([0-9.]+) MB/s`, "3 MB/s\ndone at 7 MB/s\n9 MB/s", 7.0),
		Entry("after the end mark, once", `([0-9.]+) MB/s`, "done\n8 MB/s\n9 MB/s", 8.0),
		Entry("as 0", `errors: (\d+)`, "errors: 0", 0.0),
		Entry("in colour", `speed: ([0-9.]+)`, "speed: \x1b[1;32m12\x1b[0m", 12.0),
		Entry("at the end of a sentence", `was ([0-9.]+)`, "It was 12.5.", 12.5),
		Entry("with thousands", `([0-9,.]+) MB/s`, "1,234.5 MB/s", 1234.5),
		Entry("with an exponent", `(\S+) MB/s`, "1.5e+03 MB/s", 1500.0),
		Entry("with a multiple", `IOPS=([0-9.]+k?)`, "IOPS=12.5k, BW", 12500.0),
		Entry("among commas that the pattern names", `^\d+,(\d+),`, "1,200,3", 200.0),
	)

	DescribeTable("is refused", func(match, text, why string) {
		Expect(feed("done", match, text).values()).Error().To(MatchError(And(HavePrefix("the figure speed "), ContainSubstring(why))))
	},
		Entry("when it never appears", `([0-9.]+) MB/s`, "5 GB/s\ndone", "never appeared"),
		Entry("without its thousands", `([0-9.]+) MB/s`, "1,234.5 MB/s", "only part of the number"),
		Entry("without its whole part", `(\d+) MB/s`, "12.5 MB/s", "only part of the number"),
		Entry("when .* took its first digits", `speed.*([0-9]+) MB/s`, "speed 504 MB/s", "only part of the number"),
		Entry("without its multiple", `IOPS=([0-9.]+)`, "IOPS=12.5k, BW", "only part of the number"),
		Entry("without its mantissa", `([0-9.]+) MB/s`, "1.5e+03 MB/s", "only part of the number"),
		Entry("without its sign", `([0-9.]+) MB/s`, "speed -1 MB/s", "only part of the number"),
		Entry("with a decimal comma", `([0-9,]+) MB/s`, "12,5 MB/s", "must be a number"),
		Entry("as a word", `(\S+) MB/s`, "nan MB/s", "must be a number"),
		Entry("when it is too large", `(\S+) MB/s`, "1e999 MB/s", "too large"),
	)

	It("is complete only once the end mark and the figure have both appeared", func() {
		Expect(feed("done", `(\d+)`, "1").complete).NotTo(BeClosed())
		Expect(feed("done", `(\d+)`, "done").complete).NotTo(BeClosed())
		Expect(feed("", `(\d+)`, "1\n\n2").complete).NotTo(BeClosed())
		Expect(feed("done", `(\d+)`, "1\ndone\ndone").complete).To(BeClosed())
	})
})
