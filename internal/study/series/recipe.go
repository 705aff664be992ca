package series

import (
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
)

// project is a kind of tree.
type project int

const (
	other project = iota
	linux
	qemu
)

func (r repository) project(c Commit) project {
	switch {
	case r.has(c, "Kbuild") && r.has(c, "virt/kvm"):
		return linux
	case r.has(c, "qemu-options.hx"):
		return qemu
	}
	return other
}

// recipe is how to build a checkout for one lab, and the options that measure what it makes.
type recipe struct {
	command string
	// compiler has the versions of those that the command may use.
	compiler string
	options  config.Options
}

// recipe returns the user's command, or else the one that builds this kind of tree.
func (p project) recipe(command string, o config.Options, lab machine.Lab) (recipe, error) {
	r, arch := recipe{command: command, options: o}, lab.Arch
	if command != "" && p == linux && o.Kernel == "" && o.GuestKernel == "" {
		r.options.Kernel = "."
	}
	prefix := ""
	if arch.Name != runtime.GOARCH {
		prefix = arch.Toolchain
	}
	if command != "" {
		for _, compiler := range []string{prefix + "gcc", "clang"} {
			version, _ := exec.Command(compiler, "--version").Output() // The command may need neither.
			r.compiler += string(version)
		}
		return r, nil
	}
	version, err := exec.Command(prefix+"gcc", "--version").Output()
	if err != nil && p != other {
		return r, fmt.Errorf("the %s lab needs %sgcc; install it, or choose one lab with --lab", lab.Name, prefix)
	}
	r.compiler, _, _ = strings.Cut(string(version), "\n")
	out, jobs := "../build-"+arch.Name, fmt.Sprint("-j", runtime.NumCPU())
	switch {
	case p == linux && o.Kernel == "":
		// One kernel serves all labs of an architecture. Nothing in it may depend on when
		// or where it was built, and -g1 gives source lines at little cost.
		var options string
		for _, like := range machine.Labs {
			if like.Arch.Name == arch.Name {
				options += kernel.Fragment(like)
			}
		}
		mk := shellquote.Join("make", "-s", "O="+out, "ARCH="+arch.KernelArch, "CROSS_COMPILE="+prefix, "KCFLAGS=-g1", "KAFLAGS=-g", "LOCALVERSION=",
			"KBUILD_BUILD_VERSION=1", "KBUILD_BUILD_TIMESTAMP=1970-01-01", "KBUILD_BUILD_USER=kvmbench", "KBUILD_BUILD_HOST=lab")
		r.options.Kernel = out
		r.command = fmt.Sprintf(`mkdir -p %[1]s && printf %%s %[2]s > %[1]s/lab.config && %[3]s KCONFIG_ALLCONFIG="$PWD/%[1]s/lab.config" allnoconfig && %[3]s %[4]s`,
			out, shellquote.Join(options), mk, jobs)
	case p == qemu && o.QEMU == "" && prefix == "":
		r.options.QEMU = out + "/" + arch.QEMU
		r.command = fmt.Sprintf(`mkdir -p %s && cd %[1]s && { [ -e build.ninja ] || ../src/configure --target-list=%s-softmmu --without-default-features `+
			`--enable-kvm --enable-vhost-kernel --enable-vhost-net --disable-tcg --disable-werror; } && make %s %s`, out, strings.TrimPrefix(arch.QEMU, "qemu-system-"), jobs, arch.QEMU)
	default:
		return r, errors.New(`say how to build this tree with --build, and what to measure of it with --kernel, --qemu or a workload file, as in "--build make vmm.yaml"`)
	}
	return r, nil
}

var (
	// unbuilt matches the files of Linux and QEMU that are no part of what is measured.
	unbuilt = regexp.MustCompile(`^(Documentation|docs|tools|tests|samples|LICENSES)/|^(MAINTAINERS|CREDITS|README[^/]*)$|\.(rst|md)$`)
	// ofArch matches the folder of one architecture's code.
	ofArch = regexp.MustCompile(`^(arch|target)/[^/]+/`)
)

// labsOf returns the labs, among some, that can run a file's code. The first stands for all where any could.
func (p project) labsOf(file string, labs []machine.Lab) (found []string) {
	if p != other && unbuilt.MatchString(file) || strings.HasSuffix(file, "_test.go") {
		return nil
	}
	if p == other || !ofArch.MatchString(file) {
		return []string{labs[0].Name}
	}
	longest := 0
	for _, lab := range machine.Labs {
		for _, prefix := range lab.Sources {
			if strings.HasPrefix(file, prefix) && len(prefix) > longest {
				found, longest = nil, len(prefix)
			}
			if strings.HasPrefix(file, prefix) && len(prefix) == longest {
				found = append(found, lab.Name)
			}
		}
	}
	for _, lab := range labs {
		if slices.Contains(found, lab.Name) {
			return []string{lab.Name}
		}
	}
	return found[:min(1, len(found))]
}
