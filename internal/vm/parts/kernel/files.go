package kernel

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
)

// Config returns the kernel's configuration, or "" if that is not known.
func (k *Kernel) Config() string {
	text, _ := os.ReadFile(k.config)
	return string(text)
}

// Commit returns the commit that a build tree's image is of. It is "" outside git, and
// where another commit has been checked out since the build.
func (k *Kernel) Commit() string {
	linked, _ := filepath.EvalSymlinks(filepath.Join(k.modules, "source")) // make's O= leaves one.
	tree := cmp.Or(linked, k.modules)
	if !workdir.Exists(filepath.Join(tree, ".git")) {
		return ""
	}
	git := func(args ...string) string {
		out, _ := exec.Command("git", append([]string{"-C", tree, "--no-optional-locks"}, args...)...).Output()
		return strings.TrimSpace(string(out))
	}
	image, err := os.Stat(k.Image)
	moved, unknown := os.Stat(git("rev-parse", "--path-format=absolute", "--git-path", "logs/HEAD"))
	if err != nil || unknown != nil || moved.ModTime().After(image.ModTime()) {
		return ""
	}
	commit := git("rev-parse", "--short=12", "HEAD")
	if git("status", "--porcelain", "--untracked-files=no") != "" {
		return commit + "-dirty"
	}
	return commit
}

// Files returns the image, and every module that a boot could load.
func (k *Kernel) Files() []string {
	return append(slices.Sorted(maps.Values(k.modulePaths())), k.Image)
}

// Layout says how to copy the kernel so that [Find] takes the copy for an installed
// one. It maps relative paths to the files to put there, and names the image's.
func (k *Kernel) Layout() (files map[string]string, image string) {
	modules := k.modulePaths()
	if k.Release == "" && len(modules) == 0 {
		return map[string]string{"boot/image": k.Image}, "boot/image"
	}
	release := cmp.Or(k.Release, "0-unknown")
	image = "boot/vmlinuz-" + release
	files = map[string]string{image: k.Image}
	if workdir.Exists(k.config) {
		files["boot/config-"+release] = k.config
	}
	for _, module := range modules {
		files[path.Join("lib/modules", release, filepath.Base(module))] = module
	}
	return files, image
}

//go:embed common.config
var common string

// Fragment returns the options to add to allnoconfig for a lab.
func Fragment(lab machine.Lab) string {
	options := slices.Concat(lab.Arch.Kconfig, lab.KernelOptions)
	return common + "\n# " + lab.Name + "\nCONFIG_" + strings.Join(options, "=y\nCONFIG_") + "=y\n"
}

// Lacks returns those of the options, given without CONFIG_, that the kernel
// was built without. It returns none when the configuration is unknown.
func (k *Kernel) Lacks(options []string) []string {
	config, err := os.ReadFile(k.config)
	if err != nil {
		return nil
	}
	var lacking []string
	for _, option := range options {
		if !regexp.MustCompile(`(?m)^CONFIG_` + option + `=[ym]$`).Match(config) {
			lacking = append(lacking, "CONFIG_"+option)
		}
	}
	return lacking
}

// Has reports whether the kernel is known to have been built with an option.
func (k *Kernel) Has(option string) bool {
	return workdir.Exists(k.config) && len(k.Lacks([]string{option})) == 0
}

// Digest returns a short hash of a file's contents.
func Digest(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return "", err
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8]), nil
}
