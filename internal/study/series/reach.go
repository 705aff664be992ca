package series

import (
	"maps"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/vm/catalog"
)

// widen adds to the quick suite the workloads that reach the series' changes where it does
// not: what it adds in its last commit, and what it only removes in its base.
func (b *bench) widen(tip Commit) error {
	err := b.reach(tip, tip, false)
	if err == nil {
		err = b.reach(b.commits[0], tip, true)
	}
	slices.Sort(b.extra)
	b.extra = slices.Compact(b.extra)
	return err
}

// reach runs the other workloads once in one commit, to find those that reach its side of the changes.
func (b *bench) reach(in, tip Commit, removed bool) error {
	quick, err := b.recall(in, nil)
	if err != nil || quick.Broken != "" || len(quick.Ran) == 0 {
		return err
	}
	missed, err := b.unreached(tip, quick, removed)
	if err != nil || len(missed) == 0 {
		return err
	}
	// Linux guests take most of the time, and add to the bare ones only what is outside KVM.
	outside := slices.ContainsFunc(missed, func(c change) bool { return !strings.Contains(c.file, "kvm") })
	var others []string
	for _, w := range catalog.All() {
		if quick.result.Workload(w.Name) == nil && w.Kind != catalog.LinuxBoot && (outside || w.Kind != catalog.Linux && w.Kind != catalog.LinuxNet) {
			others = append(others, w.Name)
		}
	}
	survey := *b
	survey.recipe.options.Boots = 1
	found, err := survey.recall(in, others)
	b.built = survey.built
	for err == nil && len(missed) > 0 {
		var best string
		rest := missed
		for _, name := range slices.Sorted(maps.Keys(found.Ran)) {
			left := slices.DeleteFunc(slices.Clone(missed), found.Ran[name].covers)
			if len(left) < len(rest) && found.result.Workload(name).Error == "" {
				best, rest = name, left
			}
		}
		if best == "" {
			break
		}
		b.extra, missed = append(b.extra, best), rest
	}
	return err
}

// unreached returns the lines that the series adds, or those that it removes, which a measurement did not run.
func (b *bench) unreached(tip Commit, m measured, removed bool) (missed []change, _ error) {
	files, err := b.repository.files(b.commits[0], tip)
	for _, file := range files {
		if err != nil || !slices.Contains(b.project.labsOf(file, b.labs), b.lab.Name) {
			continue
		}
		var changes []change
		changes, err = b.changes(b.commits[0], tip, file)
		for _, c := range changes {
			if c.removed == removed && len(c.statements) > 0 && !m.covers(c) {
				missed = append(missed, c)
			}
		}
	}
	return missed, err
}

func (m measured) covers(c change) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(m.Ran)), func(r Ran) bool { return r.covers(c) })
}
