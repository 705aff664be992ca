package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
)

const (
	maxVCPUs  = 1024
	maxMemory = 4 << 20 // MiB
)

var (
	workloadName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)
	errVCPUs     = fmt.Errorf("vcpus must be from 1 to %d", maxVCPUs)
)

// Custom is a user's workload as a file or a program gives it. Package
// workloads documents the fields.
type Custom struct {
	Name, Dir, Arch              string
	Kernel, Initrd, Append, Disk string
	VCPUs, MemoryMiB             int
	QEMUArgs, Command, Files     []string
	Start, End                   string
	Operations                   int
	Timeout                      time.Duration
	Program                      []string
	Figures                      []Figure
}

// User is a Custom that has been checked. Its paths are absolute, and its Files
// include its images.
type User struct {
	Custom
	// Path is the YAML file, or "" for a workload built in code.
	Path         string
	ImageDigests []string
	// ProgramFile is the Program's executable. KernelPackage is set if Kernel named one.
	ProgramFile, KernelPackage string
	// Test is set for one of a tree of tests.
	Test *Test
}

// workload checks the definition, and returns the key at fault with any error.
func (c Custom) workload() (w *Workload, key string, err error) {
	if key, err := c.check(); err != nil {
		return nil, key, err
	}
	w = &Workload{Name: c.Name, User: &User{Custom: c}, Definition: Definition{
		Kind: Own, Ops: c.Operations, FixedOps: true, VCPUs: cmp.Or(c.VCPUs, 1), Memory: cmp.Or(c.MemoryMiB, 512),
	}}
	if len(c.Command) > 0 {
		w.Kind = Command
	}
	if len(c.Program) > 0 {
		w.Kind, w.Ops = Program, cmp.Or(c.Operations, 1)
	}
	if c.Arch != "" {
		arch, err := machine.Find(c.Arch)
		if err != nil {
			return nil, "arch", err
		}
		w.User.Arch = arch.Name
	}
	key, err = w.User.findFiles()
	if err == nil && w.Kind == Program {
		key, err = "program", w.User.findProgram()
	}
	return w, key, err
}

// check refuses values out of range, and keys that do not go together.
func (c Custom) check() (key string, err error) {
	command, program := len(c.Command) > 0, len(c.Program) > 0
	for _, rule := range []struct {
		broken       bool
		key, message string
	}{
		{!command && !program && c.Kernel == "" && c.Disk == "", "", "nothing to start; give kernel, disk or command, or a program"},
		{program && command, "command", "give either program, which runs in a guest, or command, which starts one"},
		{program && c.Initrd != "", "initrd", "a program runs in kvmbench's own initrd; list what it needs under files"},
		{program && c.Start+c.End != "", "marks", "a program needs no marks; its window is its run"},
		{command && c.Command[0] == "", "command", "the command's first word is empty"},
		{len(c.Command) == 1 && strings.Contains(c.Command[0], " "), "command", "write the command as a list of words, such as [firecracker, --no-api], or as [sh, -c, 'TEXT']"},
		{len(c.QEMUArgs) == 1 && strings.Contains(c.QEMUArgs[0], " "), "qemu-args", "write the arguments as a list of words, such as [-device, virtio-rng]"},
		{command && c.Kernel != "", "kernel", "give either command or kernel; a command names its own guest"},
		{command && c.Disk != "", "disk", "give either command or disk; a command names its own guest"},
		{command && c.VCPUs != 0, "vcpus", "vcpus has no effect on a command; set it in the command"},
		{command && len(c.QEMUArgs) > 0, "qemu-args", "qemu-args has no effect on a command; put them in the command"},
		{c.Kernel == "" && c.Initrd != "", "initrd", "initrd needs kernel"},
		{!program && c.Kernel == "" && c.Append != "", "append", "append needs kernel"},
		{!command && !program && c.End == "", "marks", "marks.end is missing; give the console text that ends the window"},
		{strings.ContainsAny(c.Start+c.End, "\r\n"), "marks", "a mark must be text within one line"},
		{!workloadName.MatchString(c.Name), "name", fmt.Sprintf("the name %q must be up to 64 letters, digits, dots, hyphens and underscores; set name", c.Name)},
		{c.VCPUs < 0 || c.VCPUs > maxVCPUs, "vcpus", errVCPUs.Error()},
		{c.MemoryMiB < 0 || c.MemoryMiB > maxMemory, "memory", "memory must be from 1M to 4096G"},
		{c.Operations < 0, "operations", "operations must not be negative"},
		{c.Timeout < 0, "timeout", "timeout must not be negative"},
	} {
		if rule.broken {
			return rule.key, errors.New(rule.message)
		}
	}
	return checkFigures(c.Figures)
}

