// Package baselines keeps named results to compare against.
//
// A store is a folder of plain result files that suits git. The baselines of
// the lab ship inside this package.
package baselines

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/result"
)

//go:embed *.json
var shipped embed.FS

const (
	defaultDir  = "baselines"
	replacedDir = "replaced"
	extension   = ".json"
)

// Errors that [errors.Is] finds in those of a [Store].
var (
	// ErrNotFound means that the store has no baseline of that name.
	ErrNotFound error = notFound{}
	// ErrBadName means a name that no baseline can have.
	ErrBadName = errors.New("cannot name a baseline")
	// ErrUnfit means results that cannot serve as a baseline: they are broken,
	// unlike each other, or the same run twice.
	ErrUnfit error = likeness.ErrUnfit
)

type notFound struct{}

func (notFound) Error() string { return "there is no baseline" }
func (notFound) Unwrap() error { return fs.ErrNotExist }

// Store is a folder of baselines, each in the file NAME.json.
type Store struct {
	// Dir is the folder. When it is empty the store is ./baselines, with the
	// shipped baselines standing in for those that the folder lacks.
	Dir string
}

// Baseline is a stored result.
type Baseline struct {
	Name string
	// Path is its file, or empty for a shipped baseline that is in no folder.
	Path string
	// Shipped is true for a baseline that came with kvmbench.
	Shipped bool
	Result  *result.Result
}

var (
	nameShape = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+@-]*$`)
	marks     = regexp.MustCompile(`\((r|tm)\)`)
	words     = regexp.MustCompile(`[a-z0-9]+`)
)

// DefaultName returns the name for a kind of host: its architecture, CPU model
// and clock.
func DefaultName(origin result.Origin) string {
	kind := marks.ReplaceAllString(strings.ToLower(fmt.Sprintf("%.20s %.100s %s", origin.Arch, origin.CPU, origin.Clock)), "")
	return strings.Join(words.FindAllString(kind, -1), "-")
}

// validName counts by itself, since a counted repeat of all letters takes 15 ms to compile.
func validName(name string) bool {
	return nameShape.MatchString(name) && utf8.RuneCountInString(name) <= 200
}

func (s Store) dir() string { return cmp.Or(s.Dir, defaultDir) }

func (s Store) path(name string) (string, error) {
	if !validName(name) {
		return "", fmt.Errorf("%q %w; use letters, digits and . _ + @ -, starting with a letter or digit", name, ErrBadName)
	}
	return filepath.Join(s.dir(), name+extension), nil
}

// Load reads a baseline. For one that does not exist, the error is
// [ErrNotFound] and [fs.ErrNotExist] by [errors.Is].
func (s Store) Load(name string) (*Baseline, error) {
	path, err := s.path(name)
	if err != nil {
		return nil, err
	}
	b := &Baseline{Name: name, Path: path}
	b.Result, err = result.ReadFile(path)
	if builtIn, missing := shipped.ReadFile(name + extension); missing == nil && s.Dir == "" {
		// In a clone of the project, ./baselines holds the shipped files themselves.
		stored, _ := os.ReadFile(path)
		b.Shipped = bytes.Equal(stored, builtIn)
		if errors.Is(err, fs.ErrNotExist) {
			b.Path, b.Shipped = "", true
			b.Result, err = result.Read(bytes.NewReader(builtIn))
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w %q in %s", ErrNotFound, name, s.dir())
	} else if err != nil {
		return nil, err
	}
	return b, nil
}

// Names returns the names of the store's baselines, sorted.
func (s Store) Names() ([]string, error) {
	entries, err := os.ReadDir(s.dir())
	if s.Dir == "" && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		var builtIn []fs.DirEntry
		builtIn, err = shipped.ReadDir(".")
		entries = append(entries, builtIn...)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the baseline store: %w", err)
	}
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), extension); ok && !entry.IsDir() && validName(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Save stores one or more runs of one configuration as a baseline. The spread
// between several runs widens later tests against it. A baseline that it
// replaces is first copied into the folder "replaced", and kept names the copy.
func (s Store) Save(name string, results ...*result.Result) (kept string, err error) {
	return s.save(name, false, results)
}

// Add is [Store.Save] with the runs that the baseline already has put first.
func (s Store) Add(name string, results ...*result.Result) (kept string, err error) {
	return s.save(name, true, results)
}

// lock makes the store, and waits until no other process is changing it.
func (s Store) lock() (*os.File, error) {
	if err := os.MkdirAll(s.dir(), 0o777); err != nil {
		return nil, fmt.Errorf("cannot create the baseline store: %w", err)
	}
	dir, err := os.Open(s.dir())
	if err == nil {
		_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX) // Some network file systems have no such locks.
	}
	return dir, err
}

func (s Store) save(name string, add bool, results []*result.Result) (kept string, err error) {
	path, err := s.path(name)
	if err != nil {
		return "", err
	}
	joined, err := likeness.Join(results...)
	if err != nil {
		return "", err
	}
	lock, err := s.lock()
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if add {
		old, err := s.Load(name)
		if err != nil {
			return "", fmt.Errorf("nothing to add to: %w", err)
		}
		joined, err = likeness.Join(append([]*result.Result{old.Result}, results...)...)
		if err != nil {
			return "", err
		}
	}
	var data bytes.Buffer
	if err := joined.Write(&data); err != nil {
		return "", err
	}
	switch old, err := os.ReadFile(path); {
	case err == nil && !bytes.Equal(old, data.Bytes()):
		kept, err = s.keep(name, old)
		if err != nil {
			return "", fmt.Errorf("cannot keep the old baseline, so it was not replaced: %w", err)
		}
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", err
	}
	return kept, atomicfile.WriteBytes(path, data.Bytes())
}

// keep stores data under the next free number of a name.
func (s Store) keep(name string, data []byte) (string, error) {
	dir := filepath.Join(s.dir(), replacedDir)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	return atomicfile.KeepCopy(data, 0o666, func(n int) string { return filepath.Join(dir, fmt.Sprintf("%s.%d%s", name, n, extension)) })
}
