package output_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

// BenchmarkGrowth judges and prints recordings in which every row regressed. Ten times
// the rows should take about ten times as long.
func BenchmarkGrowth(b *testing.B) {
	for _, rows := range []int{1000, 10000} {
		of := func(cost float64) *result.Result {
			noise := testkit.Noise(uint64(cost), 0.01)
			w := testkit.Workload("w", 5, func(int) result.Boot {
				groups := make([]testkit.Exits, rows)
				for i := range groups {
					groups[i] = testkit.Exits{Reason: fmt.Sprint("reason-", i), Count: 128, Cost: cost * noise()}
				}
				return testkit.Boot(0, 0, groups...)
			})
			w.Hash = ""
			return testkit.Result(result.ClockWall, w)
		}
		base, next := of(2000), of(3000)
		for _, format := range []string{"text", "csv", "html"} {
			b.Run(fmt.Sprintf("%s/rows=%d", format, rows), func(b *testing.B) {
				write, _ := output.Formats.Lookup(format)
				for b.Loop() {
					c, err := compare.Results(base, next, compare.Options{})
					if err != nil || c.Verdict != compare.Regression || write(io.Discard, output.Report{Comparison: c}) != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
