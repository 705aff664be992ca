package workdir

import (
	"crypto/rand"
	"encoding/json"
	"errors"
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
)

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
