package cli

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/internal/study/ab"
	"github.com/kvmbench/kvmbench/internal/study/settle"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/measure"
)

func abCommand() *cobra.Command {
	var (
		flags        pairFlags
		keep, policy string
		options      compare.Options
		budget       int
	)
	cmd := &cobra.Command{
		Use:   "ab [WORKLOAD]... --base='FLAGS' --new='FLAGS'",
		Short: "Measure two configurations and compare them",
		Long: `Measure two configurations, keep both results, and judge the new against the base.

FLAGS are those of "kvmbench run". Given outside the quotes they hold for both sides.
In the lab the sides run side by side. On this host's KVM their boots take turns, in
the order ABBA, and a workload that is settled at half of --boots stops there. One
that is still unsettled after --boots gets more, up to --max-boots.

Exit status: 0 pass, 1 regression, 2 error or incomparable, 3 inconclusive.`,
		Example: `  kvmbench ab cpuid hypercall --base='--kernel ../old' --new='--kernel .'
  kvmbench ab pio-user --native --new='--qemu ~/qemu/build/qemu-system-x86_64'
  kvmbench ab page-fault --new='--module-param kvm_amd.npt=0' --keep npt`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			flags.both.Workloads = config.Words(cmd.Flags())
			write, err := output.Formats.Lookup(flags.format)
			if err == nil {
				options.Policy, err = readPolicy(policy)
			}
			if err := cmp.Or(err, settle.CheckBudget(budget)); err != nil {
				return err
			}
			pair, err := flags.place(cmd, policy)
			if err != nil {
				return err
			}
			defer pair.Close()
			paths, err := ab.ResultPaths(keep, flags.file)
			if err != nil {
				return err
			}
			e := ab.Experiment{Pair: pair, Options: options, Budget: budget, Measure: measure.On}
			c, err := e.Do(cmd.Context())
			if err != nil {
				paths = [2]string(measure.ShortPaths(paths[:]...))
			}
			err = errors.Join(err, e.Save(paths))
			if c == nil {
				return err
			}
			report := output.Report{Comparison: c, BaseName: paths[0], NewName: paths[1], All: flags.all, Own: true}
			err = errors.Join(err, flags.print(cmd, func(w io.Writer) error { return write(w, report) }))
			if err != nil {
				return err
			}
			if flags.file != "" {
				pair.Progress.Note(strings.ToUpper(string(c.Verdict)) + ": " + output.Headline(c))
			}
			return output.Status(c.Verdict)
		},
	}
	flags.register(cmd, output.Formats.Names())
	cmd.Flags().StringVar(&keep, "keep", "", "keep base.json and new.json in `FOLDER` (default a new one, ab-DATE-TIME)")
	cmd.Flags().StringVar(&policy, "policy", "", "take thresholds, limits and accepted regressions from the YAML `FILE`")
	cmd.Flags().IntVar(&budget, "max-boots", 0, settle.BudgetUsage)
	return cmd
}

func readPolicy(path string) (*compare.Policy, error) {
	if path == "" {
		return nil, nil
	}
	return compare.ReadPolicy(path)
}
