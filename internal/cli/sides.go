package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/trace/file"
	"github.com/kvmbench/kvmbench/result"
)

// sideFlags are compare's arguments, and what the user says of them.
type sideFlags struct {
	base, next side
	windows    []string
	formats    string
}

func (s *sideFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&s.windows, "window", nil, "how long each pasted table took, as `TIME` or BASE,NEW: seconds, or such as 2m")
	cmd.Flags().StringVar(&s.formats, "formats", "", "take event formats from `FILE`, for a killed perf recording")
}

// parse takes one paste, two arguments, or two lists with "--" between them.
func (s *sideFlags) parse(cmd *cobra.Command, args []string) error {
	at := cmd.ArgsLenAtDash()
	if len(args) == 2 || len(args) == 1 && at < 0 {
		at = 1
	} else if at < 1 || at >= len(args) {
		return fmt.Errorf(`expected two results or traces, BASE and NEW, one paste with both, or the files of each with "--" between them; see "%s --help"`, cmd.CommandPath())
	}
	s.base.Paths, s.next.Paths = args[:at], args[at:]
	if len(s.windows) > 2 {
		return errors.New("--window takes one time for both sides, or two as BASE,NEW")
	}
	for i, side := range []*side{&s.base, &s.next} {
		if len(s.windows) == 0 {
			break
		}
		if err := side.Window.Set(s.windows[i%len(s.windows)]); err != nil {
			return fmt.Errorf("--window: %w", err)
		}
	}
	return nil
}

func (s *sideFlags) read(cmd *cobra.Command) (base, next *result.Result, err error) {
	line := progress.New(cmd.ErrOrStderr())
	defer line.Clear()
	importer := file.Import{Options: file.Options{Stdin: cmd.InOrStdin(), Formats: s.formats}, Reading: line.Reading}
	if len(s.next.Paths) > 0 {
		return readSide(cmd.Context(), importer, s.base, s.next)
	}
	path := s.base.Paths[0]
	parts, err := splitPaste(cmd.Context(), path, importer.Options, [2]file.Window{s.base.Window, s.next.Window})
	if err != nil {
		return nil, nil, err
	}
	s.base.Paths, s.next.Paths = []string{fmt.Sprintf("%q in %s", parts[0].Text, path)}, []string{fmt.Sprintf("%q in %s", parts[1].Text, path)}
	tell(cmd, fmt.Sprintf("Took %q as the base, and %q as the new side.", parts[0].Text, parts[1].Text))
	return parts[0].Result, parts[1].Result, nil
}
