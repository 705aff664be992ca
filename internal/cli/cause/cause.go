// Package cause holds the commands that find the cause of a regression.
package cause

import "github.com/spf13/cobra"

// Commands returns the group's commands.
func Commands() []*cobra.Command {
	return nil
}
