package cli

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/measure"
	"github.com/kvmbench/kvmbench/internal/vm/profiler"
	"github.com/kvmbench/kvmbench/internal/vm/stage"
)

func labCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lab",
		Short: "Put a lab in one file, or see how much of KVM it runs",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(packCommand(), coverageCommand())
	return cmd
}

func packCommand() *cobra.Command {
	var options config.Options
	var kernels []string
	var output string
	cmd := &cobra.Command{
		Use:   "pack -o FILE",
		Short: "Write one file with every part of a lab",
		Long: `Write a lab pack: one file that holds a lab's emulator with its libraries, the host
and guest kernels, QEMU, its firmware and BusyBox. The parts come from the cache,
or are fetched through apt.

"kvmbench run --lab-pack FILE" then runs that lab with no apt, network or root, on
any Linux machine of the same architecture as this one.`,
		Example: `  kvmbench lab pack --lab=amd64 -o amd64.pack
  kvmbench lab pack --lab=arm64 --lab-release trixie -o arm64.pack
  kvmbench lab pack --kernel ~/linux --kernel linux-image-cloud-amd64 -o mine.pack`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if words := config.Words(cmd.Flags()); len(words) > 0 {
				return fmt.Errorf("%q belongs to no flag; name the lab with --lab=NAME, and the file with -o", words[0])
			}
			if output == "" {
				return errors.New("-o needs the name of a file, such as lab.pack")
			}
			options.Progress = cmd.ErrOrStderr()
			m, err := stage.Pack(cmd.Context(), options, kernels, output)
			if err == nil && !atomicfile.IsStdout(output) {
				fmt.Fprint(cmd.OutOrStdout(), plain.Lines(fmt.Sprintf(
					"Packed the %s lab in %s, for linux/%s machines.\n  host kernel:   %s\n  guest kernel:  %s\n  all kernels:   %s\n",
					m.Lab, output, m.Machine, m.HostKernel, m.GuestKernel, strings.Join(slices.Sorted(maps.Keys(m.Kernels)), ", "))))
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&output, "output", "o", "", "write the pack to `FILE`")
	config.LabVar(flags, &options.Lab, "lab", "pack the lab with this `NAME`")
	flags.StringVar(&options.LabRelease, "lab-release", "", "take the parts from this Debian `RELEASE`, such as trixie or 13")
	flags.StringArrayVar(&kernels, "kernel", nil, "a host `KERNEL`, named as for run; repeat the flag for more, and the first is the default")
	flags.StringVar(&options.GuestKernel, "guest-kernel", "", "the `KERNEL` of Linux guests (default Debian's)")
	flags.BoolVar(&options.Refresh, "refresh", false, "fetch Debian's packages again although the cache has them")
	return cmd
}

func coverageCommand() *cobra.Command {
	var options config.Options
	var out outputFlags[func(*coverageReport, io.Writer, bool) error]
	var all bool
	cmd := &cobra.Command{
		Use:   "coverage [WORKLOAD|FILE.yaml]...",
		Short: "Say which of KVM's exit handlers and functions the workloads run",
		Long: `Boot each workload once in a QEMU lab, whose emulator notes every function that runs.
Print the share of KVM's exit handlers and functions that ran, and list those that did
not. The workloads and flags are those of "kvmbench run".`,
		Example: `  kvmbench lab coverage --suite full --lab=amd64
  kvmbench lab coverage nested-exit --kernel ~/linux --format csv -o nested.csv`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Workloads, options.Progress = config.Words(cmd.Flags()), cmd.ErrOrStderr()
			if err := out.prepare(options.Inputs()...); err != nil {
				return err
			}
			report, err := measureCoverage(cmd.Context(), options)
			if report == nil {
				return err
			}
			if err != nil && out.file != "" {
				out.file = measure.ShortPaths(out.file)[0]
				err = fmt.Errorf("%w\nwhat ran before that is in %s", err, out.file)
			}
			return errors.Join(err, emit(cmd, out.file, func(w io.Writer) error { return out.write(report, w, all) }))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	out.register(cmd, coverageFormats)
	flags.BoolVar(&all, "all", false, "also list the functions that never ran")
	config.Register(flags, &options)
	flags.Lookup("boots").Hidden, flags.Lookup("native").Hidden = true, true
	return cmd
}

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
		return nil, errors.New("coverage comes from the plug-in of a QEMU lab on the instruction clock; use any lab but intel, and no --clock")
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
