// Package qualify runs the cells of a plan, here or on Slurm, into one folder
// with a report, which package night keeps.
//
// The folder is the only state. A cell is measured on some machine and then
// judged here, and its record says how far it has come, so a run can be killed
// at any moment and resumed.
package qualify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/study/qualify/night"
	"github.com/kvmbench/kvmbench/internal/study/qualify/plan"
	"github.com/kvmbench/kvmbench/internal/study/qualify/slurm"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/measure"
	"github.com/kvmbench/kvmbench/result"
)

const (
	// maxTries is how often a cell may take its machine down, or lose its node.
	maxTries   = 3
	bootsDir   = ".boots"
	latestLink = "latest"
	// The report covers every cell, so quick cells share a rewriting: there are
	// about this many in a run, and one more for each minute.
	rewritings = 16
)

// Options say which cells to run, where, and into which folder.
type Options struct {
	Plan *plan.Plan
	Part night.Part
	// Label tells this run's shards from those of other runs.
	Label string
	// Output is the folder. If it is empty, the folder is one of those in Nights.
	Output, Nights string
	// OnlyResume takes up a run of any age, and never begins one.
	OnlyResume bool
	// SaveBaselines makes missing baselines from this run.
	SaveBaselines bool
	// Slurm, if set, has the cells measured by Slurm jobs.
	Slurm *Slurm
	// Resume is the command that the boot hook is told continues the run.
	Resume   string
	Progress io.Writer

	measure measure.Func
}

// ErrNothingToResume is what OnlyResume gives in place of a new run.
var ErrNothingToResume = errors.New("there is no unfinished run to resume")

// runner is a run under way.
type runner struct {
	Options
	*night.Folder
	manifest night.Manifest
	cells    []plan.Cell
	stamps   map[string]config.Fingerprint
	line     *progress.Line
	finished int
	// published is when the report was last written, and unpublished counts the cells since.
	published   time.Time
	unpublished int
}

// Run measures and judges the cells that the folder lacks. With an error it
// also returns the report so far, if there is one.
func Run(ctx context.Context, o Options) (*night.Summary, error) {
	cells, err := o.Part.Of(o.Plan)
	if err != nil {
		return nil, err
	}
	o.restoreHost(ctx, cells)
	if o.OnlyResume && o.resumable() == "" {
		return nil, ErrNothingToResume
	}
	if o.Slurm != nil {
		err = slurm.Check(ctx)
	} else {
		err = oneMachine(cells)
	}
	if err != nil {
		return nil, err
	}
	if o.measure == nil {
		o.measure = measure.Run
	}
	fault.AfterTidying()
	r := &runner{Options: o, cells: cells, stamps: map[string]config.Fingerprint{}, line: progress.New(o.Progress)}
	r.Folder, err = o.openOutput()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	pending, err := r.begin(ctx)
	if err != nil {
		return nil, err
	}
	if o.Slurm != nil {
		err = r.onSlurm(ctx, pending)
	} else {
		err = r.here(ctx, pending)
	}
	r.line.Clear()
	switch {
	case ctx.Err() != nil:
		err = fmt.Errorf("interrupted; the finished cells are kept in %s, and the same command resumes", r.Dir)
	case errors.Is(err, errRebooting):
		r.line.Note("The boot hook has taken over. Once the host is back, continue with:\n  " + o.Resume)
		err = nil
	case err == nil:
		err = r.end()
	}
	report, reportErr := r.Publish(&r.manifest)
	return report, cmp.Or(err, reportErr)
}

// oneMachine refuses to measure several kinds of hardware on this one.
func oneMachine(cells []plan.Cell) error {
	var kinds []string
	for _, cell := range cells {
		if cell.Run.Native && !slices.Contains(kinds, cell.Host()) {
			kinds = append(kinds, cell.Host())
		}
	}
	if len(kinds) > 1 {
		return fmt.Errorf("the plan has several kinds of hardware (%s); say which one this machine is with --host, or use --on slurm", strings.Join(kinds, ", "))
	}
	return nil
}

