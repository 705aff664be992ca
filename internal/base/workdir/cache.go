// Package workdir gives out the folders that a run works in: entries of the
// user's cache, which appear whole or not at all, and scratch folders, which a
// later run removes if their owner was killed.
package workdir

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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

// Exists reports whether a path leads to something.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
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

const (
	// sealPath holds the checksum of each file in a version of an entry. Its users hold a shared lock on it.
	sealPath = ".checksums/.complete"
	// versionMark comes before the suffix of a version that could not take the entry's own name.
	versionMark = ".version-"
)

// An entry is the path of a folder in the cache. It has further versions beside
// it only where it was refreshed while in use.
type entry string

// held has the seals that this process has locked, by their versions.
var held sync.Map

// beside returns the paths that begin with the entry's and then mark.
func (e entry) beside(mark string) (paths []string) {
	parent, name := filepath.Split(string(e))
	entries, _ := os.ReadDir(parent) // A folder that is not there holds none.
	for _, other := range entries {
		if strings.HasPrefix(other.Name(), name+mark) {
			paths = append(paths, parent+other.Name())
		}
	}
	return paths
}

// newest returns the version that was sealed last.
func (e entry) newest() string {
	sealed := func(dir string) (at time.Time) {
		if info, err := os.Stat(filepath.Join(dir, sealPath)); err == nil {
			at = info.ModTime()
		}
		return at
	}
	return slices.MaxFunc(append(e.beside(versionMark), string(e)), func(a, b string) int { return sealed(a).Compare(sealed(b)) })
}

// current returns the newest version and holds it, or "" if that is missing or damaged.
func (e entry) current() string {
	dir := e.newest()
	if hold(dir) && matches(dir, checksums(dir)) {
		return dir
	}
	release(dir)
	return ""
}

func hold(dir string) bool {
	seal, err := os.Open(filepath.Join(dir, sealPath))
	if err != nil {
		return false
	}
	_ = syscall.Flock(int(seal.Fd()), syscall.LOCK_SH) // Without locks, no intact version is ever removed.
	if earlier, ok := held.Swap(dir, seal); ok {
		earlier.(*os.File).Close()
	}
	return true
}

func release(dir string) {
	if seal, ok := held.LoadAndDelete(dir); ok {
		seal.(*os.File).Close()
	}
}

// install seals a filled folder and makes it the newest version, unless that is
// the same already. It removes the versions that nobody holds.
func (e entry) install(filled string) (string, error) {
	sums := checksums(filled)
	if matches(e.newest(), sums) {
		if dir := e.current(); dir != "" {
			return dir, nil
		}
	}
	for _, old := range append(e.beside(versionMark), string(e)) {
		removeUnlessHeld(old)
	}
	dir := string(e)
	if _, err := os.Lstat(dir); err == nil {
		dir += versionMark + rand.Text()
	}
	data, _ := json.Marshal(sums) // Texts and numbers always encode.
	seal := filepath.Join(filled, sealPath)
	if err := errors.Join(os.Mkdir(filepath.Dir(seal), 0o755), os.WriteFile(seal, data, 0o644), os.Chtimes(seal, time.Time{}, time.Now())); err != nil {
		return "", err
	}
	if err := os.Rename(filled, dir); err != nil {
		return "", err
	}
	hold(dir)
	return dir, nil
}

func removeUnlessHeld(dir string) {
	if seal, err := os.OpenFile(filepath.Join(dir, sealPath), os.O_RDWR, 0); err == nil {
		defer seal.Close()
		if lockNow(seal) != nil {
			return
		}
	}
	os.RemoveAll(dir)
}

// matches reports whether a version was sealed with these checksums. A file that
// its maker or this user could not read counts by its name.
func matches(dir string, sums map[string]uint32) bool {
	var sealed map[string]uint32
	data, err := os.ReadFile(filepath.Join(dir, sealPath))
	return err == nil && json.Unmarshal(data, &sealed) == nil &&
		maps.EqualFunc(sealed, sums, func(a, b uint32) bool { return a == b || a == unreadable || b == unreadable })
}

const unreadable = math.MaxUint32

// checksums reads every file. CRC-32C is for damage, not for tampering, and costs
// less than the reading.
func checksums(dir string) map[string]uint32 {
	sums, buffer, table := map[string]uint32{}, make([]byte, 128<<10), crc32.MakeTable(crc32.Castagnoli)
	_ = filepath.WalkDir(dir, func(path string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() || file.Name() == filepath.Base(sealPath) {
			return nil //nolint:nilerr // What cannot be listed is missed by its name.
		}
		sum, name := crc32.New(table), path[len(dir)+1:]
		if file.Type().IsRegular() {
			err = copyFile(sum, path, buffer)
		} else {
			target, _ := os.Readlink(path) // What is no link has no contents.
			sum.Write([]byte(target))
		}
		sums[name] = sum.Sum32()
		if errors.Is(err, fs.ErrPermission) {
			sums[name] = unreadable
		}
		return nil
	})
	return sums
}

func copyFile(w io.Writer, path string, buffer []byte) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.CopyBuffer(w, struct{ io.Reader }{f}, buffer) // A bare file would allocate its own buffer.
	return err
}
