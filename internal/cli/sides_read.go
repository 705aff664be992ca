package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/trace/file"
	"github.com/kvmbench/kvmbench/result"
)

// A side is the files and folders that hold one side's boots.
type side struct {
	Paths []string
	// Window is how long each file took, for those that do not say.
	Window file.Window
}

// Name is what to call the side.
func (s side) Name() string {
	if len(s.Paths) > 1 {
		return fmt.Sprintf("%s and %d more", s.Paths[0], len(s.Paths)-1)
	}
	return s.Paths[0]
}

// readSide reads both sides, as importer does where they are not results already.
func readSide(ctx context.Context, importer file.Import, base, next side) (_, _ *result.Result, err error) {
	if slices.Contains(base.Paths, "-") && slices.Contains(next.Paths, "-") {
		return nil, nil, errors.New("standard input can be only one of the sides; save the other in a file")
	}
	var read [2]*result.Result
	var imported [2]bool
	for i, side := range []side{base, next} {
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
	paths, err := files(s.Paths)
	if err != nil {
		return nil, false, err
	}
	importer.Window, importer.Workload, importer.Unlike = s.Window, file.Workload, unlikeSides
	importer.Read = func(string, result.Boot) {} // The comparison shows the warnings.
	if len(paths) == 1 {
		options := importer.Options
		options.Results, options.Progress = true, importer.Reading(paths[0])
		trace, err := file.ReadFile(ctx, paths[0], options)
		return trace.Result, !trace.Stored, err
	}
	if first, err := result.ReadFile(paths[0]); err == nil && slices.ContainsFunc(first.Workloads, func(w result.Workload) bool { return !w.IsRecording() }) {
		joined, err := join(first, paths[1:])
		return joined, false, err
	}
	joined, err := importer.Run(ctx, paths)
	return joined, true, err
}

// join makes one side of several runs.
func join(first *result.Result, paths []string) (*result.Result, error) {
	all := []*result.Result{first}
	for _, path := range paths {
		r, err := result.ReadFile(path)
		if err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	return likeness.Join(all...)
}

// files puts the files of each folder in its place. The folder of "perf record
// --threads" is one recording.
func files(paths []string) (all []string, _ error) {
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
