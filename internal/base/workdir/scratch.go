package workdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/fault"
)

const (
	// ownerName is the file in which a scratch folder names its machine.
	ownerName = ".owner"
	// foreignAge is how long another machine's folder is left alone. A network
	// file system does not show one machine the other's lock on a folder.
	foreignAge = 7 * 24 * time.Hour
)

// Scratch is a temporary folder, locked for as long as its process lives.
type Scratch struct {
	Dir  string
	lock *os.File
}

// NewScratch makes a run's scratch folder, and removes those of runs that have ended.
func NewScratch() (*Scratch, error) {
	fault.AfterTidying()
	s, err := NewScratchIn(os.TempDir(), fmt.Sprintf("kvmbench-run-%d-", os.Getuid()))
	if err != nil {
		return nil, fmt.Errorf("no scratch folder: %w; set TMPDIR to a writable folder", err)
	}
	return s, nil
}

// NewScratchIn makes a scratch folder in parent, and removes those with the same
// prefix whose owners have gone.
func NewScratchIn(parent, prefix string) (*Scratch, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()         // An empty name serves as well.
	entries, _ := os.ReadDir(parent) // A folder that cannot be listed may still be written.
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) {
			removeIfAbandoned(filepath.Join(parent, entry.Name()), host)
		}
	}
	for {
		dir, err := os.MkdirTemp(parent, prefix)
		if err != nil {
			return nil, err
		}
		s, err := claim(dir, host)
		if !errors.Is(err, fs.ErrNotExist) { // Another run can remove a folder that is not yet locked.
			return s, err
		}
	}
}

func claim(dir, host string) (*Scratch, error) {
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	s := &Scratch{dir, lock}
	err = fs.ErrNotExist
	if TryLock(lock) {
		err = os.WriteFile(filepath.Join(dir, ownerName), []byte(host), 0o600)
	}
	if err != nil {
		s.Remove()
		return nil, err
	}
	return s, nil
}

func removeIfAbandoned(dir, host string) {
	f, err := os.Open(dir)
	if err != nil {
		return
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || lockNow(f) != nil { // Without locks, nothing shows that its owner has gone.
		return
	}
	switch owner, err := os.ReadFile(filepath.Join(dir, ownerName)); {
	case err != nil:
		// It is empty and was never claimed, or else it holds copies that a live run carried into this lab.
		os.Remove(dir)
	case string(owner) == host || len(owner) == 0 || time.Since(info.ModTime()) > foreignAge:
		os.RemoveAll(dir)
	}
}

// Remove deletes the folder.
func (s *Scratch) Remove() {
	os.RemoveAll(s.Dir)
	s.lock.Close()
}

// Leave keeps the folder until the next run, so that a QEMU command printed
// with an error still finds its files.
func (s *Scratch) Leave() { s.lock.Close() }
