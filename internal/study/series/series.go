// Package series builds, measures and judges each commit of a patch series.
package series

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/vm/config"
)

// NotExercised is the verdict of a patch that would pass, but none of whose code ran.
const NotExercised compare.Verdict = "not-exercised"

// Job is a series to judge.
type Job struct {
	// Dir is in the repository, and Range names the commits as git does.
	Dir, Range string
	// Build is the shell command that builds a checkout, if the tree is not known.
	Build   string
	Options config.Options
	Judging compare.Options
	// Fresh measures again what the cache has.
	Fresh    bool
	Measure  Runner
	Progress *progress.Line
}

// Series is the outcome of a [Job].
type Series struct {
	// Verdict is that of the whole series against its base.
	Verdict compare.Verdict
	Base    Commit
	Patches []Patch
	// Whole has that comparison in each lab.
	Whole []Judged
	// Added are the workloads that were run because they reach changed code.
	Added []string
}

// Judged is a comparison in one lab.
type Judged struct {
	Lab string
	*compare.Comparison
	// Until is set where a whole series was judged only so far, since its end is broken.
	Until *Commit
}

// Patch is one commit, judged against the one before.
type Patch struct {
	Commit
	Verdict compare.Verdict
	// Judged is the comparison that decided, if there is one, and Broken says why not.
	Judged
	Broken string
	// Changed counts its lines of code that a lab could run, and Ran those that one did.
	Changed, Ran int
	// Unseen names a lab that could not tell which lines ran.
	Unseen string
	// Since is set where the commit before it could not be measured, and UndoneBy where a later one takes its cost away.
	Since, UndoneBy *Commit

	// changes has its lines of code by lab. It has an entry for each lab that its files concern.
	changes map[string][]change
}

// session is a job under way.
type session struct {
	Job
	repository
	project  project
	checkout *checkout
	commits  []Commit
	labs     []machine.Lab
	// files are the workload files in the user's tree, with their paths there.
	files map[string]string
	// tree has the path of each file in any of the commits.
	tree map[string]bool
	// renewed has what this job has measured.
	renewed map[string]bool
	pace
}

// pace estimates the time left from the steps that had to be measured.
type pace struct {
	step, steps int
	worked      bool
	took        []time.Duration
}

func (p *pace) status(c Commit, lab machine.Lab) string {
	text := fmt.Sprintf("%d of %d, %s in %s", max(1, p.step), p.steps, c.Short(), lab.Name)
	if len(p.took) > 0 {
		typical := slices.Sorted(slices.Values(p.took))[(len(p.took)-1)/2]
		text += fmt.Sprintf(", about %s left", (typical * time.Duration(p.steps-p.step+1)).Round(10*time.Second))
	}
	return text
}

// Do judges the series.
func (j Job) Do(ctx context.Context) (*Series, error) {
	s := &session{Job: j, tree: map[string]bool{}, renewed: map[string]bool{}}
	series, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	s.checkout, err = s.repository.checkout(func() { j.Progress.Note("Waiting for another series of this repository to finish.") })
	if err != nil {
		return nil, err
	}
	defer s.checkout.lock.Close()
	defer j.Progress.Clear()
	var benches []*bench
	for _, lab := range s.labs {
		b, err := s.newBench(lab)
		if err != nil {
			return nil, err
		}
		benches, s.steps = append(benches, b), s.steps+len(b.stops(series))
	}
	for _, b := range benches {
		if err := b.walk(series); err != nil {
			return nil, err
		}
	}
	series.conclude()
	return series, nil
}

// read finds the commits, their changed lines, and the labs that those call for.
func (s *session) read(ctx context.Context) (_ *Series, err error) {
	s.repository, err = openRepository(ctx, s.Dir)
	if err != nil {
		return nil, err
	}
	s.commits, err = s.repository.commits(s.Range)
	if err != nil {
		return nil, err
	}
	paths, err := s.git("ls-tree", "-r", "-z", "--name-only", s.commits[0].ID)
	if err != nil {
		return nil, err
	}
	for path := range strings.SplitSeq(paths, "\x00") {
		s.tree[path] = true
	}
	first, err := s.Options.Machine()
	s.project, s.files, s.labs = s.repository.project(s.commits[0]), s.workloadFiles(s.Options), []machine.Lab{first}
	series := &Series{Base: s.commits[0]}
	for i := 1; i < len(s.commits) && err == nil; i++ {
		var p Patch
		p, err = s.patch(s.commits[i-1], s.commits[i])
		series.Patches = append(series.Patches, p)
	}
	if len(s.labs) > 1 && !slices.ContainsFunc(series.Patches, func(p Patch) bool { return p.concerns(first) }) && s.labs[1].Arch.Name != first.Arch.Name {
		s.labs = s.labs[1:]
	}
	return series, err
}

