package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/measure"
)

func coverageCommand() *cobra.Command {
	var options config.Options
	var format, output string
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
			write, err := coverageFormats.Lookup(format)
			if err = errors.Join(err, atomicfile.Check(output, options.Inputs()...)); err != nil {
				return err
			}
			report, err := measureCoverage(cmd.Context(), options)
			if report == nil {
				return err
			}
			if output == "" {
				return errors.Join(err, write(report, cmd.OutOrStdout(), all))
			}
			if err != nil {
				output = measure.ShortPaths(output)[0]
				err = fmt.Errorf("%w\nwhat ran before that is in %s", err, output)
			}
			return errors.Join(err, atomicfile.Write(output, func(w io.Writer) error { return write(report, w, all) }))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&format, "format", "text", fmt.Sprintf("output `FORMAT`, one of %v", coverageFormats.Names()))
	flags.StringVarP(&output, "output", "o", "", "write to `FILE` instead of standard output")
	flags.BoolVar(&all, "all", false, "also list the functions that never ran")
	config.Register(flags, &options)
	flags.Lookup("boots").Hidden, flags.Lookup("native").Hidden = true, true
	return cmd
}
