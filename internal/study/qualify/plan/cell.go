package plan

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/host/settings"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/study/settle"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/config"
)

// Cell is one configuration to measure and judge.
type Cell struct {
	// Name joins the names of its entries. It is safe as a file's name.
	Name string
	// Place has its entry on each axis that the plan has, the host first.
	Place    []Coordinate
	Run      config.Options
	Baseline string
	Compare  compare.Options
	// BootHook is the shell command that boots Run.Kernel on hardware.
	BootHook string
	// Change, if set, is how the cell changes its host, which is hardware.
	Change *settings.Change
	// Features are those that its Slurm node must have.
	Features []string
	// PolicyFile is where the policy of Compare comes from.
	PolicyFile string
	// MaxBoots is the budget of an unsettled workload, or 0 for the default.
	MaxBoots int
}

// Coordinate is the name of a cell's entry on one axis.
type Coordinate struct {
	Axis string `json:"axis"`
	Name string `json:"name"`
}

// Host returns the name of the cell's host, or "" in a plan that has none.
func (c Cell) Host() string {
	if len(c.Place) > 0 && c.Place[0].Axis == "host" {
		return c.Place[0].Name
	}
	return ""
}

// layer is some keys, and where in the file they stand.
type layer struct {
	path string
	keys config.Values
}

// builder makes one cell, and keeps its first mistake.
type builder struct {
	*reader
	Cell
	layers []layer
	keys   config.Values
	err    error
}

// cell returns the cell at a place, and its keys as they were written.
func (r *reader) cell(p place) (Cell, config.Values, error) {
	b := builder{reader: r, layers: []layer{{"", r.keys}}}
	var names []string
	for _, at := range p {
		names, b.Place = append(names, string(at.Name)), append(b.Place, Coordinate{at.name, string(at.Name)})
		b.layers = append(b.layers, layer{at.path + ".", at.keys})
	}
	for i, o := range r.Overrides {
		if p.in(o.Where) {
			b.layers = append(b.layers, layer{fmt.Sprintf("overrides[%d].", i), o.keys})
		}
	}
	b.Name = cmp.Or(strings.Join(names, "_"), "default")
	for _, l := range b.layers {
		b.keys = b.keys.With(l.keys, allKeys)
		if size(b.keys) > maxCellSize {
			return Cell{}, nil, r.source.At(l.path, fmt.Errorf("the lists of one cell hold more than the limit of %d KiB", maxCellSize>>10))
		}
	}
	b.BootHook, b.Features = b.keys.Text("boot-hook"), b.keys["features"]
	b.chooseRun()
	b.chooseChange()
	b.trySelection("suite", nil, nil)
	b.trySelection("workload-files", nil, b.Run.WorkloadFiles)
	b.trySelection("workloads", b.Run.Workloads, b.Run.WorkloadFiles)
	b.chooseJudging()
	return b.Cell, b.keys, b.err
}

// refuse records a mistake at the last layer that sets a key, or that gives it
// the value at fault, if one is named.
func (b *builder) refuse(key, value string, err error) {
	path := ""
	for _, l := range b.layers {
		if slices.Contains(l.keys[key], value) || value == "" && len(l.keys[key]) > 0 {
			path = l.path + key
		}
	}
	if b.err == nil {
		b.err = b.source.At(path, err)
	}
}

var (
	placeholder   = regexp.MustCompile(`\{\w*\}`)
	validBaseline = regexp.MustCompile(`^\w[\w.+@-]*$`)
)

// chooseRun sets the run's options. The lab's key comes before those that may hold {arch}.
func (b *builder) chooseRun() {
	b.Run.Native = b.Host() != "" && b.keys["lab"] == nil
	for _, k := range runKeys {
		for _, text := range b.keys[k.Name] {
			if err := b.Run.Set(k, b.resolve(k, text)); err != nil && k.Name == "lab" {
				b.refuse(k.Name, text, fmt.Errorf(`%w; a host that is hardware is written "name: NAME", without "lab:"`, err))
			} else if err != nil {
				b.refuse(k.Name, text, fmt.Errorf("%s: %w", k.Name, err))
			}
		}
	}
}

// resolve fills in a value that names a file, and starts it from the plan's folder.
func (b *builder) resolve(k config.Key, text string) string {
	switch {
	case k.Holds == "file":
		return b.path(b.filled(k.Name, text))
	case k.NamesFile():
		return b.nameOrPath(b.filled(k.Name, text))
	case k.Holds == "path", k.Holds == "workload" && catalog.IsFile(text):
		return b.path(text)
	}
	return text
}

