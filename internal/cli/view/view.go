// Package view holds the commands that show distributions.
package view

import "github.com/spf13/cobra"

// Commands returns the group's commands.
func Commands() []*cobra.Command {
	return []*cobra.Command{reportCommand(), liveCommand()}
}