// begin keeps what the folder holds that is still good, and returns the cells
// that are left to measure.
func (r *runner) begin(ctx context.Context) ([]plan.Cell, error) {
	r.manifest = night.Manifest{
		Plan: r.Plan.Name, PlanID: r.Plan.ID, Label: r.Label, Part: r.Part, Started: time.Now().UTC().Truncate(time.Second),
	}
	again := r.Earlier != nil && r.Earlier.Finished
	if m := r.Earlier; m != nil {
		if m.Title() != r.manifest.Title() {
			return nil, fmt.Errorf("%s holds %s, and this is %s; choose another folder with -o", r.Dir, m.Title(), r.manifest.Title())
		}
		switch {
		case r.OnlyResume || !m.Stale():
		case again:
			return nil, fmt.Errorf("%s holds the finished run of %s; measure into a new folder, or add --resume to judge that run again",
				r.Dir, m.Started.Format(night.TimeLayout))
		default:
			return nil, fmt.Errorf("%s holds the unfinished run of %s; measure into a new folder, or add --resume to finish that run",
				r.Dir, m.Started.Format(night.TimeLayout))
		}
		r.manifest.Started = m.Started
	}
	var fingerprinter config.Fingerprinter
	for _, cell := range r.cells {
		r.stamps[cell.Name], _ = fingerprinter.Of(ctx, cell.Run) // Measuring meets the error again.
	}
	for _, cell := range r.Plan.Cells {
		r.manifest.Cells = append(r.manifest.Cells, night.Member{Name: cell.Name, Place: cell.Place, Elsewhere: r.stamps[cell.Name].Stamp == ""})
	}
	if err := errors.Join(r.Describe(&r.manifest), os.MkdirAll(filepath.Join(r.Dir, night.CellsDir), 0o777)); err != nil {
		return nil, err
	}
	var pending []plan.Cell
	for _, cell := range r.cells {
		kept, err := r.keep(cell, again)
		if err != nil {
			return nil, err
		}
		if !kept {
			pending = append(pending, cell)
		}
	}
	r.finished = len(r.cells) - len(pending)
	if r.finished > 0 {
		r.line.Note(fmt.Sprintf("%d of %d cells were measured already, by the run that began in %s at %s, and are not repeated.",
			r.finished, len(r.cells), r.Dir, r.manifest.Started.Format(night.TimeLayout)))
	}
	_, err := r.Publish(&r.manifest)
	return pending, err
}

// keep reports whether a cell is measured already, and clears away what is stale.
// A broken cell is tried again only once its run has finished, so that reboots end.
func (r *runner) keep(cell plan.Cell, again bool) (bool, error) {
	dir, stamp := r.Cell(cell.Name), r.stamps[cell.Name]
	old := night.ReadRecord(dir)
	switch same := stamp.Matches(old.Fingerprint); {
	case same && !old.Measured:
		return false, nil
	case same && old.Error != "" && !again:
		return true, nil
	case same && old.Error == "":
		if _, err := result.ReadFile(filepath.Join(dir, night.ResultFile)); err == nil {
			return true, nil
		}
	case old.Measured:
		r.line.Note(cell.Name + " has changed since it was measured, and is measured again.")
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o777)); err != nil {
		return false, err
	}
	return false, night.Record{Fingerprint: stamp}.Write(dir)
}

// jobOf returns a cell's job. Cells with the same scope share what is known of
// booting their kernel.
func (r *runner) jobOf(cell plan.Cell, scope string) job {
	dir, _ := filepath.Abs(r.Dir) // The folder is open, so the current one exists.
	sum := sha256.Sum256([]byte(scope + "\n" + cell.Run.Kernel))
	return job{cell.Name, r.stamps[cell.Name], cell.Run, hook{
		Command: cell.BootHook, Dir: r.Plan.Dir, Output: dir, Resume: r.Resume,
		Marker: filepath.Join(dir, bootsDir, fmt.Sprintf("%x.json", sum[:8])),
	}, settling{r.Plan.Baselines, cell.Baseline, cell.PolicyFile, cell.Compare.Allow, cell.MaxBoots}, cell.Change}
}

