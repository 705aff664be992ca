package measure

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/result"
)

// partialSuffix names the file that holds the finished boots of a run that stopped short.
const partialSuffix = ".partial"

// ToFile is Run, with the result written to output. Finished boots are kept
// beside it until then, so that they survive even SIGKILL.
func ToFile(ctx context.Context, options config.Options, output string) (*result.Result, error) {
	partial, kept := output+partialSuffix, false
	if info, err := os.Stat(output); !atomicfile.IsStdout(output) && (err != nil || info.Mode().IsRegular()) {
		options.Checkpoint = func(r *result.Result) { kept = r.WriteFile(partial) == nil || kept }
	}
	r, runErr := Run(ctx, options)
	if r == nil {
		return nil, runErr
	}
	if runErr != nil {
		output = ShortPaths(output)[0]
	}
	err := r.WriteFile(output)
	switch {
	case err != nil && kept:
		err = fmt.Errorf("%w\nthe boots saved before that are in %s", err, partial)
	case err == nil && runErr != nil:
		runErr = fmt.Errorf("%w\nthe finished boots are in %s", runErr, output)
	}
	if err == nil && output != partial {
		os.Remove(partial)
	}
	return r, errors.Join(runErr, err)
}

// ShortPaths returns where results that stopped short go: to paths, or if that
// would replace anything, to files beside them.
func ShortPaths(paths ...string) []string {
	var beside []string
	taken := false
	for _, path := range paths {
		info, err := os.Stat(path)
		taken = taken || err == nil && !atomicfile.IsStdout(path) && info.Mode().IsRegular() && info.Size() > 0
		beside = append(beside, path+partialSuffix)
	}
	if taken {
		return beside
	}
	return paths
}
