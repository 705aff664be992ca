package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/internal/trace/file"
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
			return flags.finish(cmd, c, inputs.base.name(), inputs.next.name())
		},
	}
	flags.register(cmd)
	inputs.register(cmd)
	cmd.Flags().StringVar(&guest, "guest", "", "say what share of its time the guest recorded in `FILE` would lose")
	return cmd
}

// judging is the flags that compare and check share.
type judging struct {
	outputFlags[output.Writer]
	policy  string
	all     bool
	options compare.Options
	guest   *output.Guest
}

func (j *judging) register(cmd *cobra.Command) {
	j.outputFlags.register(cmd, output.Formats)
	policyFlag(cmd, &j.policy)
	allowFlag(cmd, &j.options.Allow, "compare")
	cmd.Flags().StringSliceVar(&j.options.Workloads, "workload", nil, "compare only the workloads with these `NAMES`")
	cmd.Flags().BoolVar(&j.all, "all", false, "list every workload, figure and function, and not just a screen")
}

// prepare refuses bad flags before any long work.
func (j *judging) prepare(inputs ...string) (err error) {
	j.options.Policy, err = readPolicy(j.policy)
	return cmp.Or(err, j.outputFlags.prepare(append(inputs, j.policy)...))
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
	if arch := c.New.Origin.Arch; j.guest != nil && j.guest.Arch != "" && arch != "" && j.guest.Arch != arch {
		return fmt.Errorf("%s is a guest on %s, and the results are of %s; give --guest a recording of the same architecture", j.guest.Name, j.guest.Arch, arch)
	}
	report := output.Report{Comparison: c, BaseName: baseName, NewName: newName, All: j.all, Guest: j.guest}
	err := conclude(cmd, j.file, c.Verdict, output.Headline(c), func(w io.Writer) error { return j.write(w, report) })
	if j.file == "" && errors.Is(err, fault.Failure) { // Status 2 always comes with a message.
		tell(cmd, "ERROR: "+output.Headline(c))
	}
	return err
}