// here measures on this machine, first the cells that need no other kernel.
func (r *runner) here(ctx context.Context, pending []plan.Cell) error {
	var now, later []plan.Cell
	for _, cell := range pending {
		if release, _ := otherKernel(ctx, cell.Run); release != "" { // Measuring meets the error again.
			later = append(later, cell)
		} else {
			now = append(now, cell)
		}
	}
	for _, cell := range append(now, later...) {
		if err := r.measureHere(ctx, cell); err != nil {
			return err
		}
		if err := r.conclude(cell); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) measureHere(ctx context.Context, cell plan.Cell) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	dir := r.Cell(cell.Name)
	before := night.ReadRecord(dir)
	started := before
	started.Starts++
	if started.Starts > maxTries {
		before.Measured, before.Error = true, fmt.Sprintf("the run or its host died %d times in this cell; look in the host's log for a crash", maxTries)
		return before.Write(dir)
	}
	r.line.Note(fmt.Sprintf("[%d/%d] %s", r.finished+1, len(r.cells), cell.Name))
	if err := started.Write(dir); err != nil {
		return err
	}
	if err := r.jobOf(cell, "").measure(ctx, dir, r.measure, r.Progress); err != nil {
		return cmp.Or(before.Write(dir), err)
	}
	return nil
}

// conclude judges a cell that was just measured, and brings the report up to date.
func (r *runner) conclude(cell plan.Cell) error {
	done, err := r.judge(cell)
	if err != nil {
		return err
	}
	r.finished++
	r.line.Note(fmt.Sprintf("[%d/%d] %s: %s: %s", r.finished, len(r.cells), cell.Name, night.Word(done.Verdict), done.Headline))
	r.unpublished++
	if r.unpublished <= len(r.cells)/rewritings && time.Since(r.published) < time.Minute {
		return nil
	}
	r.published, r.unpublished = time.Now(), 0
	_, err = r.Publish(&r.manifest)
	return err
}

// end judges every cell in the plan's order, by the baselines and policies as
// they are now.
func (r *runner) end() error {
	for _, cell := range r.cells {
		if _, err := r.judge(cell); err != nil {
			return err
		}
	}
	r.manifest.Finished = true
	return errors.Join(os.RemoveAll(filepath.Join(r.Dir, bootsDir)), r.Describe(&r.manifest))
}

// resumable returns the named folder if it holds a run, or else the latest night
// if that is this run's and unfinished, or else "".
func (o Options) resumable() string {
	if o.Output != "" {
		if workdir.Exists(filepath.Join(o.Output, night.ManifestFile)) {
			return o.Output
		}
		return ""
	}
	target, _ := os.Readlink(filepath.Join(o.Nights, latestLink)) // With no link there is no manifest.
	dir := filepath.Join(o.Nights, filepath.Base(target))
	own := night.Manifest{Plan: o.Plan.Name, Label: o.Label, Part: o.Part}
	if m, err := night.ReadManifest(dir); err != nil || m.Finished || m.Title() != own.Title() {
		return ""
	}
	return dir
}

// openOutput opens the folder that was named, the latest night if that is
// unfinished and recent, or else a new night.
func (o Options) openOutput() (*night.Folder, error) {
	if o.Output != "" {
		return night.Open(o.Output)
	}
	if dir := o.resumable(); dir != "" {
		f, err := night.Open(dir)
		if err != nil || o.OnlyResume || f.Earlier == nil || !f.Earlier.Stale() {
			return f, err
		}
		f.Close()
		progress.New(o.Progress).Note(fmt.Sprintf("The unfinished night in %s began at %s, so a new one begins. To finish the old one, add --resume -o %[1]s",
			dir, f.Earlier.Started.Format(night.TimeLayout)))
	}
	day := time.Now().Format(time.DateOnly)
	name := day
	for n := 2; workdir.Exists(filepath.Join(o.Nights, name)); n++ {
		name = fmt.Sprintf("%s.%d", day, n)
	}
	f, err := night.Open(filepath.Join(o.Nights, name))
	if err != nil {
		return nil, err
	}
	if err := renameio.Symlink(name, filepath.Join(o.Nights, latestLink)); err != nil {
		f.Close()
		return nil, fmt.Errorf("cannot link the latest night: %w; name a folder with -o", err)
	}
	return f, nil
}
