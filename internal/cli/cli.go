// Package cli is the command line.
package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/self"
)

// New returns the root command.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:   "kvmbench",
		Short: "Measure KVM's exits and hypercalls, and gate them against a baseline",
		Long: `kvmbench tells whether a new kernel, QEMU or setting made virtualization slower,
which exit or hypercall pays for it, and why.

Exit status: 0 pass, 1 regression, 2 error or incomparable, 3 inconclusive.`,
		Version:       self.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see \"%s --help\"", err, cmd.CommandPath())
	})
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Measure guests:", []*cobra.Command{runCommand(), listCommand(), doctorCommand(), labCommand()}},
		{"Trace and look:", []*cobra.Command{recordCommand(), importCommand(), reportCommand(), liveCommand()}},
		{"Judge:", []*cobra.Command{compareCommand(), baselineCommand(), calibrateCommand()}},
		{"Qualify every night:", []*cobra.Command{qualifyCommand(), mergeCommand(), historyCommand(), restoreCommand(), jobCommand()}},
		{"Find the cause:", []*cobra.Command{abCommand(), bisectCommand(), explainCommand(), seriesCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	return root
}

// wantArgs accepts from least to most arguments, and otherwise says what is wanted.
func wantArgs(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("expected %s; see \"%s --help\"", what, cmd.CommandPath())
		}
		return nil
	}
}
