package cli

import (
	"github.com/spf13/cobra"
)

func doctorCommand() *cobra.Command {
	var qemu string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what this host can do, and the fix for what it cannot",
		Long: `Boot a guest that makes a known number of exits, and check that the trace holds
them. Then show what each lab still needs, and what would make measurements noisy.

The exit status is 0 if kvmbench can measure here, natively or in the lab.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return examine(cmd.Context(), qemu, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().StringVar(&qemu, "qemu", "", "the `PATH` of the QEMU to probe with")
	return cmd
}
