package kernel

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/decompress"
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
		if other := p.beside(path, part); workdir.Exists(other) {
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
	if err == nil && split && len(k.modulePaths()) == 0 && k.Has("MODULES") && !strings.Contains(k.Config(), "\nCONFIG_KVM=y\n") {
		return nil, fmt.Errorf("%s holds no modules; put %s beside it", path, filepath.Base(p.beside(path, p.modules)))
	}
	return k, err
}

const maxImage = 1 << 30

// zbootHeader starts an EFI program that decompresses the kernel inside it.
type zbootHeader struct {
	_            [4]byte
	Magic        [4]byte
	Offset, Size uint32
	_            [8]byte
	Compression  [32]byte
}

// Bootable returns an image that QEMU can start with -kernel. That is the given
// one, unless it is an EFI zboot image such as Fedora's for arm64, which most
// QEMUs refuse. The kernel inside that is kept in the cache.
func Bootable(ctx context.Context, image string) (string, error) {
	f, err := os.Open(image)
	if err != nil {
		return image, nil // Whoever reads it next says why not.
	}
	defer f.Close()
	var header zbootHeader
	if binary.Read(f, binary.LittleEndian, &header) != nil || string(header.Magic[:]) != "zimg" {
		return image, nil
	}
	compression, _, _ := strings.Cut(string(header.Compression[:]), "\x00")
	if !slices.Contains([]string{"gzip", "zstd", "zstd22", "xz", "xzkern"}, compression) {
		return "", fmt.Errorf("%s is compressed with %q, which kvmbench cannot undo; name the build's arch/arm64/boot/Image", image, compression)
	}
	sum, err := Digest(image)
	if err != nil {
		return "", err
	}
	dir, err := workdir.Cached(ctx, filepath.Join("zboot", sum), false, func(dir string) error {
		return decompress.Unpack(io.NewSectionReader(f, int64(header.Offset), int64(header.Size)), maxImage, dir, func(root *os.Root, kernel io.Reader) error {
			return decompress.WriteFile(root, "Image", 0, kernel)
		})
	})
	if err != nil {
		return "", fmt.Errorf("cannot decompress the kernel in %s: %w", image, err)
	}
	return filepath.Join(dir, "Image"), nil
}
