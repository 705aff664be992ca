package cli

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/measure"
	"github.com/kvmbench/kvmbench/internal/vm/profiler"
	"github.com/kvmbench/kvmbench/internal/vm/stage"
)

// coverageReport is what one boot of each workload ran.
type coverageReport struct {
	Lab, Kernel string
	Workloads   int
	Functions   []profiler.Covered
}

// measureCoverage boots each workload once. If some fail, it returns the others' report with the error.
func measureCoverage(ctx context.Context, o config.Options) (*coverageReport, error) {
	o.Boots, o.Lab = 1, cmp.Or(o.Lab, runtime.GOARCH)
	s, err := stage.Open(ctx, o)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if !s.Counted || s.Machine.Emulator != "qemu" {
		return nil, errors.New("coverage comes from the plug-in of a QEMU lab on the instruction clock; use --lab=amd64, arm64 or ppc64le, and no --clock")
	}
	s.Coverage = &profiler.Coverage{}
	r, failure := measure.On(ctx, s)
	if r == nil || ctx.Err() != nil {
		return nil, failure
	}
	functions, err := s.Coverage.Functions()
	if err != nil {
		return nil, errors.Join(failure, err)
	}
	report := &coverageReport{Lab: s.Machine.Name, Kernel: r.Origin.Kernel, Functions: functions}
	for _, w := range r.Workloads {
		report.Workloads += min(1, len(w.Boots))
	}
	return report, failure
}

// coverageFormats are the ways to write a report. The last argument lifts any limit on its length.
var coverageFormats = doc.Formats[func(*coverageReport, io.Writer, bool) error]{{Name: "text", Write: (*coverageReport).text}, {Name: "csv", Write: (*coverageReport).csv}}

func (r *coverageReport) text(w io.Writer, all bool) error {
	shares := doc.NewTable("lrrr", "KVM's", "run", "of", "share")
	// add counts some functions, and returns those that never ran.
	add := func(what string, functions []profiler.Covered) (never []string) {
		for _, f := range functions {
			if !f.Ran {
				never = append(never, f.Name)
			}
		}
		run := len(functions) - len(never)
		shares.Add(what, strconv.Itoa(run), strconv.Itoa(len(functions)), fmt.Sprintf("%.0f%%", 100*float64(run)/float64(max(1, len(functions)))))
		return never
	}
	handlers := add("exit handlers", slices.DeleteFunc(slices.Clone(r.Functions), func(f profiler.Covered) bool { return !f.Handler }))
	functions := add("functions", r.Functions)
	d := doc.Doc{
		doc.Notes{fmt.Sprintf("%s in the %s lab, on Linux %s.", plain.Plural(r.Workloads, "workload"), r.Lab, r.Kernel)},
		shares, doc.Titled("Exit handlers that never ran", doc.Lines(handlers)),
	}
	if all {
		return append(d, doc.Titled("Functions that never ran", doc.Lines(functions))).WriteText(w)
	}
	return append(d, doc.Notes{"--all lists the functions that never ran."}).WriteText(w)
}

func (r *coverageReport) csv(w io.Writer, _ bool) error {
	rows := [][]string{{"function", "object", "exit_handler", "ran"}}
	for _, f := range r.Functions {
		rows = append(rows, []string{plain.Cell(f.Name), plain.Cell(f.Object), strconv.FormatBool(f.Handler), strconv.FormatBool(f.Ran)})
	}
	return csv.NewWriter(w).WriteAll(rows)
}
