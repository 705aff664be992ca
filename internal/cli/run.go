package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/report"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/measure"
	"github.com/kvmbench/kvmbench/workloads"
)

func runCommand() *cobra.Command {
	var options config.Options
	var output, consoleLog string
	cmd := &cobra.Command{
		Use:   "run [WORKLOAD|FILE.yaml]... [-- PROGRAM [ARG]...]",
		Short: "Boot guests under KVM, trace their exits, and write a result",
		Long: `Boot each workload several times under QEMU and KVM, trace its exits, write the
result and print a summary. With no workload it runs the quick suite.
A program after -- is run in a Linux guest, as a workload of your own.

Where this host has no KVM that emits exits, or a flag needs it, run uses the lab:
an emulated Linux host with real KVM, whose clock counts instructions.`,
		Example: `  kvmbench run -o base.json
  kvmbench run --kernel ~/linux -o new.json
  kvmbench run hypercall --lab=ppc64le -o power.json
  kvmbench run -o bench.json -- ./bench --fast`,
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			var names []string
			for _, w := range workloads.All() {
				names = append(names, w.Name+"\t"+w.Measures)
			}
			return names, cobra.ShellCompDirectiveDefault
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Workloads = config.Words(cmd.Flags())
			options.Progress = cmd.ErrOrStderr()
			program := takeProgram(&options, cmd.Flags())
			if program != nil {
				cmd.PrintErrln("The program's run time and exits are measured. To gate the numbers that it prints too, use a workload file with program: and figures:.")
			}
			if output == "" {
				return errors.New("-o needs the name of a file")
			}
			inputs := append(options.Inputs(), config.PlainFiles(program)...)
			if err := cmp.Or(atomicfile.Check(output, inputs...), atomicfile.Check(consoleLog, inputs...)); err != nil {
				return err
			}
			if atomicfile.Same(output, consoleLog) {
				return errors.New("--console-log and -o name the same file; give each its own")
			}
			if consoleLog != "" {
				file, err := os.Create(consoleLog)
				if err != nil {
					return fmt.Errorf("--console-log: %w", err)
				}
				log := plain.MaskLines(file)
				defer log.Close()
				options.Console = log
			}
			r, err := measure.ToFile(cmd.Context(), options, output)
			if r != nil && !atomicfile.IsStdout(output) {
				err = errors.Join(err, report.Summarise(cmd.OutOrStdout(), cmd.ErrOrStderr(), r, shellquote.Join("kvmbench", "report", output)))
			}
			return err
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVarP(&output, "output", "o", "result.json", "write the result to `FILE`")
	config.Register(cmd.Flags(), &options)
	cmd.Flags().StringVar(&consoleLog, "console-log", "", "write the consoles of the guests and the lab to `FILE`")
	return cmd
}
