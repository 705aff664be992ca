// Package trace holds the commands that turn running VMs and trace files into results.
package trace

import "github.com/spf13/cobra"

// Commands returns the group's commands.
func Commands() []*cobra.Command {
	return nil
}
