package capture

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/google/renameio/v2"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/trace/file"
	"github.com/kvmbench/kvmbench/result"
)

// rawFile is a perf.data that takes its name only once it is whole.
type rawFile struct {
	*file.PerfWriter
	path    string
	pending *atomicfile.File
}

func createRaw(path string) (*rawFile, error) {
	if err := atomicfile.Check(path); err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("cannot write %s: a perf.data must be a regular file, since its header is written last", path)
	}
	// Events hold values from guests' registers, so only the owner may read them.
	pending, err := atomicfile.Create(path, renameio.WithPermissions(0o600))
	if err != nil {
		return nil, atomicfile.Explain(path, err)
	}
	return &rawFile{file.NewPerfWriter(pending), path, pending}, nil
}

func (r *rawFile) Round() error {
	if err := r.PerfWriter.Round(); err != nil {
		return atomicfile.Explain(r.path, err)
	}
	return nil
}

func (r *rawFile) finish(origin result.Origin) error {
	err := r.Finish(origin, cmp.Or(host.This.Vendor(), origin.CPU))
	if err == nil {
		err = errors.Join(atomicfile.KeepOld(r.path), r.pending.CloseAtomicallyReplace())
	}
	if err != nil {
		return atomicfile.Explain(r.path, err)
	}
	return nil
}
