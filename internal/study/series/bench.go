package series

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/measure"
	"github.com/kvmbench/kvmbench/internal/vm/stage"
	"github.com/kvmbench/kvmbench/result"
)

// Runner runs some workloads, and returns the lines that each one ran.
type Runner func(context.Context, config.Options) (*result.Result, map[string]Ran, error)

// InLab is the Runner that boots guests.
func InLab(ctx context.Context, o config.Options) (*result.Result, map[string]Ran, error) {
	s, err := stage.Open(ctx, o)
	if err != nil {
		return nil, nil, err
	}
	defer s.Close()
	ran := map[string]Ran{}
	s.Ran = func(workload, file string, lines []int) {
		if ran[workload] == nil {
			ran[workload] = Ran{}
		}
		all := slices.Concat(ran[workload][file], lines)
		slices.Sort(all)
		ran[workload][file] = slices.Compact(all)
	}
	r, err := measure.On(ctx, s)
	return r, ran, err
}

// bench builds and measures commits for one lab.
type bench struct {
	*session
	lab    machine.Lab
	recipe recipe
	// key covers all that a measurement depends on but the commit.
	key string
	// extra are the workloads that were added because they reach changed code.
	extra []string
	// every is true if it measures each patch, and not only those of its own code.
	every bool
	// built is the commit that the checkout holds a build of.
	built Commit
}

// measured is one commit in one lab.
type measured struct {
	// Broken says why there is no result.
	Broken string
	Ran    map[string]Ran
	result *result.Result
}

func (s *session) newBench(lab machine.Lab) (*bench, error) {
	o := s.Options
	if s.project == linux && !o.Native || o.Lab != "" {
		o.Lab = lab.Name
	}
	r, err := s.project.recipe(s.Build, o, lab)
	if err != nil {
		return nil, err
	}
	// What the checkout makes is known by its commit, and the rest by its contents.
	outside, makes := r.options, s.Build == "" || len(s.files) > 0
	r.options.Workloads, r.options.WorkloadFiles = slices.Clone(o.Workloads), slices.Clone(o.WorkloadFiles)
	var named []string
	for _, values := range [][2]*string{{&outside.Kernel, &r.options.Kernel}, {&outside.GuestKernel, &r.options.GuestKernel}, {&outside.QEMU, &r.options.QEMU}, {&outside.Setup, &r.options.Setup}} {
		if value := *values[0]; s.isMade(value, values[0] == &outside.Setup, values[0] == &outside.QEMU) {
			named, makes = append(named, value), true
			*values[0], *values[1] = "", filepath.Join(s.checkout.src, value)
		}
	}
	if !makes {
		return nil, errors.New(`nothing that the tree makes would be measured; name it by a relative path, as in "--qemu build/qemu-system-x86_64", or in a workload file that lies in the tree`)
	}
	for _, list := range [][]string{r.options.Workloads, r.options.WorkloadFiles} {
		for i, name := range list {
			if inTree, found := s.files[name]; found {
				list[i] = filepath.Join(s.checkout.src, inTree)
			}
		}
	}
	fingerprint, _ := Fingerprint(s.ctx, outside, nil) // A workload file may name what is yet to be built.
	var texts []string
	for name := range s.files {
		data, _ := os.ReadFile(name) // The run reports a file that cannot be read.
		texts = append(texts, string(data))
	}
	slices.Sort(texts)
	return &bench{session: s, lab: lab, recipe: r, every: lab.Name == s.labs[0].Name, key: CacheKey(slices.Concat([]string{fingerprint, r.command, r.compiler}, named, texts)...)}, nil
}

var packageName = regexp.MustCompile(`^linux-[^/]*$`)

// isMade reports whether an option's value is a path in the checkout, and not a package, an installed program or another file.
func (s *session) isMade(value string, script, program bool) bool {
	if _, err := exec.LookPath(value); program && !strings.Contains(value, "/") {
		return value != "" && err != nil
	}
	return value != "" && !filepath.IsAbs(value) && (script || !packageName.MatchString(value) || strings.HasSuffix(value, ".deb"))
}

// workloadFiles returns the workload files that lie in the user's tree, with their paths there.
func (r repository) workloadFiles(o config.Options) map[string]string {
	files := map[string]string{}
	for _, name := range slices.Concat(o.WorkloadFiles, slices.DeleteFunc(slices.Clone(o.Workloads), func(name string) bool { return !catalog.IsFile(name) })) {
		dir, _ := filepath.Abs(filepath.Dir(name))
		dir, _ = filepath.EvalSymlinks(dir) // The run reports a folder that is not there.
		if inTree, err := filepath.Rel(r.top, filepath.Join(dir, filepath.Base(name))); err == nil && filepath.IsLocal(inTree) {
			files[name] = inTree
		}
	}
	return files
}

// at returns a commit's measurement of the asked workloads and the extra ones.
func (b *bench) at(c Commit) (measured, error) {
	m, err := b.recall(c, nil)
	if err != nil || m.Broken != "" || len(b.extra) == 0 {
		return m, err
	}
	more, err := b.recall(c, b.extra)
	if err != nil || more.Broken != "" {
		return more, err
	}
	whole := *m.result
	whole.Workloads = slices.Concat(whole.Workloads, more.result.Workloads)
	for name, ran := range m.Ran {
		more.Ran[name] = ran
	}
	return measured{Ran: more.Ran, result: &whole}, nil
}

