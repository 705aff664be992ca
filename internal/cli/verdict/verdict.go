// Package verdict holds the commands that judge results.
package verdict

import "github.com/spf13/cobra"

// Commands returns the group's commands.
func Commands() []*cobra.Command {
	return []*cobra.Command{compareCommand(), baselineCommand(), calibrateCommand()}
}
