package qualify

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/baselines"
	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/internal/study/qualify/plan"
	"github.com/kvmbench/kvmbench/result"
)

const maxDetails = 5

// judge gives a measured cell its verdict, comparison and JUnit file.
func (r *runner) judge(cell plan.Cell) (record, error) {
	dir := r.cell(cell.Name)
	done := readRecord(dir)
	wasSaved := done.Verdict == compare.Info
	done.Verdict, done.Headline, done.Details, done.Levels, done.Baseline = compare.Error, "", nil, nil, cell.Baseline
	var c *compare.Comparison

	next, err := result.ReadFile(filepath.Join(dir, resultFile))
	var base *result.Result
	if err == nil {
		done.Kernel, done.QEMU = next.Origin.Kernel, next.Origin.QEMU
		base, err = baselineOf(r.Plan, cell)
	}
	if errors.Is(err, errNoBaseline) && done.Error == "" && r.saves(cell) {
		_, err = baselines.Store{Dir: r.Plan.Baselines}.Save(cell.Baseline, next)
		base, wasSaved = next, true
	}
	switch {
	case err != nil:
	case wasSaved && base.Created.Equal(next.Created):
		done.Verdict, done.Headline = compare.Info, "saved as the baseline "+cell.Baseline+", and so not judged"
	default:
		options := judging(cell.Compare, next)
		options.Alpha = done.Settled.Alpha
		c, err = compare.Results(base, next, options)
		if err == nil {
			done.summarise(c)
		}
	}
	if done.Error != "" {
		err = errors.New(done.Error)
	}
	if err != nil && done.Verdict != compare.Regression {
		lines := strings.Split(err.Error(), "\n")
		done.Verdict, done.Headline, done.Details = compare.Error, lines[0], lines[1:]
	}
	return done, done.writeWith(dir, output.Report{Comparison: c, BaseName: "baseline " + cell.Baseline, NewName: cell.Name})
}

// writeWith writes the record after the files of its comparison, if it has one.
func (r *record) writeWith(dir string, report output.Report) error {
	os.Remove(filepath.Join(dir, comparisonFile))
	os.Remove(filepath.Join(dir, junitFile))
	if report.Comparison != nil {
		if err := atomicfile.Write(filepath.Join(dir, comparisonFile), func(w io.Writer) error { return output.HTML(w, report) }); err != nil {
			return err
		}
	}
	// Where the comparison does not tell the whole story, the record stands in for it.
	if report.Comparison != nil && report.Verdict == r.Verdict {
		if err := atomicfile.Write(filepath.Join(dir, junitFile), func(w io.Writer) error { return output.JUnitSuite(w, report.NewName, report) }); err != nil {
			return err
		}
	}
	return r.write(dir)
}

func (r *record) summarise(c *compare.Comparison) {
	r.Verdict, r.Headline, r.Levels = c.Verdict, output.Headline(c), levelsOf(c)
	if r.Settled.Alpha > 0 || c.Verdict == compare.Inconclusive { // That no boots could be added matters only then.
		c.Notes, r.Details = append(c.Notes, r.Settled.Notes...), slices.Clone(r.Settled.Notes)
	}
	for _, w := range c.Workloads {
		if problem, _, _ := strings.Cut(w.Problem, "\n"); problem != "" && w.Verdict != compare.Info {
			r.Details = append(r.Details, w.Name+": "+problem)
		}
	}
	for _, f := range output.Notable(c.Workloads...) {
		if f.Verdict == compare.Regression || f.Verdict == compare.Inconclusive {
			r.Details = append(r.Details, f.Workload+" "+output.Sentence(f))
		}
	}
	if more := len(r.Details) - maxDetails; more > 0 {
		r.Details = append(r.Details[:maxDetails], fmt.Sprintf("and %d more", more))
	}
}

var errNoBaseline = errors.New("to make it from this run, run again with --save-baselines")

func baselineOf(p *plan.Plan, cell plan.Cell) (*result.Result, error) {
	base, err := baselines.Store{Dir: p.Baselines}.Load(cell.Baseline)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; %w", err, errNoBaseline)
	} else if err != nil {
		return nil, err
	}
	return base.Result, nil
}

// saves reports whether a cell's result may become its missing baseline. Of the
// cells that share one, only the plan's first does, whichever finishes first.
func (r *runner) saves(cell plan.Cell) bool {
	first := slices.IndexFunc(r.Plan.Cells, func(c plan.Cell) bool { return c.Baseline == cell.Baseline })
	return r.SaveBaselines && r.Plan.Cells[first].Name == cell.Name
}
