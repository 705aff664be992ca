package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/judge/policy"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/internal/study/history"
)

// historyFlags are the flags of "history".
type historyFlags struct {
	history.Options
	outputFlags[func(io.Writer, []*history.History) error]
	policy string
	cells  []string
}

func historyCommand() *cobra.Command {
	var flags historyFlags
	cmd := &cobra.Command{
		Use:   "history RESULT...|FOLDER",
		Short: "Find steps and creep in a series of results",
		Long: `Find the steps and the slow creep in a series of results, and say what changed in
the host at each step. Give the files in order, or a folder of results, or the
folder of nights that "kvmbench qualify" fills, where each cell has its own history.

Exit status: 1 when the latest level is worse than the first by more than the
threshold, 2 for an error, 3 when a rise rests on one night or too many nights
gave no result, and otherwise 0.`,
		Example: `  kvmbench history monday.json tuesday.json wednesday.json
  kvmbench history nights --policy policy.yaml --format html -o trends.html`,
		RunE: flags.run,
	}
	f := cmd.Flags()
	flags.register(cmd, history.Formats)
	policyFlag(cmd, &flags.policy)
	f.Func("threshold", "fail past this `PERCENT` in round trips, totals and trimmed means (default 2% on hardware, 1% in the lab)", flags.setThreshold)
	allowFlag(cmd, &flags.Allow, "go on")
	f.StringSliceVar(&flags.Workloads, "workload", nil, "follow only the workloads with these `NAMES`")
	f.StringSliceVar(&flags.cells, "cell", nil, "in a folder of nights, follow only the cells with these `NAMES`")
	return cmd
}

func (h *historyFlags) setThreshold(text string) error {
	digits, signed := strings.CutSuffix(strings.TrimSpace(text), "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if err != nil || !(value > 0) || math.IsInf(value, 0) || !signed && value < 1 {
		return errors.New("give a percentage with its sign, such as 2.5%")
	}
	h.Threshold = value / 100
	return nil
}

func (h *historyFlags) run(cmd *cobra.Command, args []string) error {
	sources, err := h.find(args)
	if err != nil {
		return err
	}
	histories, err := history.Of(cmd.Context(), sources, h.Options, progress.New(cmd.ErrOrStderr()))
	if err != nil {
		return err
	}
	if err := emit(cmd, h.file, func(w io.Writer) error { return h.write(w, histories) }); err != nil {
		return err
	}
	if h.file != "" {
		for _, found := range histories {
			tell(cmd, found.Title())
		}
	}
	return output.Status(history.Verdict(histories))
}

// find lists the results, and refuses bad flags before any is read.
func (h *historyFlags) find(args []string) ([]history.Source, error) {
	sources, err := history.Find(args)
	if err != nil {
		return nil, err
	}
	if h.policy != "" {
		if h.Policy, err = policy.Read(h.policy); err != nil {
			return nil, err
		}
	}
	inputs := []string{h.policy}
	var cells []string
	for _, source := range sources {
		inputs, cells = append(inputs, source.Inputs()...), append(cells, source.Cell)
	}
	for _, cell := range h.cells {
		if !slices.Contains(cells, cell) {
			return nil, fmt.Errorf("the nights have no cell %q; they have %q", cell, cells)
		}
	}
	return slices.DeleteFunc(sources, func(s history.Source) bool { return len(h.cells) > 0 && !slices.Contains(h.cells, s.Cell) }), h.prepare(inputs...)
}

func calibrateCommand() *cobra.Command {
	var file string
	var force bool
	cmd := &cobra.Command{
		Use:   "calibrate RESULT...",
		Short: "Measure this host's noise from unchanged runs, and write a policy for it",
		Long: `Take runs between which nothing changed, and show each gated figure's noise and
the smallest change that this host can detect. With -o, write a policy that widens
the thresholds that the noise would cross. It never narrows one.`,
		Example: "  kvmbench calibrate mon.json tue.json wed.json thu.json fri.json -o policy.yaml",
		Args:    wantArgs(1, math.MaxInt, "the results of unchanged runs"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := atomicfile.Check(file, args...); err != nil {
				return err
			}
			if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && info.Size() > 0 && !force {
				return fmt.Errorf("%s exists, and its own rules would be lost; choose another path, or replace it with --force", file)
			}
			results, err := readResults(cmd.InOrStdin(), args...)
			if err != nil {
				return err
			}
			joined, err := likeness.Join(results...)
			if err != nil {
				return err
			}
			c, err := history.Calibrate(joined)
			if err != nil {
				return err
			}
			if err := c.WriteTable(cmd.OutOrStdout()); err != nil {
				return err
			}
			tell(cmd, likeness.Mixed(results))
			if figure.Runs(joined) == 1 {
				tell(cmd, "A single run cannot show drift. Give runs from several nights to measure it.")
			}
			next := "Write the policy with -o FILE."
			if file != "" {
				if err := atomicfile.Write(file, c.WritePolicy); err != nil {
					return err
				}
				next = "Wrote " + file + "; use it with --policy."
			}
			tell(cmd, fmt.Sprintf("Too noisy for the default threshold: %d of %d figures. %s", c.Changed(), len(c.Figures), next))
			return nil
		},
	}
	cmd.Flags().StringVarP(&file, "output", "o", "", "write the policy to `FILE`")
	cmd.Flags().BoolVar(&force, "force", false, "replace the policy file if it exists")
	return cmd
}
