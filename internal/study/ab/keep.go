package ab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
)

// ResultPaths makes the folder for both results, and checks that they can be
// written there and will not give way to the report.
func ResultPaths(folder, report string) (paths [2]string, err error) {
	if folder == "" {
		stamp := time.Now().Format("ab-20060102-150405")
		folder = stamp
		for n := 2; errors.Is(os.Mkdir(folder, 0o777), os.ErrExist); n++ {
			folder = fmt.Sprintf("%s-%d", stamp, n)
		}
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return paths, fmt.Errorf("cannot keep the results: %w; name a writable folder with --keep", err)
	}
	for i, name := range Names {
		paths[i] = filepath.Join(folder, name+".json")
		if atomicfile.Same(paths[i], report) {
			return paths, fmt.Errorf("%s is where a result is kept; choose another path for -o", paths[i])
		}
		if err := atomicfile.Check(paths[i]); err != nil {
			return paths, err
		}
	}
	return paths, nil
}

// Save writes whatever was measured.
func (e *Experiment) Save(paths [2]string) error {
	var kept []string
	var failures error
	for i, r := range e.Results {
		if r == nil {
			continue
		}
		if err := r.WriteFile(paths[i]); err != nil {
			failures = errors.Join(failures, err)
		} else {
			kept = append(kept, paths[i])
		}
	}
	if len(kept) > 0 {
		e.Progress.Note("Kept " + strings.Join(kept, " and ") + ".")
	} else {
		os.Remove(filepath.Dir(paths[0])) // Only if it is empty.
	}
	return failures
}