func (b *builder) trySelection(key string, names, files []string) {
	id := fmt.Sprintf("%q %q %q", b.Run.Suite, names, files)
	err, tried := b.selections[id]
	if !tried {
		_, err = catalog.Select(names, b.Run.Suite, files, b.Run.Tests)
		b.selections[id] = err
	}
	if err != nil {
		b.refuse(key, "", err)
	}
}

func (b *builder) chooseJudging() {
	b.Baseline = cmp.Or(b.filled("baseline", b.keys.Text("baseline")), b.Name)
	if !validBaseline.MatchString(b.Baseline) || max(len(b.Baseline), len(b.Name)) > 200 {
		b.refuse("baseline", "", fmt.Errorf(
			`%.70q cannot name a baseline; use up to 200 letters, digits and . _ + @ -, and name their folder with "baselines:"`, b.Baseline))
	}
	for _, kind := range b.keys["allow"] {
		b.Compare.Allow = append(b.Compare.Allow, kind)
		if _, err := likeness.Allow(kind); err != nil {
			b.refuse("allow", kind, err)
		}
	}
	if text := b.keys.Text("max-boots"); text != "" {
		b.MaxBoots, _ = strconv.Atoi(text) // What is no number is 0, and refused.
		if err := settle.CheckBudget(cmp.Or(b.MaxBoots, -1)); err != nil {
			b.refuse("max-boots", text, err)
		}
	}
	b.PolicyFile = b.path(b.filled("policy", b.keys.Text("policy")))
	if b.PolicyFile != "" && b.policies[b.PolicyFile] == nil {
		var err error
		b.policies[b.PolicyFile], err = compare.ReadPolicy(b.PolicyFile)
		if err != nil {
			b.refuse("policy", "", fmt.Errorf("the policy: %w", err))
		}
	}
	b.Compare.Policy = b.policies[b.PolicyFile]
}

// filled returns a key's value with the cell's names in its placeholders.
func (b *builder) filled(key, text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		known := []string{"{cell}"}
		values := []string{b.Name}
		if !b.Run.Native {
			known, values = append(known, "{arch}"), append(values, cmp.Or(b.Run.Lab, runtime.GOARCH))
		}
		for _, at := range b.Place {
			known, values = append(known, "{"+at.Axis+"}"), append(values, at.Name)
		}
		if i := slices.Index(known, strings.ToLower(found)); i >= 0 {
			return values[i]
		}
		b.refuse(key, text, fmt.Errorf("the cell %s has no %s; it has %s", b.Name, found, strings.Join(known, ", ")))
		return found
	})
}

// path makes a path absolute, from the plan's folder or the user's home.
func (r *reader) path(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[2:])
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.dir, path)
}

// nameOrPath is path for what may also be the name of a package or program.
func (r *reader) nameOrPath(name string) string {
	if _, err := os.Stat(r.path(name)); err == nil || strings.Contains(name, "/") || strings.HasSuffix(name, ".deb") {
		return r.path(name)
	}
	return name
}

// chooseChange refuses what a cell on hardware cannot do, and notes how it changes its host.
func (b *builder) chooseChange() {
	allowed, err := strconv.ParseBool(cmp.Or(b.keys.Text("change-host"), "false"))
	if err != nil {
		b.refuse("change-host", "", fmt.Errorf("change-host: %q is neither true nor false", b.keys.Text("change-host")))
	}
	if !b.Run.Native {
		return
	}
	rest := b.Run
	rest.ModuleParams, rest.Setup = nil, ""
	if k, needed := rest.NeedsLab(); needed {
		b.refuse(k.Name, "", fmt.Errorf(`%s works only in the lab, and the host %s is hardware; give that host a "lab:", or exclude the cell %s`, k.Name, b.Host(), b.Name))
	}
	k, changes := b.Run.NeedsLab()
	if !changes {
		return
	}
	if !allowed {
		b.refuse(k.Name, "", fmt.Errorf(`%s would change the host %s, which is hardware; allow that with "change-host: true", or exclude the cell %s`, k.Name, b.Host(), b.Name))
	}
	b.Change = &settings.Change{Name: b.Name, Params: b.Run.ModuleParams, Setup: b.Run.Setup, Dir: b.dir}
	if b.Run.Setup == "" {
		return
	}
	b.Change.Teardown = b.path(b.filled("teardown", b.keys.Text("teardown")))
	if b.Change.Teardown == "" {
		b.refuse("setup", "", fmt.Errorf(`the host %s is hardware, so setup needs a "teardown:" script that undoes it`, b.Host()))
	} else if info, err := os.Stat(b.Change.Teardown); err != nil || info.IsDir() {
		b.refuse("teardown", "", fmt.Errorf("teardown: there is no file %s; check the path", b.Change.Teardown))
	}
}
