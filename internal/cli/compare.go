package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/internal/trace/file"
	"github.com/kvmbench/kvmbench/result"
)

func compareCommand() *cobra.Command {
	var flags judging
	var inputs sideFlags
	var guest string
	cmd := &cobra.Command{
		Use:   "compare {BASE NEW | FILE}",
		Short: "Judge one result against another",
		Long: `Judge NEW against BASE. Each is a result, or anything else that "kvmbench report" reads.
One FILE is a paste that holds both, under labels such as "Before:" and "After:".

A verdict on traces needs several boots a side. Give a folder with a file for each boot, or
the files of both sides with "--" between them. Where there is no verdict, as for two pasted
tables, compare ranks the reasons by their share of the change in time.

Exit status: 0 pass, 1 regression, 2 error or incomparable, 3 inconclusive.`,
		Example: `  kvmbench compare old.json new.json
  kvmbench compare before.txt after.txt
  kvmbench compare old-*.data -- new-*.data
  kvmbench compare old.json new.json --policy policy.yaml --format html -o verdict.html`,
		Args: inputs.parse,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := flags.prepare(append(args, inputs.formats, guest)...); err != nil {
				return err
			}
			if guest != "" {
				if err := flags.readGuest(cmd, guest); err != nil {
					return fmt.Errorf("--guest: %w", err)
				}
			}
			base, next, err := inputs.read(cmd)
			if err != nil {
				return err
			}
			c, err := compare.Results(base, next, flags.options)
			if err != nil {
				return err
			}
			return flags.finish(cmd, c, inputs.base.Name(), inputs.next.Name())
		},
	}
	flags.register(cmd)
	inputs.register(cmd)
	cmd.Flags().StringVar(&guest, "guest", "", "say what share of its time the guest recorded in `FILE` would lose")
	return cmd
}

// judging is the flags that every comparing command has.
type judging struct {
	format, policy, file string
	all                  bool
	options              compare.Options
	write                output.Writer
	guest                *output.Guest
}

func (j *judging) register(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&j.format, "format", "text", "output `FORMAT`: "+strings.Join(output.Formats.Names(), ", "))
	f.StringVarP(&j.file, "output", "o", "", "write to `FILE` instead of standard output")
	f.StringVar(&j.policy, "policy", "", "take thresholds, limits and accepted regressions from the YAML `FILE`")
	f.StringSliceVar(&j.options.Allow, "allow", nil, "compare although the results differ in `WHAT`: "+strings.Join(likeness.Kinds, ", "))
	f.StringSliceVar(&j.options.Workloads, "workload", nil, "compare only the workloads with these `NAMES`")
	f.BoolVar(&j.all, "all", false, "list every workload, figure and function, and not just a screen")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(output.Formats.Names(), cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("allow", cobra.FixedCompletions(likeness.Kinds, cobra.ShellCompDirectiveNoFileComp))
}

// prepare refuses bad flags before any long work.
func (j *judging) prepare(inputs ...string) (err error) {
	if j.write, err = output.Formats.Lookup(j.format); err != nil {
		return err
	}
	if j.policy != "" {
		if j.options.Policy, err = compare.ReadPolicy(j.policy); err != nil {
			return err
		}
	}
	return atomicfile.Check(j.file, append(inputs, j.policy)...)
}

func (j *judging) readGuest(cmd *cobra.Command, path string) error {
	trace, err := file.ReadFile(cmd.Context(), path, file.Options{Stdin: cmd.InOrStdin(), Results: true})
	if err == nil {
		j.guest, err = output.NewGuest(path, trace.Result)
	}
	return err
}

// finish writes the comparison and returns its exit status.
func (j *judging) finish(cmd *cobra.Command, c *compare.Comparison, baseName, newName string) error {
	if err := j.print(cmd, c, baseName, newName); err != nil {
		return err
	}
	return output.Status(c.Verdict)
}

func (j *judging) print(cmd *cobra.Command, c *compare.Comparison, baseName, newName string) (err error) {
	if arch := c.New.Origin.Arch; j.guest != nil && j.guest.Arch != "" && arch != "" && j.guest.Arch != arch {
		return fmt.Errorf("%s is a guest on %s, and the results are of %s; give --guest a recording of the same architecture", j.guest.Name, j.guest.Arch, arch)
	}
	write := func(w io.Writer) error {
		return j.write(w, output.Report{Comparison: c, BaseName: baseName, NewName: newName, All: j.all, Guest: j.guest})
	}
	if j.file != "" {
		err = atomicfile.Write(j.file, write)
	} else {
		err = write(cmd.OutOrStdout())
	}
	if err == nil && (j.file != "" || c.Verdict == compare.Error) {
		tell(cmd, strings.ToUpper(string(c.Verdict))+": "+output.Headline(c))
	}
	return err
}

// tell prints a remark, if there is one, on standard error.
func tell(cmd *cobra.Command, text string) {
	if text != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), plain.Lines(text))
	}
}

// readResults reads each named result, and "-" from standard input.
func readResults(cmd *cobra.Command, paths []string) ([]*result.Result, error) {
	results := make([]*result.Result, len(paths))
	for i, path := range paths {
		var err error
		if path != "-" {
			results[i], err = result.ReadFile(path)
		} else if results[i], err = result.Read(cmd.InOrStdin()); err != nil {
			err = fmt.Errorf("standard input: %w", err)
		}
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}
