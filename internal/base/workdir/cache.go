// Package workdir gives out the folders that a run works in: entries of the
// user's cache, which appear whole or not at all, and scratch folders, which a
// later run removes if their owner was killed.
package workdir

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/fault"
)

// CacheRoot returns $KVMBENCH_CACHE, or kvmbench's folder in the user's cache.
func CacheRoot() (string, error) {
	if dir := os.Getenv("KVMBENCH_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache folder: %w; set KVMBENCH_CACHE", err)
	}
	return filepath.Join(dir, "kvmbench"), nil
}

// Cached returns the cache's folder of the given name, and first has fill make
// it if it is missing, is damaged, or refresh is set. The folder stays as it is
// while this process lives: a refresh that finds it in use makes another beside
// it. A complete entry is only read, so a read-only cache serves.
func Cached(ctx context.Context, name string, refresh bool, fill func(dir string) error) (string, error) {
	root, err := CacheRoot()
	if err != nil {
		return "", err
	}
	e := entry(filepath.Join(root, name))
	if !refresh {
		if dir := e.current(); dir != "" {
			return dir, nil
		}
	}
	unusable := func(err error) error {
		return fmt.Errorf("cannot fill the cache: %w; free space there or make it writable, or set KVMBENCH_CACHE to another folder", err)
	}
	if err := os.MkdirAll(filepath.Dir(string(e)), 0o755); err != nil {
		return "", unusable(err)
	}
	lock, err := os.OpenFile(string(e)+".lock", os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return "", unusable(err)
	}
	defer lock.Close()
	if err := Lock(ctx, lock); err != nil {
		return "", err
	}
	if !refresh { // Another run may have filled it while we waited.
		if dir := e.current(); dir != "" {
			return dir, nil
		}
	}
	// Where locks do not work, another run may be filling the entry now.
	if lockNow(lock) == nil {
		for _, stale := range e.beside(".partial-") {
			os.RemoveAll(stale)
		}
	}
	fault.AfterTidying()
	partial := string(e) + ".partial-" + rand.Text()
	defer os.RemoveAll(partial)
	if err := os.Mkdir(partial, 0o755); err != nil {
		return "", unusable(err)
	}
	if err := fill(partial); errors.Is(err, syscall.ENOSPC) {
		return "", unusable(err)
	} else if err != nil {
		return "", err
	}
	dir, err := e.install(partial)
	if err != nil {
		return "", unusable(err)
	}
	return dir, nil
}

// lockNow takes f's advisory lock without waiting. Tests replace it.
var lockNow = func(f *os.File) error { return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }

// TryLock takes f's advisory lock, which closing f releases. It returns false
// only if another holds it, so work goes on where a file system has no locks.
func TryLock(f *os.File) bool { return !errors.Is(lockNow(f), syscall.EWOULDBLOCK) }

// Lock waits for f's advisory lock.
func Lock(ctx context.Context, f *os.File) error {
	for !TryLock(f) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}