// recall returns what the cache has of some workloads, or with none of the asked ones, and measures what it lacks.
func (b *bench) recall(c Commit, workloads []string) (m measured, err error) {
	path, err := CachePath(CacheKey(append([]string{b.key, c.tree}, workloads...)...))
	if err != nil {
		return m, err
	}
	if data, err := os.ReadFile(path + ".lines"); err == nil && (!b.Fresh || b.renewed[path]) && json.Unmarshal(data, &m) == nil {
		m.result, err = result.ReadFile(path + ".json")
		if m.Broken != "" || err == nil {
			return b.of(c, m), nil
		}
	}
	m, err = b.measure(c, workloads)
	if err != nil {
		return m, err
	}
	if m.result != nil {
		err = m.result.WriteFile(path + ".json")
	}
	if err == nil && m.repeats() {
		err = atomicfile.Write(path+".lines", func(w io.Writer) error { return json.NewEncoder(w).Encode(m) })
	}
	b.renewed[path] = true
	return b.of(c, m), err
}

// ofTheSource matches a complaint that a full disk or a killed compiler does not give.
var ofTheSource = regexp.MustCompile(`:\d+: (error|undefined)|undefined reference`)

// repeats reports whether measuring again would give the same, so that it may be kept.
func (m measured) repeats() bool {
	if m.result == nil {
		return m.Ran == nil && ofTheSource.MatchString(m.Broken)
	}
	return !slices.ContainsFunc(m.result.Workloads, func(w result.Workload) bool {
		return w.Error != "" || slices.ContainsFunc(w.Boots, func(b result.Boot) bool { return b.Disturbed || b.Losses.Lost > 0 })
	})
}

// stopped reports whether a workload failed that did not in an earlier measurement.
func (m measured) stopped(earlier measured) bool {
	return m.Broken != "" || slices.ContainsFunc(m.result.Workloads, func(w result.Workload) bool {
		was := earlier.result.Workload(w.Name)
		return w.Error != "" && (was == nil || was.Error == "")
	})
}

// of gives a measurement its commit, since commits that have one tree share it, and the tree's names for its files.
func (b *bench) of(c Commit, m measured) measured {
	if m.result != nil {
		m.result.Origin.Commit = c.Short()
	}
	for workload, ran := range m.Ran {
		m.Ran[workload] = ran.within(b.tree)
	}
	return m
}

func (b *bench) measure(c Commit, workloads []string) (measured, error) {
	if b.built != c {
		b.built = Commit{}
		if broken, err := b.build(c); err != nil || broken != "" {
			return measured{Broken: broken}, err
		}
		b.built = c
	}
	o := b.recipe.options
	if workloads != nil {
		o.Workloads, o.Suite = workloads, ""
	}
	o.Progress = b.Progress.Under(b.status(c, b.lab))
	r, ran, err := b.Measure(b.ctx, o)
	if r != nil && errors.Is(err, fault.GuestFailed) && b.ctx.Err() == nil { // One accident must not blame a commit.
		b.Progress.Note(c.Short() + " is measured again, since " + fault.Summary(err))
		r, ran, err = b.Measure(b.ctx, o)
	}
	switch failed := errors.Is(err, fault.GuestFailed) || errors.Is(err, fault.LabFailed); {
	case b.ctx.Err() != nil:
		return measured{}, errors.New("interrupted")
	case err != nil && (!failed || c == b.commits[0] && workloads == nil):
		return measured{}, fmt.Errorf("%s could not be measured: %w", c.Short(), err)
	case r == nil:
		return measured{Broken: "it does not boot: " + fault.Summary(err), Ran: map[string]Ran{}}, nil
	}
	b.worked = true
	return measured{Ran: ran, result: r}, nil
}

var complaint = regexp.MustCompile(`(?m)^.*(?:\berror\b|undefined|\*\*\*).*$`)

// build checks a commit out and builds it. It returns the compiler's complaint if the commit is at fault.
func (b *bench) build(c Commit) (broken string, _ error) {
	b.Progress.Under(b.status(c, b.lab)).Status("building")
	if err := b.checkout.move(b.ctx, c); err != nil {
		return "", err
	}
	for name, inTree := range b.files { // Every commit is measured by the file as it is now.
		data, err := os.ReadFile(name)
		path := filepath.Join(b.checkout.src, inTree)
		if err := cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o755), os.RemoveAll(path), os.WriteFile(path, data, 0o644)); err != nil {
			return "", err
		}
	}
	log, err := os.Create(filepath.Join(b.checkout.home, c.Short()+".log"))
	if err != nil {
		return "", err
	}
	defer log.Close()
	err = Build(b.ctx, b.recipe.command, b.checkout.src, log)
	if !errors.Is(err, ErrBuild) {
		return "", cmp.Or(err, os.Remove(log.Name()))
	}
	output, _ := os.ReadFile(log.Name()) // It only adds to the message.
	said := strings.ReplaceAll(cmp.Or(complaint.FindString(string(output)), err.Error()), b.checkout.src+"/", "")
	if c == b.commits[0] {
		return "", fmt.Errorf("the base %s does not build: %s\nThe whole log is %s.", c.Short(), said, log.Name()) //nolint:revive,staticcheck // It is two sentences.
	}
	b.Progress.Note(fmt.Sprintf("%s does not build; its log is %s.", c.Short(), log.Name()))
	return "it does not build: " + said, nil
}
