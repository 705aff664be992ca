package catalog

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kvmbench/kvmbench/internal/vm/parts/debian"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
)

var notInName = regexp.MustCompile(`^[^A-Za-z0-9]+|[^A-Za-z0-9_.-]+`)

// ForProgram returns the workload that runs a program, and is named after it.
func ForProgram(words []string) Custom {
	name := fmt.Sprintf("%.50s", notInName.ReplaceAllString(filepath.Base(words[0]), ""))
	if name == "" || IsShipped(name) {
		name = strings.TrimSuffix("program-"+name, "-")
	}
	return Custom{Name: name, Program: words}
}

// Shipped returns the workload of a name, which may have extras, or nil.
func Shipped(name string) *Workload {
	all := All()
	w, _ := laidOver(all, name) // A name without extras is not laid over anything.
	return cmp.Or(named(all, name), w)
}

// IsShipped reports whether a workload that ships has the name.
func IsShipped(name string) bool {
	return Shipped(name) != nil
}

// Executable returns the file that a command's first word names: on the PATH, or
// else from the workload's folder if the word has a slash.
func (u *User) Executable(word string) (string, error) {
	if strings.Contains(word, "/") && !filepath.IsAbs(word) {
		word = filepath.Join(u.Dir, word)
	}
	return exec.LookPath(word)
}

func (u *User) findProgram() (err error) {
	u.ProgramFile, err = u.Executable(u.Program[0])
	if err != nil {
		return fmt.Errorf("cannot run the program: %w; give an executable on the PATH, or its path from %s, such as ./bench", err, u.Dir)
	}
	digest, err := kernel.Digest(u.ProgramFile)
	u.ImageDigests = append(u.ImageDigests, "program:"+digest)
	return err
}

// namesPackage reports whether the workload's kernel is a Debian package and not a file.
func (u *User) namesPackage() bool {
	return !exists(u.Dir, u.Kernel) && strings.HasPrefix(u.Kernel, "linux-image-") && debian.IsName(u.Kernel) && !kernel.IsPackageFile(u.Kernel)
}

func exists(dir, path string) bool {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	_, err := os.Stat(path)
	return err == nil
}

// Fetched gives the image of the workload's KernelPackage. The hash then covers
// that in place of the package's name, since the package may hold another next month.
func (u *User) Fetched(image string) error {
	digest, err := kernel.Digest(image)
	u.Kernel, u.ImageDigests[0] = image, "kernel:"+digest
	return err
}
