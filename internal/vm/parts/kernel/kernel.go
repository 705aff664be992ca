// Package kernel finds a Linux kernel's image, configuration and modules, from
// a package, a build tree or an installation.
package kernel

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/vm/parts/debian"
)

// Kernel is a kernel on disk. All but Image may be unknown.
type Kernel struct {
	Image string
	// Release is what uname -r prints under it.
	Release string
	config  string
	modules string
}

// Find returns the kernel that spec names: a build tree, a .deb, an .rpm, an image,
// the release of an installed kernel, or a package. Empty is what [DefaultFor] chooses.
func Find(ctx context.Context, spec string, arch machine.Arch, archive debian.Archive) (*Kernel, error) {
	k, err := locate(ctx, spec, arch, archive)
	if err != nil {
		return nil, err
	}
	k.Image, err = Bootable(ctx, k.Image)
	if err != nil {
		return nil, err
	}
	return k.checked(arch)
}

func locate(ctx context.Context, spec string, arch machine.Arch, archive debian.Archive) (*Kernel, error) {
	if spec == "" {
		return findDefault(ctx, arch, archive)
	}
	if k, err := onDisk(ctx, spec, arch); k != nil || err != nil {
		return k, err
	}
	return fetched(ctx, spec, arch, archive)
}

func fetched(ctx context.Context, spec string, arch machine.Arch, archive debian.Archive) (*Kernel, error) {
	dir, err := archive.Kernel(ctx, spec)
	if errors.Is(err, debian.ErrNoApt) {
		return nil, fmt.Errorf("%w; name a kernel on disk instead: an .rpm, a .deb, a build tree, or an installed one such as /boot/vmlinuz-$(uname -r)", err)
	}
	if err != nil {
		return nil, err
	}
	return unpacked(spec, dir, arch)
}

// onDisk returns nil and no error when spec can only be a package's name.
func onDisk(ctx context.Context, spec string, arch machine.Arch) (*Kernel, error) {
	info, err := os.Stat(spec)
	if err != nil {
		if image := installedImage(spec); image != "" {
			return installed(image, arch)
		}
		if debian.IsName(spec) && !IsPackageFile(spec) {
			return nil, nil
		}
		return nil, fmt.Errorf("no kernel at %s; name a Debian package, a .deb, an .rpm, a build tree or an installed kernel", spec)
	}
	path, err := filepath.Abs(spec)
	if err != nil {
		return nil, err
	}
	if tree, ok := strings.CutSuffix(path, "/"+arch.KernelImage); ok && exists(filepath.Join(tree, ".config")) {
		return built(tree, arch)
	}
	switch {
	case info.IsDir():
		return built(path, arch)
	case IsPackageFile(path):
		return fromPackage(ctx, path, arch)
	}
	return installed(path, arch)
}

func unpacked(spec, dir string, arch machine.Arch) (*Kernel, error) {
	image := imageIn(dir)
	if image == "" {
		return nil, fmt.Errorf("%s holds no kernel image; name a linux-image package", spec)
	}
	return installed(image, arch)
}

// imageIn returns the kernel's image among a package's files, or "".
func imageIn(dir string) string {
	for _, pattern := range []string{"boot/vmlinu[xz]-*", "lib/modules/*/vmlinuz", "usr/lib/modules/*/vmlinuz"} {
		if images, _ := filepath.Glob(filepath.Join(dir, pattern)); len(images) > 0 {
			return images[0]
		}
	}
	return ""
}

// installed takes an image in ROOT/boot or among its modules.
func installed(image string, arch machine.Arch) (*Kernel, error) {
	if target, err := filepath.EvalSymlinks(image); err == nil {
		image = target
	}
	dir := filepath.Dir(image)
	k := &Kernel{Image: image}
	if exists(filepath.Join(dir, "modules.builtin")) || strings.HasSuffix(filepath.Dir(dir), "lib/modules") {
		k.Release, k.modules, k.config = filepath.Base(dir), dir, filepath.Join(dir, "config")
	} else if name := imageName.FindStringSubmatch(filepath.Base(image)); name != nil {
		k.Release, k.config = name[1], filepath.Join(dir, "config-"+name[1])
		for _, modules := range []string{"../lib/modules", "../usr/lib/modules"} {
			modules = filepath.Join(dir, modules, k.Release)
			if exists(modules) {
				k.modules = modules
			}
		}
		if k.modules != "" && !exists(k.config) {
			k.config = filepath.Join(k.modules, "config")
		}
	}
	return k.checked(arch)
}

var imageName = regexp.MustCompile(`^(?:vmlinu[xz]|Image)-(\d.*)$`)

func built(tree string, arch machine.Arch) (*Kernel, error) {
	k := &Kernel{Image: filepath.Join(tree, arch.KernelImage), config: filepath.Join(tree, ".config"), modules: tree}
	if !exists(k.Image) {
		return nil, fmt.Errorf("%s has no %s; build the kernel for %s first, or name the folder given to make's O=", tree, arch.KernelImage, arch.Name)
	}
	release, _ := os.ReadFile(filepath.Join(tree, "include/config/kernel.release")) // Optional.
	k.Release = strings.TrimSpace(string(release))
	return k.checked(arch)
}

// checked refuses an image that is plainly of another architecture, which
// would otherwise hang without a word.
func (k *Kernel) checked(arch machine.Arch) (*Kernel, error) {
	f, err := os.Open(k.Image)
	if errors.Is(err, os.ErrPermission) {
		return nil, fmt.Errorf("cannot read the kernel %s; allow that with: sudo chmod a+r %[1]s", k.Image)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the kernel: %w", err)
	}
	defer f.Close()
	head := make([]byte, 0x206)
	_, _ = io.ReadFull(f, head) // A short file matches nothing below.
	found := ""
	for _, other := range append(slices.Clone(machine.All), arch) { // The last match wins.
		if bytes.HasPrefix(head, []byte("\x7fELF")) && uint16(other.ELF) == binary.LittleEndian.Uint16(head[18:]) {
			found = other.Name
		}
		for offset, magic := range other.KernelMagic {
			if bytes.HasPrefix(head[offset:], []byte(magic)) {
				found = other.Name
			}
		}
	}
	switch found {
	case arch.Name:
		return k, nil
	case "":
		return nil, fmt.Errorf("%s is not a kernel image; name a Debian package, a .deb, an .rpm, a build tree or an installed kernel", k.Image)
	}
	return nil, fmt.Errorf("%s is a kernel for %s, not %s; name another, or use --lab=%[2]s", k.Image, found, arch.Name)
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
	return exists(k.config) && len(k.Lacks([]string{option})) == 0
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

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
