package kernel

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/vm/parts/debian"
)

// packaging is one kind of package file. Distributions split a kernel into several.
type packaging struct {
	// name splits a file's name into what comes before and after that of its part.
	name *regexp.Regexp
	// parts may hold something that a boot needs, and image and modules are the usual ones for those.
	parts          []string
	image, modules string
	unpack         func(ctx context.Context, path, dir string) error
}

var packagings = map[string]packaging{
	".rpm": {regexp.MustCompile(`^(.+?)(?:-core|-modules-core|-modules)?(-[^-]+-[^-]+\.rpm)$`),
		[]string{"-core", "-modules-core", "-modules"}, "-core", "-modules-core", unpackRPM},
	".deb": {regexp.MustCompile(`^(linux)-(?:image|binary|base|modules)(?:-unsigned)?(-\d.*\.deb)$`),
		[]string{"-base", "-binary", "-binary-unsigned", "-modules"}, "-binary", "-modules", debian.Unpack},
}

// IsPackageFile reports whether spec is named as a package's file is.
func IsPackageFile(spec string) bool { return packagings[filepath.Ext(spec)].name != nil }

// beside returns the path that another part of a package's kernel would have, or "".
func (p packaging) beside(path, part string) string {
	name := p.name.FindStringSubmatch(filepath.Base(path))
	if name == nil {
		return ""
	}
	return filepath.Join(filepath.Dir(path), name[1]+part+name[2])
}

// fromPackage unpacks a package file, with those beside it that hold the rest of its kernel.
func fromPackage(ctx context.Context, path string, arch machine.Arch) (*Kernel, error) {
	p, files := packagings[filepath.Ext(path)], []string{path}
	for _, part := range p.parts {
		if other := p.beside(path, part); exists(other) {
			files = append(files, other)
		}
	}
	files, sum := slices.Compact(slices.Sorted(slices.Values(files))), sha256.New()
	for _, file := range files {
		digest, err := Digest(file)
		if err != nil {
			return nil, err
		}
		fmt.Fprintln(sum, digest)
	}
	dir, err := workdir.Cached(ctx, fmt.Sprintf("%ss/%.8x", filepath.Ext(path)[1:], sum.Sum(nil)), false, func(dir string) error {
		for _, file := range files {
			if err := p.unpack(ctx, file, dir); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	image, split := imageIn(dir), p.beside(path, p.image) != ""
	switch {
	case image == "" && split:
		return nil, fmt.Errorf("%s holds no kernel image; put %s and its modules' package beside it", path, filepath.Base(p.beside(path, p.image)))
	case image == "":
		return nil, fmt.Errorf("%s holds no kernel image; name the package of one version of the kernel, and not a meta-package", path)
	}
	k, err := installed(image, arch)
	if err == nil && split && len(k.modulePaths()) == 0 && k.Has("MODULES") && !k.builtIn("KVM") {
		return nil, fmt.Errorf("%s holds no modules; put %s beside it", path, filepath.Base(p.beside(path, p.modules)))
	}
	return k, err
}

// builtIn reports whether an option is known to be part of the image.
func (k *Kernel) builtIn(option string) bool {
	config, _ := os.ReadFile(k.config) // Without one, nothing is known.
	return bytes.Contains(config, []byte("\nCONFIG_"+option+"=y\n"))
}
