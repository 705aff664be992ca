package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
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
	s.base.paths, s.next.paths = args[:at], args[at:]
	if len(s.windows) > 2 {
		return errors.New("--window takes one time for both sides, or two as BASE,NEW")
	}
	if n := len(s.windows); n > 0 {
		if err := cmp.Or(s.base.window.Set(s.windows[0]), s.next.window.Set(s.windows[n-1])); err != nil {
			return fmt.Errorf("--window: %w", err)
		}
	}
	return nil
}

func (s *sideFlags) read(cmd *cobra.Command) (base, next *result.Result, err error) {
	line := progress.New(cmd.ErrOrStderr())
	defer line.Clear()
	importer := file.Import{Options: file.Options{Stdin: cmd.InOrStdin(), Formats: s.formats}, Reading: line.Reading}
	if len(s.next.paths) > 0 {
		return s.readBoth(cmd.Context(), importer)
	}
	path := s.base.paths[0]
	parts, err := splitPaste(cmd.Context(), path, importer.Options, [2]file.Window{s.base.window, s.next.window})
	if err != nil {
		return nil, nil, err
	}
	s.base.paths, s.next.paths = []string{fmt.Sprintf("%q in %s", parts[0].Text, path)}, []string{fmt.Sprintf("%q in %s", parts[1].Text, path)}
	tell(cmd, fmt.Sprintf("Took %q as the base, and %q as the new side.", parts[0].Text, parts[1].Text))
	return parts[0].Result, parts[1].Result, nil
}

// A side is the files and folders that hold one side's boots.
type side struct {
	paths []string
	// window is how long each file took, for those that do not say.
	window file.Window
}

// name is what to call the side.
func (s side) name() string {
	if len(s.paths) > 1 {
		return fmt.Sprintf("%s and %d more", s.paths[0], len(s.paths)-1)
	}
	return s.paths[0]
}

// readBoth reads both sides, as importer does where they are not results already.
func (s *sideFlags) readBoth(ctx context.Context, importer file.Import) (_, _ *result.Result, err error) {
	if slices.Contains(s.base.paths, "-") && slices.Contains(s.next.paths, "-") {
		return nil, nil, errors.New("standard input can be only one of the sides; save the other in a file")
	}
	var read [2]*result.Result
	var imported [2]bool
	for i, side := range []side{s.base, s.next} {
		read[i], imported[i], err = side.read(ctx, importer)
		if err != nil {
			return nil, nil, err
		}
	}
	// A trace has no name of its own, so it takes that of the recording that it meets.
	for i, r := range read {
		if other := read[1-i].Workloads; imported[i] && len(other) == 1 && other[0].IsRecording() {
			r.Workloads[0].Name = other[0].Name
		}
	}
	return read[0], read[1], nil
}

func (s side) read(ctx context.Context, importer file.Import) (_ *result.Result, imported bool, _ error) {
	paths, err := filesIn(s.paths)
	if err != nil {
		return nil, false, err
	}
	importer.Window, importer.Workload, importer.Unlike = s.window, file.Workload, unlikeSides
	importer.Read = func(string, result.Boot) {} // The comparison shows the warnings.
	if len(paths) == 1 {
		options := importer.Options
		options.Results, options.Progress = true, importer.Reading(paths[0])
		trace, err := file.ReadFile(ctx, paths[0], options)
		return trace.Result, !trace.Stored, err
	}
	if first, err := result.ReadFile(paths[0]); err == nil && slices.ContainsFunc(first.Workloads, func(w result.Workload) bool { return !w.IsRecording() }) {
		others, err := readResults(importer.Stdin, paths[1:]...)
		if err != nil {
			return nil, false, err
		}
		joined, err := likeness.Join(append([]*result.Result{first}, others...)...)
		return joined, false, err
	}
	joined, err := importer.Run(ctx, paths)
	return joined, true, err
}

// filesIn puts the files of each folder in its place. The folder of "perf record
// --threads" is one recording.
func filesIn(paths []string) (all []string, _ error) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if _, noData := os.Stat(filepath.Join(path, "data")); err != nil || !info.IsDir() || noData == nil {
			all = append(all, path)
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, err
		}
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), ".") })
		if len(entries) == 0 {
			return nil, fmt.Errorf("the folder %s is empty; put a file in it for each boot", path)
		}
		for _, entry := range entries {
			all = append(all, filepath.Join(path, entry.Name()))
		}
	}
	return all, nil
}

// unlikeSides names the first difference that keeps two traces from being boots of
// one configuration: one that a comparison would refuse, or the kernel.
func unlikeSides(a, b *result.Result) (what, inA, inB string) {
	if found := likeness.Unlike(a, b); len(found) > 0 {
		return found[0].What, found[0].Base, found[0].New
	}
	if inA, inB := a.Origin.Kernel, b.Origin.Kernel; inA != inB && inA != "" && inB != "" {
		return "kernel", inA, inB
	}
	return "", "", ""
}
