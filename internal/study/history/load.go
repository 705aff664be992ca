package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/collate"
	"golang.org/x/text/language"

	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/internal/study/qualify/night"
	"github.com/kvmbench/kvmbench/result"
)

const (
	maxNights = 2000
	// maxReaders bounds the results that are in memory at once.
	maxReaders = 4
)

// Source is the files of one history.
type Source struct {
	// Cell is set for the results of one cell in the folders of "kvmbench qualify".
	Cell  string
	Files []string
	// Found is true when the files came from a folder, and so are in no order.
	Found bool
	// Broken lists the cell's folders that hold no result.
	Broken []string
}

// Inputs returns the files that the history rests on. A night also keeps its state
// beside each result, and two folders up.
func (s Source) Inputs() []string {
	inputs := slices.Clone(s.Files)
	for _, stored := range s.Files {
		if s.Cell != "" {
			inputs = append(inputs, filepath.Join(stored, "..", night.RecordFile), filepath.Join(stored, "../../..", night.ManifestFile))
		}
	}
	return inputs
}

// Find returns the histories in the given files or folders.
func Find(paths []string) ([]Source, error) {
	var sources []Source
	sourceOf := func(cell string) *Source {
		i := slices.IndexFunc(sources, func(s Source) bool { return s.Cell == cell })
		if i < 0 {
			i, sources = len(sources), append(sources, Source{Cell: cell})
		}
		return &sources[i]
	}
	add := func(cell, file string, found bool) {
		s := sourceOf(cell)
		s.Files, s.Found = append(s.Files, file), s.Found || found
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			add("", path, false)
			continue
		}
		// The separator makes the walk enter a folder that is named by a link.
		if err := filepath.WalkDir(path+string(filepath.Separator), func(file string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && isRun(file):
				cells, err := os.ReadDir(filepath.Join(file, night.CellsDir))
				for _, cell := range cells {
					if stored := filepath.Join(file, night.CellsDir, cell.Name(), night.ResultFile); workdir.Exists(stored) {
						add(cell.Name(), stored, true)
					} else {
						s := sourceOf(cell.Name())
						s.Broken = append(s.Broken, filepath.Dir(stored))
					}
				}
				return cmp.Or(err, fs.SkipDir)
			case !entry.IsDir() && strings.EqualFold(filepath.Ext(file), ".json") && !strings.HasPrefix(entry.Name(), "."):
				add("", file, true)
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	most := 0
	for _, s := range sources {
		most = max(most, len(s.Files))
	}
	switch {
	case most < 2:
		return nil, errors.New(`a history needs at least two results; give the files in order, or a folder of *.json results or of "kvmbench qualify" runs`)
	case most > maxNights:
		return nil, fmt.Errorf("%d results are more than the limit of %d in one history; give the latest ones", most, maxNights)
	}
	return sources, nil
}

func isRun(dir string) bool {
	return workdir.Exists(filepath.Join(dir, night.ManifestFile)) && workdir.Exists(filepath.Join(dir, night.CellsDir))
}

// load reads the nights. Those found in folders are ordered by when they were
// measured, or by name where one does not say.
func (s Source) load(ctx context.Context, line *progress.Line) ([]Night, error) {
	nights := make([]Night, len(s.Files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(maxReaders, runtime.GOMAXPROCS(0)))
	var done atomic.Int64
	for i, file := range s.Files {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			r, err := result.ReadFile(file)
			if err != nil && s.Found && isOtherJSON(file) {
				line.Note("Skipped " + file + ", which is not a result.")
				return nil
			} else if err != nil {
				return err
			}
			nights[i] = summarise(file, r)
			if len(nights) > 2*tuning.EndNights {
				nights[i].whole = nil
			}
			if n := done.Add(1); n%100 == 0 {
				line.Status(fmt.Sprintf("Read %d of %d results", n, len(nights)))
			}
			return nil
		})
	}
	defer line.Clear()
	if err := group.Wait(); err != nil {
		return nil, err
	}
	nights = slices.DeleteFunc(nights, func(n Night) bool { return n.Outline == nil })
	if s.Found {
		names := byName()
		slices.SortStableFunc(nights, func(a, b Night) int { return names.CompareString(a.File, b.File) })
		if !slices.ContainsFunc(nights, func(n Night) bool { return n.Outline.Created.IsZero() }) {
			slices.SortStableFunc(nights, func(a, b Night) int { return a.Outline.Created.Compare(b.Outline.Created) })
		}
	}
	return nights, nil
}

func byName() *collate.Collator { return collate.New(language.Und, collate.Numeric) }

// brokenAfter reports whether one of the cell's broken nights comes after a file, by name.
func (s Source) brokenAfter(file string) bool {
	names := byName()
	return slices.ContainsFunc(s.Broken, func(dir string) bool { return names.CompareString(dir, file) > 0 })
}

// isOtherJSON tells a file of another kind from a result that is damaged.
func isOtherJSON(file string) bool {
	if info, err := os.Stat(file); err != nil || info.Size() > 64<<20 {
		return false
	}
	data, _ := os.ReadFile(file) // What cannot be read is not valid.
	var head struct{ Format string }
	_ = json.Unmarshal(data, &head) // Other kinds of file need not be objects.
	return json.Valid(data) && head.Format != "kvmbench-result"
}
