package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/trace/file"
)

// perfOutput is the file that "perf kvm stat record" writes.
const perfOutput = "perf.data.guest"

// chooseInput returns the path to read, and the standard input that "-" means.
func chooseInput(cmd *cobra.Command, args []string, flag string) (string, io.Reader, error) {
	stdin := cmd.InOrStdin()
	if flag != "" {
		args = append(args, flag)
	}
	switch len(args) {
	case 0:
	case 1:
		return args[0], stdin, nil
	default:
		return "", nil, errors.New(`report reads one file; join traces with "kvmbench import", or set two side by side with "kvmbench compare"`)
	}

	if !isDevice(stdin) {
		buffered := bufio.NewReader(stdin)
		if _, err := buffered.Peek(1); err != nil {
			return "", nil, errors.New("standard input is empty; check the command that feeds it, or name a file")
		}
		return "-", buffered, nil
	}
	for _, name := range []string{file.DefaultOutput, perfOutput} {
		if _, err := os.Stat(name); err == nil {
			fmt.Fprintln(cmd.ErrOrStderr(), "reading", name)
			return name, nil, nil
		}
	}
	return "", nil, fmt.Errorf(`nothing to read: there is no %s or %s here; name a file, or make one with "kvmbench record"`, file.DefaultOutput, perfOutput)
}

// isDevice reports whether r is a terminal or /dev/null.
func isDevice(r io.Reader) bool {
	f, ok := r.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	return err != nil || info.Mode()&os.ModeDevice != 0
}
