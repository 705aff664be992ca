package series

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/vm/config"
)

// Fingerprint identifies what a measurement depends on: the run, this kvmbench, and on a
// wall clock this machine. An error means that the options name something that is not
// there, and the fingerprint then covers the rest.
func Fingerprint(ctx context.Context, o config.Options, fetching func(string)) (string, error) {
	run, err := (&config.Fingerprinter{Fetching: fetching}).Of(ctx, o)
	parts, here := []string{run.Inputs, self.Version()}, host.This.Origin()
	if o.Lab == "" || o.Clock == config.ClockWall {
		parts = append(parts, here.Host, here.CPU)
	}
	if o.Lab == "" {
		parts = append(parts, here.Kernel, here.KernelBuild, here.Cmdline, fmt.Sprint(here.KVMParams))
	}
	return CacheKey(parts...), err
}

// CacheKey returns one name for some texts.
func CacheKey(parts ...string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// CachePath returns where the cache keeps a file of the given name.
func CachePath(name string) (string, error) {
	root, err := workdir.CacheRoot()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "measured")
	return filepath.Join(dir, name), os.MkdirAll(dir, 0o755)
}
