// Package night is the folder that a qualification fills: its manifest, a record
// for each cell, the report that is made from those, and the merging of shards.
package night

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/study/qualify/plan"
)

const (
	formatName    = "kvmbench-run"
	formatVersion = 1
	maxFileSize   = 16 << 20
	// staleAfter keeps a nightly from passing on an earlier night's results.
	staleAfter = 10 * time.Hour
)

// The names in a night's folder, and in that of each of its cells.
const (
	ManifestFile   = "run.json"
	CellsDir       = "cells"
	RecordFile     = "cell.json"
	ResultFile     = "result.json"
	ConsoleFile    = "console.log"
	comparisonFile = "comparison.html"
	junitFile      = "junit.xml"
	markdownFile   = "summary.md"
	metricsFile    = "metrics.prom"
	indexFile      = "index.html"
)

// Manifest says which part of which plan a folder holds.
type Manifest struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	Plan    string    `json:"plan"`
	PlanID  string    `json:"plan_id"`
	Label   string    `json:"label,omitempty"`
	Part    Part      `json:"part,omitzero"`
	Started time.Time `json:"started"`
	// Finished is true once every cell has its verdict.
	Finished bool `json:"finished"`
	// Cells are those of the whole plan.
	Cells []Member `json:"cells"`
}

// Member is a cell of the plan.
type Member struct {
	Name  string            `json:"name"`
	Place []plan.Coordinate `json:"place,omitempty"`
	// Elsewhere marks a cell of another part.
	Elsewhere bool `json:"elsewhere,omitempty"`
}

var safeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.+-]*$`)

// ReadManifest reads and checks the manifest in a folder.
func ReadManifest(dir string) (*Manifest, error) {
	path := filepath.Join(dir, ManifestFile)
	m, err := ReadJSON[Manifest](path)
	switch {
	case err != nil:
		return nil, err
	case m.Format == formatName && m.Version > formatVersion:
		return nil, fmt.Errorf("%s: format version %d is newer than this kvmbench reads (%d); upgrade kvmbench", path, m.Version, formatVersion)
	case m.Format != formatName || m.Version < 1 || m.Started.IsZero() || len(m.Cells) == 0 || m.lacksCells() || slices.ContainsFunc(m.Cells, func(c Member) bool {
		return !safeName.MatchString(c.Name) || len(c.Place) != len(m.Cells[0].Place)
	}):
		return nil, fmt.Errorf(`%s was not written by "kvmbench qualify", or is damaged`, path)
	}
	return m, nil
}

// lacksCells reports whether a run has none of its cells, which only a shard may.
func (m *Manifest) lacksCells() bool {
	return m.Part.Shard < 2 && !slices.ContainsFunc(m.Cells, func(c Member) bool { return !c.Elsewhere })
}

// Stale reports whether the run began too long ago to be tonight's.
func (m *Manifest) Stale() bool { return time.Since(m.Started).Abs() > staleAfter }

// ReadJSON reads one of a night's small files.
func ReadJSON[T any](path string) (*T, error) {
	data, err := plain.ReadFile(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	value := new(T)
	if err := json.Unmarshal(data, value); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return value, nil
}

// WriteJSON replaces a file with one that [ReadJSON] can read.
func WriteJSON[T any](path string, value T) error {
	return atomicfile.Write(path, func(w io.Writer) error { return plain.WriteJSON(plain.Limit(w, maxFileSize), value) })
}

// Folder is an output folder, locked against other runs.
type Folder struct {
	Dir  string
	lock *os.File
	// Earlier is the manifest that it had when it was opened, if any.
	Earlier *Manifest
}

// Open takes a folder that is new, empty or already a run's.
func Open(dir string) (*Folder, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("cannot create the output folder: %w; choose another with -o", err)
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	f := &Folder{Dir: dir, lock: lock}
	held := !workdir.TryLock(lock)
	f.Earlier, err = ReadManifest(dir)
	names, _ := lock.Readdirnames(0) // A folder that cannot be listed cannot be written either.
	switch {
	case held:
		err = fmt.Errorf("another kvmbench is at work in %s; wait for it, or choose another folder with -o", dir)
	case !errors.Is(err, fs.ErrNotExist):
	case slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, ".") && name != "lost+found" }):
		err = fmt.Errorf("%s holds other files; choose a new or empty folder with -o", dir)
	default:
		err = nil
	}
	if err != nil {
		lock.Close()
		return nil, err
	}
	return f, nil
}

// Close lets other runs have the folder.
func (f *Folder) Close() { f.lock.Close() }

// Describe writes the folder's manifest.
func (f *Folder) Describe(m *Manifest) error {
	m.Format, m.Version = formatName, formatVersion
	return WriteJSON(filepath.Join(f.Dir, ManifestFile), m)
}

// Cell returns a cell's folder.
func (f *Folder) Cell(name string) string { return filepath.Join(f.Dir, CellsDir, name) }

// Title names the plan, and the part of it.
func (m *Manifest) Title() string {
	title := m.Plan
	if m.Label != "" {
		title += " (" + m.Label + ")"
	}
	if part := m.Part.String(); part != "" {
		return part + " of " + title
	}
	return title
}

// Part is the share of a plan that one run takes. The zero value is all of it.
type Part struct {
	// Hosts keeps only the cells of these hosts.
	Hosts []string `json:"hosts,omitempty"`
	// Shard, from 1 to Shards, then takes its turn among those cells.
	Shard  int `json:"shard,omitempty"`
	Shards int `json:"shards,omitempty"`
}

func (p Part) String() string {
	var words []string
	if p.Shards > 0 {
		words = append(words, fmt.Sprintf("shard %d/%d", p.Shard, p.Shards))
	}
	if len(p.Hosts) > 0 {
		words = append(words, "host "+strings.Join(p.Hosts, ", "))
	}
	return strings.Join(words, " of ")
}

// Of returns the part's cells, in the plan's order.
func (p Part) Of(whole *plan.Plan) ([]plan.Cell, error) {
	var hosts []string
	for _, cell := range whole.Cells {
		if host := cell.Host(); host != "" && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	for _, host := range p.Hosts {
		if !slices.Contains(hosts, host) {
			return nil, fmt.Errorf("the plan has no host %q; it has %q", host, hosts)
		}
	}
	var cells []plan.Cell
	turn := 0
	for _, cell := range whole.Cells {
		if len(p.Hosts) > 0 && !slices.Contains(p.Hosts, cell.Host()) {
			continue
		}
		if p.Shards == 0 || turn%p.Shards == p.Shard-1 {
			cells = append(cells, cell)
		}
		turn++
	}
	return cells, nil
}
