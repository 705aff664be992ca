package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/internal/study/ab"
	"github.com/kvmbench/kvmbench/internal/study/settle"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/measure"
)

func abCommand() *cobra.Command {
	var (
		flags        pairFlags[output.Writer]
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
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			flags.both.Workloads = config.Words(cmd.Flags())
			options.Policy, err = readPolicy(policy)
			if err := cmp.Or(flags.prepare(), err, settle.CheckBudget(budget)); err != nil {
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
			write := func(w io.Writer) error { return flags.write(w, report) }
			if err != nil {
				return errors.Join(err, emit(cmd, flags.file, write))
			}
			return conclude(cmd, flags.file, c.Verdict, output.Headline(c), write)
		},
	}
	flags.register(cmd, output.Formats)
	cmd.Flags().StringVar(&keep, "keep", "", "keep base.json and new.json in `FOLDER` (default a new one, ab-DATE-TIME)")
	policyFlag(cmd, &policy)
	cmd.Flags().IntVar(&budget, "max-boots", 0, settle.BudgetUsage)
	return cmd
}

// pairFlags are the flags of a command that measures two configurations.
type pairFlags[W any] struct {
	outputFlags[W]
	both config.Options
	own  [2]string
	all  bool
}

func (p *pairFlags[W]) register(cmd *cobra.Command, formats doc.Formats[W]) {
	f := cmd.Flags()
	f.SortFlags = false
	for i, name := range ab.Names {
		f.StringVar(&p.own[i], name, "", "the `FLAGS` of \"kvmbench run\" for the "+name+" side alone")
	}
	p.outputFlags.register(cmd, formats)
	f.BoolVar(&p.all, "all", false, "list everything, not only what changed most")
	config.Register(f, &p.both)
}

// place returns the two configurations, ready to measure. Close them.
func (p *pairFlags[W]) place(cmd *cobra.Command, inputs ...string) (*ab.Pair, error) {
	if !cmd.Flags().Changed("base") && !cmd.Flags().Changed("new") {
		return nil, errors.New("say how the sides differ, as in --new='--kernel ~/linux'; --new='' measures one configuration twice")
	}
	var sides [2]config.Options
	for i, text := range p.own {
		own, err := ab.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", ab.Names[i], err)
		}
		sides[i] = p.both.With(own)
	}
	if err := atomicfile.Check(p.file, slices.Concat(inputs, sides[0].Inputs(), sides[1].Inputs())...); err != nil {
		return nil, err
	}
	return ab.Place(cmd.Context(), sides[0], sides[1], progress.New(cmd.ErrOrStderr()))
}