func (p Patch) concerns(lab machine.Lab) bool {
	_, concerned := p.changes[lab.Name]
	return concerned
}

func (s *session) patch(before, after Commit) (Patch, error) {
	p := Patch{Commit: after, changes: map[string][]change{}}
	files, err := s.repository.files(before, after)
	for i := 0; i < len(files) && err == nil; i++ {
		s.tree[files[i]] = true
		for _, name := range s.project.labsOf(files[i], s.labs) {
			lab, _ := machine.FindLab(name) // It is a lab's own name.
			known := slices.ContainsFunc(s.labs, func(l machine.Lab) bool { return l.Name == name })
			// One command of the user's builds for one architecture, and a QEMU or a pack is for one lab.
			mayAdd := s.project == linux && s.Options.Lab == "" && s.Options.LabPack == "" && !s.Options.Native && (s.Build == "" || lab.Arch.Name == s.labs[0].Arch.Name)
			if !known && mayAdd {
				s.labs = append(s.labs, lab)
			} else if !known && lab.Arch.Name != s.labs[0].Arch.Name {
				continue
			} else if !known {
				name = s.labs[0].Name
			}
			var changes []change
			changes, err = s.changes(before, after, files[i])
			p.changes[name], p.Changed = append(p.changes[name], changes...), p.Changed+len(changes)
		}
	}
	return p, err
}

// stops returns the commits that a lab measures, by their places. A commit that changes
// nothing of what is built needs no measuring, and nor do most in a lab that was added for a few.
func (b *bench) stops(series *Series) []int {
	stops := []int{0}
	for i, p := range series.Patches {
		switch {
		case b.every && (len(p.changes) > 0 || b.Build != ""):
			stops = append(stops, i+1)
		case p.concerns(b.lab):
			stops = append(stops, b.lastChange(series, i), i+1)
		}
	}
	return slices.Compact(append(stops, b.lastChange(series, len(series.Patches))))
}

// lastChange returns the place of the last commit, up to a given one, that changes what is built.
func (b *bench) lastChange(series *Series, place int) int {
	for place > 0 && len(series.Patches[place-1].changes) == 0 && b.Build == "" {
		place--
	}
	return place
}

// walk measures a lab's commits, and judges each patch and the whole.
func (b *bench) walk(series *Series) error {
	stops := b.stops(series)
	if len(b.Options.Workloads)+len(b.Options.WorkloadFiles) == 0 && b.Options.Suite == "" {
		if _, err := b.recall(b.commits[0], nil); err != nil { // A fault of the base's is no commit's.
			return err
		}
		if err := b.widen(b.commits[stops[len(stops)-1]]); err != nil {
			return err
		}
		series.Added = append(series.Added, b.extra...)
	}
	for i := 1; i < len(stops) && !b.every; i++ { // Shared code may cost something in this lab alone, and then its patch must be found.
		from, to := stops[i-1], stops[i]
		if to == from+1 || slices.ContainsFunc(series.Patches[from:to], func(p Patch) bool { return p.Verdict == compare.Regression }) {
			continue
		}
		regressed, err := b.regressed(b.commits[from], b.commits[to])
		if err != nil {
			return err
		}
		for place := to - 1; regressed && place > from; place-- {
			stops, b.steps = slices.Insert(stops, i, place), b.steps+1
		}
	}
	var base, last measured
	lastPlace := 0
	for _, place := range stops {
		began := time.Now()
		b.step, b.worked = b.step+1, false
		m, err := b.at(b.commits[place])
		if err != nil {
			return err
		}
		if b.worked && place > 0 {
			b.took = append(b.took, time.Since(began))
		}
		if place == 0 && m.Broken != "" {
			return fmt.Errorf("the base %s could not be measured: %s", b.commits[0].Short(), m.Broken)
		} else if place == 0 {
			base, last = m, m
			continue
		}
		if p := &series.Patches[place-1]; p.concerns(b.lab) || b.every || lastPlace == place-1 {
			if err := b.judge(p, last, m); err != nil {
				return err
			}
			if lastPlace < b.lastChange(series, place-1) {
				p.Since = &b.commits[lastPlace]
			}
		}
		if !m.stopped(last) {
			last, lastPlace = m, place
		}
	}
	whole, err := compare.Results(base.result, last.result, b.Judging)
	if err != nil {
		return err
	}
	series.Whole, series.Verdict = append(series.Whole, Judged{Lab: b.lab.Name, Comparison: whole}), worse(series.Verdict, whole.Verdict)
	if lastPlace < stops[len(stops)-1] { // Nothing shows what the series' end costs.
		series.Verdict, series.Whole[len(series.Whole)-1].Until = worse(series.Verdict, compare.Error), &b.commits[lastPlace]
	}
	return nil
}

