package cli

import (
	"fmt"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/study/history"
)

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
			results, err := readResults(cmd, args)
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
