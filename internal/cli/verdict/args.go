package verdict

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/atomicfile"
)

// wantArgs accepts from least to most arguments, and otherwise says what is wanted.
func wantArgs(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("expected %s; see \"%s --help\"", what, cmd.CommandPath())
		}
		return nil
	}
}

// checkOutput refuses a path that cannot be written, or that is one of the inputs.
func checkOutput(path string, inputs ...string) error {
	if path == "" {
		return nil
	}
	if target, err := os.Stat(path); err == nil && target.Mode().IsRegular() {
		for _, input := range inputs {
			if source, err := os.Stat(input); err == nil && os.SameFile(source, target) {
				return fmt.Errorf("%s is also an input, and would be lost; choose another path", path)
			}
		}
	}
	return atomicfile.Check(path)
}
