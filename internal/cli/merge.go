package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/study/qualify"
)

func mergeCommand() *cobra.Command {
	var output string
	var partial bool
	cmd := &cobra.Command{
		Use:   "merge SHARD...",
		Short: "Join the shards of a plan into one report",
		Long: `Join the folders that "kvmbench qualify" wrote with --shard or --host into one
folder, as if the whole plan had run there. A folder that holds the shards' folders
stands for them all. A missing, repeated or foreign shard is an error.

Exit status: as for "kvmbench qualify".`,
		Example: `  kvmbench merge shard1 shard2 shard3 -o nights/2027-03-01`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New(`expected the folders of the shards; see "kvmbench merge --help"`)
			}
			report, err := qualify.Merge(args, output, partial)
			return finish(cmd.OutOrStdout(), report, err)
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "merged", "write to the folder `DIR`")
	cmd.Flags().BoolVar(&partial, "partial", false, "write the report although shards are missing; the exit status is still 2")
	return cmd
}
