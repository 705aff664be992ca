package kernel

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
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
	if !exists(filepath.Join(tree, ".git")) {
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
