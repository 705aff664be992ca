package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/report"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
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
				log, err := openLog(cmd, consoleLog)
				if err != nil {
					return fmt.Errorf("--console-log: %w", err)
				}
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
	cmd.Flags().StringVar(&consoleLog, "console-log", "", "write the consoles of the guests and the lab to `FILE`; an earlier log is kept as FILE.1, FILE.2 and so on")
	return cmd
}

// openLog begins a log without secrets, and first keeps a copy of an earlier one beside it.
func openLog(cmd *cobra.Command, path string) (io.WriteCloser, error) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		target, unresolved := filepath.EvalSymlinks(path)
		old, unread := os.ReadFile(path)
		if err := cmp.Or(unresolved, unread); err != nil {
			return nil, err
		}
		kept, err := atomicfile.KeepCopy(old, info.Mode().Perm(), func(n int) string { return fmt.Sprint(target, ".", n) })
		if err != nil {
			return nil, fmt.Errorf("cannot keep the earlier log: %w; choose another path", err)
		}
		tell(cmd, "The earlier log is kept as "+kept+".")
	}
	file, err := os.Create(path)
	return plain.MaskLines(file), err
}

// takeProgram makes the words after "--" a workload of their own, and returns them.
// Words that name workloads there are left to mean those.
func takeProgram(o *config.Options, flags *pflag.FlagSet) []string {
	dash := flags.ArgsLenAtDash()
	if dash < 0 || dash == flags.NArg() || namesWorkload(o, flags.Arg(dash)) {
		return nil
	}
	words := flags.Args()[dash:]
	program := catalog.ForProgram(words)
	o.Custom, o.Workloads = append(o.Custom, workloads.Custom(program)), o.Workloads[:max(0, len(o.Workloads)-len(words))]
	if len(o.Workloads) > 0 {
		o.Workloads = append(o.Workloads, program.Name)
	}
	return words
}

func namesWorkload(o *config.Options, word string) bool {
	if catalog.IsShipped(word) || slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(word))) {
		return true
	}
	if !strings.Contains(word, "/") {
		known, _ := catalog.Select(nil, "", o.WorkloadFiles, o.Tests) // The run reports a bad file.
		return slices.ContainsFunc(known, func(w *catalog.Workload) bool { return strings.EqualFold(w.Name, word) })
	}
	_, err := catalog.ReadFile(word)
	return err == nil
}
