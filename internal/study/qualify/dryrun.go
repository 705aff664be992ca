package qualify

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/doc"
)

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
			if filepath.IsAbs(path) && !exists(path) {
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
