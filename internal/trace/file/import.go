package file

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kvmbench/kvmbench/result"
)

// Import joins traces and recordings into one workload, with a boot for each.
type Import struct {
	Options
	Workload string
	// Unlike names what keeps two files from being boots of one configuration,
	// with its value in each, or returns "".
	Unlike func(a, b *result.Result) (what, inA, inB string)
	// Reading gives each file's Progress, and Read is told of each boot.
	Reading func(path string) func(done, total int64)
	Read    func(path string, boot result.Boot)
}

// Run reads the files.
func (i Import) Run(ctx context.Context, paths []string) (*result.Result, error) {
	for n, path := range paths {
		if slices.ContainsFunc(paths[:n], func(earlier string) bool { return same(earlier, path) }) {
			return nil, fmt.Errorf("%s is named twice, and would count as two boots that agree exactly; name it once", path)
		}
	}
	var read []*result.Result
	var boots []result.Boot
	var created time.Time
	for _, path := range paths {
		one, err := i.read(ctx, path)
		if err != nil {
			return nil, err
		}
		for n, earlier := range read {
			if what, a, b := i.Unlike(earlier, one); what != "" {
				return nil, fmt.Errorf("%s has the %s %q, but %s has %q; import them separately, and compare the results", path, what, b, paths[n], a)
			}
		}
		for _, boot := range one.Workloads[0].Boots {
			i.Read(path, boot)
		}
		if at := recorded(one, path); at.After(created) {
			created = at
		}
		read, boots = append(read, one), append(boots, one.Workloads[0].Boots...)
	}
	return &result.Result{Created: created, Origin: read[0].Origin,
		Workloads: []result.Workload{{Name: i.Workload, Boots: boots}}}, nil
}

func (i Import) read(ctx context.Context, path string) (*result.Result, error) {
	i.Progress, i.Outliers, i.Results = i.Reading(path), true, true
	trace, err := ReadFile(ctx, path, i.Options)
	switch {
	case err != nil:
		return nil, err
	case len(i.PIDs)+len(i.VCPUs) > 0 && (trace.Stored || trace.Origin.Capture == "table"):
		return nil, fmt.Errorf("%s is a result or a table, and --pid and --vcpu apply only to traces; record with -p instead", path)
	case !trace.Stored:
	case len(trace.Workloads) != 1 || !trace.Workloads[0].IsRecording():
		return nil, fmt.Errorf(`%s is the result of a run, not a recording; "kvmbench compare" takes it as it is`, path)
	case !slices.ContainsFunc(trace.Workloads[0].Boots, func(b result.Boot) bool { return len(b.Rows)+len(b.Figures) > 0 }):
		return nil, fmt.Errorf("%s holds no KVM exits; record again while a guest runs", path)
	}
	return trace.Result, nil
}

// recorded returns when a recording was made. A trace does not say, so that is
// when its file was last written, or for a pipe now.
func recorded(r *result.Result, path string) time.Time {
	if !r.Created.IsZero() {
		return r.Created
	}
	at := time.Now()
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		at = info.ModTime()
	}
	return at.UTC().Truncate(time.Second)
}

// same reports whether two paths name one file.
func same(a, b string) bool {
	aInfo, aErr := os.Stat(a)
	bInfo, bErr := os.Stat(b)
	return filepath.Clean(a) == filepath.Clean(b) || aErr == nil && bErr == nil && os.SameFile(aInfo, bInfo)
}
