package night

import (
	"errors"
	"fmt"
	"html"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/study/qualify/slurm"
	"github.com/kvmbench/kvmbench/result"
)

// shard is a folder that holds part of a plan.
type shard struct {
	dir string
	*Manifest
}

// Merge joins the folders of one run's shards, or the folders inside them, into
// output. Only with partial set does it go on without some, whose cells then show
// as not run.
func Merge(dirs []string, output string, partial bool) (*Summary, error) {
	shards, err := findShards(dirs, output)
	if err != nil {
		return nil, err
	}
	homes, err := fit(shards)
	if err != nil {
		return nil, err
	}
	flaws := map[string]string{}
	for cell, home := range homes {
		flaws[cell] = flawOf(filepath.Join(home, CellsDir, cell))
	}
	gap := missing(shards, homes, flaws)
	if gap != nil && !partial {
		return nil, fmt.Errorf("%w; run what is missing, or write an incomplete report with --partial", gap)
	}
	f, err := Open(output)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	whole := *shards[0].Manifest
	whole.Part, whole.Finished, whole.Cells = Part{}, gap == nil, slices.Clone(whole.Cells)
	for _, s := range shards {
		if s.Started.Before(whole.Started) {
			whole.Started = s.Started
		}
	}
	if m := f.Earlier; m != nil && (m.PlanID != whole.PlanID || m.Title() != whole.Title() || m.Finished && (gap != nil || !m.Started.Equal(whole.Started))) {
		return nil, fmt.Errorf("%s holds another run, which would be lost; choose a new folder with -o", output)
	}
	for i := range whole.Cells {
		whole.Cells[i].Elsewhere = false
	}
	if err := f.Describe(&whole); err != nil {
		return nil, err
	}
	for _, cell := range whole.Cells {
		if flaws[cell.Name] != "" {
			delete(homes, cell.Name)
		}
		if err := copyCell(homes[cell.Name], cell.Name, f.Cell(cell.Name)); err != nil {
			return nil, err
		}
	}
	report, err := f.Publish(&whole)
	return report, errors.Join(err, gap)
}

func findShards(dirs []string, output string) ([]shard, error) {
	var shards []shard
	target, _ := os.Stat(output) // It need not exist yet.
	for _, dir := range dirs {
		candidates := []string{dir}
		if !workdir.Exists(filepath.Join(dir, ManifestFile)) {
			entries, err := os.ReadDir(dir)
			if err != nil {
				return nil, fmt.Errorf(`%w; give the folders that "kvmbench qualify --shard" wrote`, err)
			}
			candidates = nil
			for _, entry := range entries {
				if inner := filepath.Join(dir, entry.Name()); entry.IsDir() && workdir.Exists(filepath.Join(inner, ManifestFile)) && !sameFile(inner, target) {
					candidates = append(candidates, inner)
				}
			}
		}
		if len(candidates) == 0 {
			return nil, fmt.Errorf(`%s has no %s, so it is not a shard; give the folders that "kvmbench qualify --shard" wrote`, dir, ManifestFile)
		}
		for _, candidate := range candidates {
			if sameFile(candidate, target) {
				return nil, fmt.Errorf("%s is both a shard and the output; choose a new folder with -o", candidate)
			}
			m, err := ReadManifest(candidate)
			if err != nil {
				return nil, err
			}
			shards = append(shards, shard{candidate, m})
		}
	}
	return shards, nil
}

func sameFile(path string, other fs.FileInfo) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, other)
}

// fit refuses foreign and repeated shards, and returns the folder of each cell.
func fit(shards []shard) (map[string]string, error) {
	homes := map[string]string{}
	first := shards[0]
	for i, s := range shards {
		switch {
		case s.PlanID != first.PlanID || s.Plan != first.Plan:
			return nil, fmt.Errorf("%s is a foreign shard: its plan or policy (%s, %s) is not that of %s (%s, %s); run every shard from the same files",
				s.dir, s.Plan, s.PlanID, first.dir, first.Plan, first.PlanID)
		case !slices.EqualFunc(s.Cells, first.Cells, func(a, b Member) bool { return a.Name == b.Name }):
			return nil, fmt.Errorf("the %s files of %s and %s list different cells, so one is damaged; run that shard again", ManifestFile, first.dir, s.dir)
		case s.Label != first.Label:
			return nil, fmt.Errorf("%s is a foreign shard: its label is %q, and that of %s is %q; merge the shards of one run", s.dir, s.Label, first.dir, first.Label)
		}
		for _, other := range shards[:i] {
			switch {
			case s.Label == "" && s.Started.Sub(other.Started).Abs() > staleAfter:
				return nil, fmt.Errorf("%s is a foreign shard: it began at %s, and %s at %s; merge the shards of one night, or give those of a longer run one --label",
					s.dir, s.Started.Format(TimeLayout), other.dir, other.Started.Format(TimeLayout))
			case !slices.Equal(s.Part.Hosts, other.Part.Hosts):
			case s.Part.Shards != other.Part.Shards:
				return nil, fmt.Errorf("%s is a foreign shard: it holds %s, and %s holds %s; split the plan one way", s.dir, s.Title(), other.dir, other.Title())
			case s.Part.Shard == other.Part.Shard:
				return nil, fmt.Errorf("%s is repeated, in %s and %s; give each shard once", s.Title(), other.dir, s.dir)
			}
		}
		for _, cell := range s.Cells {
			if cell.Elsewhere {
				continue
			}
			if home := homes[cell.Name]; home != "" {
				return nil, fmt.Errorf("the cell %s is repeated, in %s and %s; give each shard once", cell.Name, home, s.dir)
			}
			homes[cell.Name] = s.dir
		}
	}
	return homes, nil
}

