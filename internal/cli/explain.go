package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/render/why"
	"github.com/kvmbench/kvmbench/internal/study/explain"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/result"
)

// explainFlags are the flags of both forms of explain.
type explainFlags struct {
	pairFlags[why.Writer]
	workloads, allow []string
	start            bool
}

func explainCommand() *cobra.Command {
	var flags explainFlags
	cmd := &cobra.Command{
		Use:   "explain {BASE.json NEW.json | WORKLOAD --base='FLAGS' --new='FLAGS'}",
		Short: "List the functions in which an operation got slower",
		Long: `List the functions of the host's kernel and of QEMU by the change in their own time
for each operation. HTML adds a differential flame graph.

Given two results of a QEMU lab, it reads their profiles and runs nothing. It explains
the workloads that regressed, or those that --workload names.

Given a workload, it measures that in two configurations. FLAGS are those of
"kvmbench run". Given outside the quotes they hold for both sides. Where there is no
QEMU lab to count instructions, it uses the kernel's function-graph tracer.`,
		Example: `  kvmbench explain old.json new.json --workload hypercall
  kvmbench explain old.json new.json --format pprof -o change.pb.gz
  kvmbench explain hypercall --new='--kernel linux-image-6.12-cloud-amd64'
  kvmbench explain cpuid --start --lab --new='--qemu build/qemu-system-x86_64'
  kvmbench explain cpuid --base='--kernel ../old' --new='--kernel .' --format html -o flame.html`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := flags.prepare(); err != nil {
				return err
			}
			if strings.EqualFold(flags.format, "pprof") && flags.file == "" && term.IsTerminal(int(os.Stdout.Fd())) {
				return errors.New("a pprof profile is not text; name a file for it with -o")
			}
			explained, err := flags.explain(cmd, config.Words(cmd.Flags()))
			if err != nil {
				return err
			}
			if flags.file != "" {
				_ = why.Text(cmd.ErrOrStderr(), explained, false) // A courtesy, as the file is what was asked for.
			}
			return emit(cmd, flags.file, func(w io.Writer) error { return flags.write(w, explained, flags.all) })
		},
	}
	cmd.Flags().StringSliceVar(&flags.workloads, "workload", nil, "explain the workloads with these `NAMES`")
	allowFlag(cmd, &flags.allow, "explain")
	cmd.Flags().BoolVar(&flags.start, "start", false, "explain the start of the workload's VM, and not its operation")
	flags.register(cmd, why.Formats)
	cmd.Flags().Lookup("suite").Hidden = true
	cmd.Flags().Lookup("boots").Usage = "measure `N` boots a side (default 1 on the instruction clock, else 5)"
	return cmd
}

func (f *explainFlags) explain(cmd *cobra.Command, words []string) ([]*profile.Explanation, error) {
	if len(words) == 2 && !cmd.Flags().Changed("base") && !cmd.Flags().Changed("new") {
		return f.stored(cmd, [2]string(words))
	}
	f.both.Workloads = append(words, f.workloads...)
	if len(f.both.Workloads) != 1 || f.both.Suite != "" || strings.HasSuffix(f.both.Workloads[0], ".json") {
		return nil, errors.New(`name one workload to measure and explain, or give two results and no --base or --new; "kvmbench list" shows the workloads`)
	}
	pair, err := f.place(cmd)
	if err != nil {
		return nil, err
	}
	defer pair.Close()
	e, err := explain.Run(cmd.Context(), pair, f.start)
	return []*profile.Explanation{e}, err
}

func (f *explainFlags) stored(cmd *cobra.Command, paths [2]string) ([]*profile.Explanation, error) {
	err := atomicfile.Check(f.file, paths[:]...)
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !slices.Contains([]string{"workload", "allow", "format", "output", "all"}, flag.Name) {
			err = fmt.Errorf("--%s is for measuring, and two results are explained without a new run; leave it out", flag.Name)
		}
	})
	if err != nil {
		return nil, err
	}
	results, err := readResults(cmd.InOrStdin(), paths[:]...)
	if err != nil {
		return nil, err
	}
	return explain.Stored([2]*result.Result(results), paths, f.workloads, f.allow)
}