func (b *bench) regressed(from, to Commit) (bool, error) {
	before, err := b.at(from)
	if err != nil || before.Broken != "" {
		return false, err
	}
	after, err := b.at(to)
	if err != nil || after.Broken != "" {
		return false, err
	}
	c, err := compare.Results(before.result, after.result, b.Judging)
	return err == nil && c.Verdict == compare.Regression, err
}

func worse(a, b compare.Verdict) compare.Verdict {
	return compare.Verdict(judge.Worse(judge.Verdict(a), judge.Verdict(b)))
}

// judge adds one lab's verdict to a patch.
func (b *bench) judge(p *Patch, before, after measured) error {
	if after.Broken != "" {
		p.Verdict, p.Broken = worse(p.Verdict, compare.Error), after.Broken
		return nil
	}
	c, err := compare.Results(before.result, after.result, b.Judging)
	if err != nil {
		return err
	}
	if p.Comparison == nil || worse(p.Verdict, c.Verdict) != p.Verdict {
		p.Judged = Judged{Lab: b.lab.Name, Comparison: c}
	}
	p.Verdict = worse(p.Verdict, c.Verdict)
	for _, changed := range p.changes[b.lab.Name] {
		if map[bool]measured{false: after, true: before}[changed.removed].covers(changed) {
			p.Ran++
		} else if len(after.Ran) == 0 {
			p.Unseen = b.lab.Name
		}
	}
	return nil
}

// conclude marks the patches whose code never ran, and those whose cost a later one takes away.
func (s *Series) conclude() {
	for i := range s.Patches {
		p := &s.Patches[i]
		p.Verdict = cmp.Or(p.Verdict, compare.Pass)
		if p.Verdict == compare.Pass && p.Changed > 0 && p.Ran == 0 {
			p.Verdict = NotExercised
		}
		for j := i + 1; j < len(s.Patches) && p.Verdict == compare.Regression && p.UndoneBy == nil; j++ {
			if later := &s.Patches[j]; later.Comparison != nil && later.Lab == p.Lab && undoes(p.Comparison, later.Comparison) {
				p.UndoneBy = &later.Commit
			}
		}
	}
}

// undoes reports whether each figure that regressed in one patch falls by as much in a later one, to within its threshold.
func undoes(first, later *compare.Comparison) bool {
	for _, w := range first.Workloads {
		i := slices.IndexFunc(later.Workloads, func(other compare.Workload) bool { return other.Name == w.Name })
		for _, f := range w.Findings {
			if f.Verdict == compare.Regression && (i < 0 || !slices.ContainsFunc(later.Workloads[i].Findings, func(g compare.Finding) bool {
				left := (f.New - f.Base + g.New - g.Base) / (f.New - f.Base)
				return g.Event == f.Event && g.Reason == f.Reason && g.Metric == f.Metric && left*min(f.Change, 1) <= f.Threshold && left < 0.5
			})) {
				return false
			}
		}
	}
	return true
}