// flawOf says why a cell's verdict cannot be taken over, or is "". Only a cell
// that fails the run may lack its result.
func flawOf(dir string) string {
	done, path := ReadRecord(dir), filepath.Join(dir, ResultFile)
	switch {
	case done.Verdict == "" || !done.Measured || !isPlain(filepath.Join(dir, RecordFile)):
		return "which did not finish"
	case done.Verdict == compare.Error || done.Verdict == compare.Regression:
		return ""
	case !isPlain(path):
		return "which lacks its " + ResultFile
	}
	if r, err := result.ReadFile(path); err != nil || len(r.Workloads) == 0 {
		return "where its " + ResultFile + " is damaged"
	}
	return ""
}

func isPlain(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

// missing says which shards or cells are absent or unfinished.
func missing(shards []shard, homes, flaws map[string]string) error {
	const most = 10
	var gaps []string
	named := map[string]bool{}
	for _, s := range shards {
		named[s.Part.String()] = true
	}
	for _, s := range shards {
		for i := 1; i <= s.Part.Shards && len(gaps) <= most; i++ {
			if part := (Part{s.Part.Hosts, i, s.Part.Shards}).String(); !named[part] {
				gaps, named[part] = append(gaps, part+" is missing"), true
			}
		}
	}
	wholeShards := len(gaps) > 0
	for _, cell := range shards[0].Cells {
		if home := homes[cell.Name]; home == "" && !wholeShards {
			gaps = append(gaps, "the cell "+cell.Name+" is missing")
		} else if flaw := flaws[cell.Name]; flaw != "" {
			gaps = append(gaps, fmt.Sprintf("the cell %s is missing from %s, %s", cell.Name, home, flaw))
		}
	}
	if len(gaps) > most {
		gaps = append(gaps[:most], "and more")
	}
	if len(gaps) > 0 {
		return errors.New(strings.Join(gaps, ", "))
	}
	return nil
}

// copyCell replaces a cell's folder with the one in a shard, if it has a shard. It takes
// only plain files, since shards come from elsewhere, and masks any secrets that they hold.
func copyCell(home, cell, to string) error {
	if err := errors.Join(os.RemoveAll(to), os.MkdirAll(to, 0o777)); err != nil || home == "" {
		return err
	}
	from := filepath.Join(home, CellsDir, cell)
	for _, name := range []string{ResultFile, ConsoleFile, slurm.LogFile, comparisonFile, junitFile} {
		if path := filepath.Join(from, name); isPlain(path) {
			if err := atomicfile.Write(filepath.Join(to, name), func(w io.Writer) error { return copyMasked(w, path) }); err != nil {
				return err
			}
		}
	}
	return ReadRecord(from).Write(to)
}

// markupText matches a text or an attribute's value, in which HTML and XML escape these.
var markupText = regexp.MustCompile(`[^<>"]+`)

func copyMasked(w io.Writer, path string) error {
	if filepath.Base(path) == ResultFile {
		if r, err := result.ReadFile(path); err == nil {
			return r.Write(w)
		}
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return errors.New(err.Error()) // It must not pass for an error of the copy's path.
	}
	if name := filepath.Base(path); name != comparisonFile && name != junitFile {
		_, err = io.WriteString(w, plain.MaskEachLine(string(data)))
		return err
	}
	_, err = io.WriteString(w, markupText.ReplaceAllStringFunc(string(data), func(escaped string) string {
		text := html.UnescapeString(escaped)
		if masked := plain.MaskEachLine(text); masked != text {
			return html.EscapeString(masked)
		}
		return escaped
	}))
	return err
}
