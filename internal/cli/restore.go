package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/host/settings"
)

func restoreCommand() *cobra.Command {
	var forget bool
	cmd := &cobra.Command{
		Use:   "restore",
		Short: "Put back the host's settings that a killed qualify left changed",
		Long: `A plan with "change-host: true" changes a real host for the length of a cell, and
keeps a journal of how to undo that. If kvmbench could not undo it, as after a
power cut, this command does. "kvmbench qualify" also does so when it starts.

Exit status: 0 the host has its usual settings, 2 it has not.`,
		Example: "  sudo kvmbench restore",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			left, err := settings.Restore(cmd.Context(), forget, cmd.ErrOrStderr())
			if err == nil && !left {
				fmt.Fprintln(cmd.ErrOrStderr(), "There is nothing to put back.")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&forget, "forget", false, "throw the journal away and change nothing, once you have put the host back by hand")
	return cmd
}
