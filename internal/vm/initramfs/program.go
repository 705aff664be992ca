package initramfs

import (
	"debug/elf"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Program is an executable and what it needs to start.
type Program struct {
	Path string
	// Loader is the dynamic loader as the program names it. It is empty for a
	// static program or a script.
	Loader string
	// Libraries maps each library's name, the loader's too, to its file.
	Libraries map[string]string
}

// Resolve finds the libraries of the program at path in the tree below root,
// without running anything, so it serves for any architecture.
func Resolve(root, path string) (*Program, error) {
	p := &Program{Path: path, Libraries: map[string]string{}}
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	f, err := elf.Open(path)
	if err != nil {
		return p, nil // A script.
	}
	defer f.Close()
	var dirs []string
	for _, pattern := range []string{"usr/local/lib*", "usr/local/lib/*-linux-gnu", "lib/*-linux-gnu", "usr/lib/*-linux-gnu", "lib64", "usr/lib64", "lib", "usr/lib", "usr/*-linux-gnu/lib"} {
		matches, _ := filepath.Glob(filepath.Join(root, pattern))
		dirs = append(dirs, matches...)
	}
	if root == "/" {
		dirs = append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), dirs...)
	}
	for _, segment := range f.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(io.LimitReader(segment.Open(), 4096))
			p.Loader = strings.TrimRight(string(name), "\x00")
			if err := p.find(filepath.Base(p.Loader), f.Machine, root, append([]string{filepath.Join(root, filepath.Dir(p.Loader))}, dirs...)); err != nil {
				return nil, err
			}
		}
	}
	return p, p.findNeeded(f, path, root, dirs)
}

func (p *Program) findNeeded(f *elf.File, path, root string, dirs []string) error {
	var own []string
	for _, tag := range []elf.DynTag{elf.DT_RUNPATH, elf.DT_RPATH} {
		lists, _ := f.DynString(tag)
		for _, dir := range filepath.SplitList(strings.Join(lists, ":")) {
			if rest, ok := strings.CutPrefix(dir, "$ORIGIN"); ok {
				own = append(own, filepath.Dir(path)+rest)
			} else {
				own = append(own, filepath.Join(root, dir))
			}
		}
	}
	needed, _ := f.ImportedLibraries() // A static program has none.
	for _, name := range needed {
		if err := p.find(name, f.Machine, root, append(own, dirs...)); err != nil {
			return err
		}
	}
	return nil
}

func (p *Program) find(name string, machine elf.Machine, root string, dirs []string) error {
	if p.Libraries[name] != "" {
		return nil
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		f, err := elf.Open(path)
		if err != nil {
			continue
		}
		defer f.Close()
		if f.Machine == machine {
			p.Libraries[name] = path
			return p.findNeeded(f, path, root, dirs)
		}
	}
	return fmt.Errorf("%s needs %s, which is not installed for its architecture; install it, set LD_LIBRARY_PATH, or link the program statically", p.Path, name)
}

// AddProgram adds the program at path under the given name, with its libraries
// from the tree below root.
func (a *Archive) AddProgram(name, root, path string) error {
	p, err := Resolve(root, path)
	if err != nil {
		return err
	}
	return a.addProgram(name, p)
}

// cLibrary matches the files of glibc, which work only with each other.
var cLibrary = regexp.MustCompile(`^(ld(64|-linux.*)?|lib(c|m|mvec|dl|rt|pthread|resolv|util|anl))\.so`)

// AddBeside adds one of this machine's programs to an archive that has others. It
// leaves them their C library, unless that is too old for the newcomer.
func (a *Archive) AddBeside(name, path string) error {
	p, err := Resolve("/", path)
	if err != nil {
		return err
	}
	others := maps.Clone(p.Libraries)
	maps.DeleteFunc(others, func(library, _ string) bool {
		return cLibrary.MatchString(library) && a.entries["/usr/lib/"+library].source != ""
	})
	if len(others) < len(p.Libraries) && !slices.ContainsFunc(slices.AppendSeq([]string{path}, maps.Values(others)), a.tooOldFor) {
		p.Libraries, p.Loader = others, ""
	}
	return a.addProgram(name, p)
}

// tooOldFor reports whether a program or library needs more of a C library than the archive's has.
func (a *Archive) tooOldFor(path string) bool {
	f, err := elf.Open(path)
	if err != nil {
		return true
	}
	defer f.Close()
	needs, _ := f.DynamicVersionNeeds() // A file may need no versions.
	for _, library := range needs {
		ours, err := elf.Open(a.entries["/usr/lib/"+library.Name].source)
		if err != nil {
			continue
		}
		versions, _ := ours.DynamicVersions() // Without any, none matches.
		ours.Close()
		for _, need := range library.Needs {
			has := slices.ContainsFunc(versions, func(v elf.DynamicVersion) bool { return v.Name == need.Dep })
			if cLibrary.MatchString(library.Name) && (!has || need.Dep == "GLIBC_PRIVATE") {
				return true
			}
		}
	}
	return false
}

func (a *Archive) addProgram(name string, p *Program) error {
	for library, source := range p.Libraries {
		if err := a.AddFile("/usr/lib/"+library, source); err != nil {
			return err
		}
	}
	if p.Loader != "" {
		if err := a.AddFile(p.Loader, p.Libraries[filepath.Base(p.Loader)]); err != nil {
			return err
		}
	}
	return a.AddFile(name, p.Path)
}
