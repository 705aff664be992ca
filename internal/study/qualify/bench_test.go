package qualify

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kvmbench/kvmbench/internal/study/qualify/plan"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/result"
)

// BenchmarkCells times a night whose measurements take no time. The time for each
// cell should not grow with their number.
func BenchmarkCells(b *testing.B) {
	b.Setenv("PATH", b.TempDir())
	measure := func(context.Context, config.Options) (*result.Result, error) {
		return testkit.Result(result.ClockInstructions, testkit.Loop("cpuid", 1, 4000, testkit.Noise(0, 0))), nil
	}
	for _, cells := range []int{64, 256} {
		b.Run(fmt.Sprint(cells), func(b *testing.B) {
			kernels := make([]string, cells)
			for i := range kernels {
				kernels[i] = fmt.Sprint("k", i)
			}
			for b.Loop() {
				dir := b.TempDir()
				p, err := plan.Parse(filepath.Join(dir, "plan.yaml"), []byte("hosts: [amd64]\nbaseline: one\nkernels: ["+strings.Join(kernels, ", ")+"]\n"))
				if err != nil {
					b.Fatal(err)
				}
				o := Options{Plan: p, Output: filepath.Join(dir, "out"), SaveBaselines: true, Progress: io.Discard, measure: measure}
				if _, err := Run(context.Background(), o); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(b.Elapsed().Seconds()*1e3/float64(b.N*cells), "ms/cell")
		})
	}
}
