package catalog

import (
	"cmp"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
)

// Test is what a test of kvm-unit-tests or a selftest has beyond a user's command.
type Test struct {
	// Unit is true for one of kvm-unit-tests, whose Command is arguments for QEMU.
	Unit bool
	// Benchmark is true if it prints figures, and Profiled if it also does a set amount of work, and does not loop for a time.
	Benchmark, Profiled bool
	// Needs lists PATH=VALUE for the files of the host that must hold a value.
	Needs []string
	// Unfit says why kvmbench cannot run it.
	Unfit string
	// Small are the arguments that make it fit a lab.
	Small []string
}

// ReadTests returns the tests that are built in a tree of kvm-unit-tests or of KVM's selftests.
func ReadTests(dir string) (tests []*Workload, err error) {
	dir, err = filepath.Abs(dir)
	if info, statErr := os.Stat(dir); err != nil || statErr != nil || !info.IsDir() {
		return nil, fmt.Errorf("--tests: there is no folder %s", dir)
	}
	unit := false
	for _, arch := range machine.All {
		text, err := os.ReadFile(filepath.Join(dir, arch.UnitTests.Dir, "unittests.cfg"))
		if err == nil {
			unit, tests = true, append(tests, unitTests(dir, arch, string(text))...)
		}
	}
	if !unit {
		tests = selftests(dir)
	}
	if len(tests) == 0 {
		return nil, fmt.Errorf("--tests: %s holds no built tests; run make there, or name the top of kvm-unit-tests or tools/testing/selftests/kvm", dir)
	}
	return tests, nil
}

func newTest(name, dir, arch, file string, test Test, command ...string) *Workload {
	name = fmt.Sprintf("%.64s", notInName.ReplaceAllString(name, "-"))
	user := &User{Custom: Custom{Name: name, Dir: dir, Arch: arch, Command: command, Files: []string{file}}, Test: &test}
	return &Workload{Name: name, User: user, Definition: Definition{Kind: Command, Ops: 1, FixedOps: true, VCPUs: 1, Memory: 512}}
}

var (
	section = regexp.MustCompile(`(?m)^\[(.+)\]\s*$`)
	setting = regexp.MustCompile(`(?m)^(\w+)[ \t]*=[ \t]*(?:"""((?s:.*?))"""|(.*))`)
)

// unitTests reads unittests.cfg, and leaves out what its own runner would by default.
func unitTests(dir string, arch machine.Arch, text string) (tests []*Workload) {
	bodies := section.Split(text, -1)
	for i, title := range section.FindAllStringSubmatch(text, -1) {
		keys := map[string]string{}
		for _, match := range setting.FindAllStringSubmatch(bodies[i+1], -1) {
			keys[match[1]] = strings.TrimSpace(match[2] + match[3])
		}
		file, groups := filepath.Join(arch.UnitTests.Dir, keys["file"]), strings.Fields(keys["groups"])
		if keys["file"] == "" || !exists(dir, file) || cmp.Or(keys["arch"], arch.UnitTests.Arch) != arch.UnitTests.Arch || strings.HasPrefix(keys["accel"], "tcg") ||
			slices.Contains(groups, "nodefault") && !slices.Contains(groups, "micro-bench") {
			continue
		}
		test := Test{Unit: true, Needs: strings.Fields(keys["check"]), Benchmark: strings.Contains(file, "vmexit") || strings.Contains(file, "micro-bench")}
		vcpus := cmp.Or(keys["smp"], "1")
		if strings.Contains(vcpus, "$") { // It asks for as many as the host has, which would differ between hosts.
			vcpus = "2"
		}
		params := keys["qemu_params"] + " " + keys["extra_params"]
		words, badParams := shellquote.Split(params)
		args, badArgs := shellquote.Split(keys["test_args"])
		if badParams != nil || badArgs != nil || strings.ContainsAny(params+keys["test_args"], "$`") || slices.Contains(groups, "migration") || slices.Contains(groups, "panic") {
			test.Unfit = "it needs the scripts of kvm-unit-tests"
		}
		if wanted := keys["machine"]; wanted != "" && !strings.Contains(strings.Join(arch.UnitTests.QEMU, " "), wanted) {
			test.Unfit = "it needs the machine " + wanted
		}
		command := slices.Concat(arch.UnitTests.QEMU, []string{"-kernel", file, "-smp", vcpus}, words)
		if len(args) > 0 {
			command = append(command, "-append", strings.Join(args, " "))
		}
		w := newTest("kut-"+title[1], dir, arch.Name, filepath.Join(dir, file), test, command...)
		if rom := arch.UnitTests.ROM; rom != "" {
			w.User.Files = append(w.User.Files, filepath.Join(dir, rom))
		}
		if seconds, err := strconv.Atoi(strings.TrimSuffix(keys["timeout"], "s")); err == nil && seconds > 0 {
			w.User.Timeout = time.Duration(seconds) * time.Second
		}
		tests = append(tests, w)
	}
	return tests
}

// smallSelftests have the arguments that keep a benchmark from filling a lab, or taking hours in one.
var smallSelftests = map[string][]string{
	"dirty_log_perf_test": {"-b", "16M"}, "access_tracking_perf_test": {"-b", "16M"}, "demand_paging_test": {"-b", "16M"},
	"kvm_page_table_test": {"-b", "16M"}, "memslot_modification_stress_test": {"-b", "16M"}, "memslot_perf_test": {"-s", "64", "-l", "1"},
}

// selftests finds the programs below a folder, or below a kernel tree's folder for them.
func selftests(dir string) (tests []*Workload) {
	if inner := filepath.Join(dir, "tools/testing/selftests/kvm"); exists("", inner) {
		dir = inner
	}
	_ = filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, _ error) error {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
			return nil //nolint:nilerr // What cannot be read is no test.
		}
		program, err := elf.Open(path)
		if err != nil {
			return nil //nolint:nilerr // Nor is a script.
		}
		defer program.Close()
		name := entry.Name()
		i := slices.IndexFunc(machine.All, func(arch machine.Arch) bool { return arch.ELF == program.Machine })
		if i >= 0 && !slices.ContainsFunc(tests, func(w *Workload) bool { return w.Name == "selftest-"+name }) {
			test := Test{Small: smallSelftests[name], Benchmark: strings.HasSuffix(name, "_perf_test") || name == "demand_paging_test" || name == "kvm_page_table_test"}
			test.Profiled = test.Benchmark && name != "memslot_perf_test"
			tests = append(tests, newTest("selftest-"+name, filepath.Dir(path), machine.All[i].Name, path, test, "./"+name))
		}
		return nil
	})
	return tests
}
