package qualify

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/kvmbench/kvmbench/baselines"
	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/internal/study/qualify/night"
	"github.com/kvmbench/kvmbench/internal/study/qualify/plan"
	"github.com/kvmbench/kvmbench/result"
)

// judge gives a measured cell its verdict, comparison and JUnit file.
func (r *runner) judge(cell plan.Cell) (night.Record, error) {
	dir := r.Cell(cell.Name)
	done := night.ReadRecord(dir)
	wasSaved := done.Verdict == compare.Info
	done.Verdict, done.Headline, done.Details, done.Levels, done.Baseline = compare.Error, "", nil, nil, cell.Baseline
	var c *compare.Comparison

	next, err := result.ReadFile(filepath.Join(dir, night.ResultFile))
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
			done.Summarise(c)
		}
	}
	if done.Error != "" {
		err = errors.New(done.Error)
	}
	if err != nil && done.Verdict != compare.Regression {
		lines := strings.Split(err.Error(), "\n")
		done.Verdict, done.Headline, done.Details = compare.Error, lines[0], lines[1:]
	}
	return done, done.WriteWith(dir, output.Report{Comparison: c, BaseName: "baseline " + cell.Baseline, NewName: cell.Name})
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

// DryRun lists the cells that Run would take, and warns of those that could not
// pass as things stand.
func DryRun(o Options) (text string, warnings []string, err error) {
	cells, err := o.Part.Of(o.Plan)
	if err != nil {
		return "", nil, err
	}
	warn := func(warning string) {
		if !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	rows := [][]string{{"cell", "baseline", "features", "kvmbench run"}}
	baselines := map[string]string{}
	for _, cell := range cells {
		if _, looked := baselines[cell.Baseline]; !looked {
			baselines[cell.Baseline] = cell.Baseline
			if _, err := baselineOf(o.Plan, cell); errors.Is(err, errNoBaseline) {
				baselines[cell.Baseline] += " (missing)"
				warn(fmt.Sprintf("Some baselines are missing from %s. Their cells cannot pass; --save-baselines makes them.", o.Plan.Baselines))
			} else if err != nil {
				warn(err.Error())
			}
		}
		for _, path := range []string{cell.Run.Kernel, cell.Run.GuestKernel, cell.Run.QEMU} {
			if filepath.IsAbs(path) && !workdir.Exists(path) {
				warn(path + " does not exist on this machine.")
			}
		}
		rows = append(rows, []string{cell.Name, baselines[cell.Baseline], strings.Join(cell.Features, "&"), shellquote.Join(plain.MaskWords(cell.Run.Args())...)})
	}
	if o.Slurm == nil {
		for i := range rows {
			rows[i] = slices.Delete(rows[i], 2, 3)
		}
		if err := oneMachine(cells); err != nil {
			warn(err.Error())
		}
	}
	return doc.Columns("llll", rows), warnings, nil
}
