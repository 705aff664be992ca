package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/judge/policy"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/internal/study/history"
)

// historyFlags are the flags of "history".
type historyFlags struct {
	history.Options
	format, file, policy string
	cells                []string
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
	f.StringVar(&flags.format, "format", "text", "output `FORMAT`: "+strings.Join(history.Formats.Names(), ", "))
	f.StringVarP(&flags.file, "output", "o", "", "write to `FILE` instead of standard output")
	f.StringVar(&flags.policy, "policy", "", "take thresholds, limits and accepted regressions from the YAML `FILE`")
	f.Func("threshold", "fail past this `PERCENT` in round trips, totals and trimmed means (default 2% on hardware, 1% in the lab)", flags.setThreshold)
	f.StringSliceVar(&flags.Allow, "allow", nil, "go on although the results differ in `WHAT`: "+strings.Join(likeness.Kinds, ", "))
	f.StringSliceVar(&flags.Workloads, "workload", nil, "follow only the workloads with these `NAMES`")
	f.StringSliceVar(&flags.cells, "cell", nil, "in a folder of nights, follow only the cells with these `NAMES`")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(history.Formats.Names(), cobra.ShellCompDirectiveNoFileComp))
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
	write, err := history.Formats.Lookup(h.format)
	if err != nil {
		return err
	}
	sources, err := h.prepare(args)
	if err != nil {
		return err
	}
	line := progress.New(cmd.ErrOrStderr())
	histories, err := history.Of(cmd.Context(), sources, h.Options, line)
	if err != nil {
		return err
	}
	if h.file == "" {
		err = write(cmd.OutOrStdout(), histories)
	} else if err = atomicfile.Write(h.file, func(w io.Writer) error { return write(w, histories) }); err == nil {
		for _, found := range histories {
			line.Note(found.Title())
		}
	}
	if err != nil {
		return err
	}
	return output.Status(history.Verdict(histories))
}

// prepare finds the results, and refuses bad flags before any is read.
func (h *historyFlags) prepare(args []string) ([]history.Source, error) {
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
		inputs, cells = append(inputs, source.Files...), append(cells, source.Cell)
		if source.Cell != "" { // A night also keeps its state beside each result and two folders up.
			for _, stored := range source.Files {
				inputs = append(inputs, filepath.Join(stored, "../cell.json"), filepath.Join(stored, "../../../run.json"))
			}
		}
	}
	for _, cell := range h.cells {
		if !slices.Contains(cells, cell) {
			return nil, fmt.Errorf("the nights have no cell %q; they have %q", cell, cells)
		}
	}
	return slices.DeleteFunc(sources, func(s history.Source) bool { return len(h.cells) > 0 && !slices.Contains(h.cells, s.Cell) }), atomicfile.Check(h.file, inputs...)
}
