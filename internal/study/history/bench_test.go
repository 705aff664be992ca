package history

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/result"
)

// fullSuite constructs a result with about the rows and exits of the full suite
// on amd64. On hardware there are more boots and exits, and far wider histograms.
func fullSuite(clock string, random *rand.Rand) *result.Result {
	boots, exits, spread := 3, 2000, 0.01
	if clock == result.ClockWall {
		boots, exits, spread = 10, 20000, 0.1
	}
	r := testkit.Result(clock)
	for _, w := range catalog.All() {
		night := math.Exp(0.005 * random.NormFloat64())
		rows := map[catalog.Kind]int{catalog.Bare: 3, catalog.Linux: 16, catalog.LinuxBoot: 200}[w.Kind]
		r.Workloads = append(r.Workloads, testkit.Workload(w.Name, boots, func(int) result.Boot {
			boot := result.Boot{Ops: uint64(exits), Window: 1e9, RoundTrip: 3000 * night, HostCPU: 1e8, Start: 1e8}
			for i := range rows {
				row := result.Row{Key: result.Key{Event: result.VMExit, Reason: fmt.Sprint("reason-", i)}}
				for range 1 + exits/(1+i*i*i/2) {
					row.Time.Add(uint64(4000 * night * math.Exp(spread*random.ExpFloat64())))
				}
				boot.Rows = append(boot.Rows, row)
			}
			return boot
		}))
	}
	return r
}

// BenchmarkYear follows 365 nights, drawn from 12 files, as far as the HTML page.
// Run one clock at a time, since the peak of memory is the whole process's.
func BenchmarkYear(b *testing.B) {
	for _, clock := range []string{result.ClockInstructions, result.ClockWall} {
		b.Run(clock, func(b *testing.B) {
			dir, random := b.TempDir(), rand.New(rand.NewPCG(1, 2))
			name := func(night int) string { return filepath.Join(dir, fmt.Sprint(night, ".json")) }
			for night := range 365 {
				var err error
				if night < 12 {
					err = fullSuite(clock, random).WriteFile(name(night))
				} else {
					err = redate(name(random.IntN(12)), name(night), night)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
			before, _ := usage()
			for b.Loop() {
				sources, err := Find([]string{dir})
				var histories []*History
				if err == nil {
					histories, err = Of(context.Background(), sources, Options{}, progress.New(io.Discard))
				}
				if err != nil || writeHTML(io.Discard, histories) != nil {
					b.Fatal(err)
				}
			}
			after, peak := usage()
			info, _ := os.Stat(name(0))
			b.ReportMetric((after-before).Seconds()/float64(b.N), "cpu-s/op")
			b.ReportMetric(float64(peak)/1024, "peak-MiB")
			b.ReportMetric(float64(info.Size())/1e6, "MB/result")
		})
	}
}

// redate copies a night with another first figure, so that it does not count as a copy.
func redate(from, to string, night int) error {
	data, err := os.ReadFile(from)
	return cmp.Or(err, os.WriteFile(to, bytes.Replace(data, []byte("100000000,"), fmt.Append(nil, 100000000+night, ","), 1), 0o666))
}

// BenchmarkGrowth reads and judges nights of six workloads, with a step in one. Ten
// times the nights should take about ten times as long.
func BenchmarkGrowth(b *testing.B) {
	for _, nights := range []int{200, 2000} {
		b.Run(fmt.Sprint("nights=", nights), func(b *testing.B) {
			var source Source
			dir := b.TempDir()
			for i, night := range shaped(wall, nights, testkit.Noise(1, 0.005), step(nights/2, 0.04)) {
				var data bytes.Buffer
				source.Files = append(source.Files, filepath.Join(dir, fmt.Sprint(i, ".json")))
				if err := cmp.Or(night.whole.Write(&data), os.WriteFile(source.Files[i], data.Bytes(), 0o666)); err != nil {
					b.Fatal(err)
				}
			}
			for b.Loop() {
				histories, err := Of(context.Background(), []Source{source}, Options{}, progress.New(io.Discard))
				if err != nil || writeText(io.Discard, histories) != nil || len(histories[0].Events()) != 1 {
					b.Fatal(err)
				}
			}
		})
	}
}

// usage returns the CPU time so far, and the peak of memory in Linux's KiB.
func usage() (time.Duration, int64) {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // It fails only on bad arguments.
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()), u.Maxrss
}