func (u *User) findFiles() (key string, err error) {
	u.Dir, err = filepath.Abs(u.Dir)
	if info, statErr := os.Stat(u.Dir); err != nil || statErr != nil || !info.IsDir() {
		return "", fmt.Errorf("there is no folder %s", u.Dir)
	}
	others := u.Files
	u.Files = nil
	find := func(name string) (string, error) {
		if !filepath.IsAbs(name) {
			name = filepath.Join(u.Dir, name)
		}
		if _, err := os.Stat(name); err != nil {
			return "", fmt.Errorf("%w; paths start from the workload's folder, %s", err, u.Dir)
		}
		u.Files = append(u.Files, name)
		return name, nil
	}
	if u.namesPackage() {
		u.KernelPackage, u.Kernel, u.ImageDigests = u.Kernel, "", []string{"kernel:" + u.Kernel}
	}
	for _, image := range []struct {
		key  string
		path *string
	}{{"kernel", &u.Kernel}, {"initrd", &u.Initrd}, {"disk", &u.Disk}} {
		if *image.path == "" {
			continue
		}
		*image.path, err = find(*image.path)
		if err != nil {
			return image.key, err
		}
		digest, err := kernel.Digest(*image.path)
		if err != nil {
			return image.key, err
		}
		u.ImageDigests = append(u.ImageDigests, image.key+":"+digest)
	}
	for i, name := range others {
		if _, err := find(name); err != nil {
			return fmt.Sprintf("files[%d]", i), err
		}
	}
	return "", nil
}

// RunTime names the figure that every program has.
const RunTime = "run-time"

// Figure is a number that a user's workload prints. Package workloads documents the fields.
type Figure = struct {
	Name, Match, Unit string
	Higher            bool
}

var figureName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN_. %/+-]*$`)

// checkFigures returns the key at fault with any error.
func checkFigures(figures []Figure) (key string, err error) {
	taken := []string{RunTime, "round-trip"}
	for i, f := range figures {
		key, err = checkFigure(f, taken)
		if err != nil {
			return fmt.Sprintf("figures[%d]%s", i, key), err
		}
		taken = append(taken, strings.ToLower(f.Name))
	}
	return "", nil
}

func checkFigure(f Figure, taken []string) (key string, err error) {
	pattern, err := regexp.Compile(f.Match)
	switch {
	case f.Name == "" || f.Match == "":
		return "", errors.New("a figure needs a name and a match, such as {name: latency, match: 'p50 ([0-9.]+) us'}")
	case !figureName.MatchString(f.Name) || utf8.RuneCountInString(f.Name) > 64:
		return ".name", fmt.Errorf("the figure's name %q must be up to 64 letters, digits, spaces and any of _.%%/+-", f.Name)
	case slices.Contains(taken, strings.ToLower(f.Name)):
		return ".name", fmt.Errorf("the figure's name %q is taken; choose another", f.Name)
	case err != nil:
		return ".match", fmt.Errorf("figure %s: %w", f.Name, err)
	case pattern.NumSubexp() != 1:
		return ".match", fmt.Errorf("figure %s: match needs exactly one pair of parentheses, around the number; write any others as (?:...), and a literal one as \\(", f.Name)
	}
	return "", nil
}
