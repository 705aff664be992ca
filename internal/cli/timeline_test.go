package cli_test

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("the timeline of a real recording has the exits and times of its table", func(file string, flags ...string) {
	flags = append(flags, filepath.Join(recordings, file))
	var timeline struct {
		TraceEvents []struct {
			Ph, Name, Cat string
			Tid           int
			TS, Dur       float64
			Args          struct{ Detail string }
		}
	}
	Expect(json.Unmarshal([]byte(report(append(flags, "--format", "perfetto")...)), &timeline)).To(Succeed())
	times, ends := map[string][]float64{}, map[int]float64{}
	for _, e := range timeline.TraceEvents {
		if e.Cat != "exit" && e.Cat != "idle" {
			continue
		}
		start, took := math.Round(e.TS*1000), math.Round(e.Dur*1000)
		if start < ends[e.Tid] {
			Fail(fmt.Sprintf("%+v overlaps the exit before it", e))
		}
		ends[e.Tid] = start + took
		for row := range strings.SplitSeq(strings.TrimSuffix("vmexit "+e.Name+", "+e.Args.Detail, ", "), ", ") {
			times[row] = append(times[row], took)
		}
	}
	table := records(report(append(flags, "--format", "csv")...))
	Expect(times).To(HaveLen(len(table)))
	for key, row := range table {
		var total float64
		for _, took := range times[key] {
			total += took
		}
		Expect(times[key]).To(HaveLen(int(figure(row["samples"]))), key)
		Expect([]float64{total, slices.Min(times[key]), slices.Max(times[key])}).
			To(Equal([]float64{figure(row["total_ns"]), figure(row["min_ns"]), figure(row["max_ns"])}), key)
	}
},
	func(file string, _ ...string) string { return file },
	Entry(nil, "x86-6.1-linux.perf.data.xz"),
	Entry(nil, "x86-6.1-linux.perf.data.xz", "--vcpu=1", "--time=+5,+10"),
	Entry(nil, "intel-6.1-linux.perf.data.xz"),
	Entry(nil, "x86-6.1-two-vms.perf.data.xz"),
	Entry(nil, "x86-6.1-lost.perf.data.xz"),
	Entry(nil, "power-6.1-linux.perf.data.xz"),
	Entry(nil, "arm64-6.1-micro.trace-cmd.txt.xz"),
)
