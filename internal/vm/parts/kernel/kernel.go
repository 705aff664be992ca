// Package kernel finds a Linux kernel's image, configuration and modules, from
// a package, a build tree or an installation.
package kernel

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/host"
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

func fetched(ctx context.Context, spec string, arch machine.Arch, archive debian.Archive) (*Kernel, error) {
	dir, err := archive.Kernel(ctx, spec)
	if errors.Is(err, debian.ErrNoApt) {
		return nil, fmt.Errorf("%w; name a kernel on disk instead: an .rpm, a .deb, a build tree, or an installed one such as /boot/vmlinuz-$(uname -r)", err)
	}
	if err != nil {
		return nil, err
	}
	image := imageIn(dir)
	if image == "" {
		return nil, fmt.Errorf("%s holds no kernel image; name a linux-image package", spec)
	}
	return installed(image, arch)
}

func locate(ctx context.Context, spec string, arch machine.Arch, archive debian.Archive) (*Kernel, error) {
	if spec == "" {
		return findDefault(ctx, arch, archive)
	}
	info, err := os.Stat(spec)
	if err != nil {
		if image := installedImage(spec); image != "" {
			return installed(image, arch)
		}
		if debian.IsName(spec) && !IsPackageFile(spec) {
			return fetched(ctx, spec, arch, archive)
		}
		return nil, fmt.Errorf("no kernel at %s; name a Debian package, a .deb, an .rpm, a build tree or an installed kernel", spec)
	}
	path, err := filepath.Abs(spec)
	if err != nil {
		return nil, err
	}
	if tree, ok := strings.CutSuffix(path, "/"+arch.KernelImage); ok && workdir.Exists(filepath.Join(tree, ".config")) {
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
	if workdir.Exists(filepath.Join(dir, "modules.builtin")) || strings.HasSuffix(filepath.Dir(dir), "lib/modules") {
		k.Release, k.modules, k.config = filepath.Base(dir), dir, filepath.Join(dir, "config")
	} else if name := imageName.FindStringSubmatch(filepath.Base(image)); name != nil {
		k.Release, k.config = name[1], filepath.Join(dir, "config-"+name[1])
		for _, modules := range []string{"../lib/modules", "../usr/lib/modules"} {
			modules = filepath.Join(dir, modules, k.Release)
			if workdir.Exists(modules) {
				k.modules = modules
			}
		}
		if k.modules != "" && !workdir.Exists(k.config) {
			k.config = filepath.Join(k.modules, "config")
		}
	}
	return k.checked(arch)
}

var imageName = regexp.MustCompile(`^(?:vmlinu[xz]|Image)-(\d.*)$`)

func built(tree string, arch machine.Arch) (*Kernel, error) {
	k := &Kernel{Image: filepath.Join(tree, arch.KernelImage), config: filepath.Join(tree, ".config"), modules: tree}
	if !workdir.Exists(k.Image) {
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

// ubuntuPackage stands in for Debian's kernels, which Ubuntu does not have.
const ubuntuPackage = "linux-image-virtual"

// Choice is the kernel to boot where the user names none.
type Choice struct {
	// Package is a package that the cache has or apt can fetch. Where there is
	// none, Running is the image of the kernel that this machine runs.
	Package, Running string
	cached           bool
}

func (c Choice) String() string {
	switch {
	case c.cached:
		return c.Package + " from the cache"
	case c.Package != "":
		return c.Package + ", which the first run fetches through apt"
	}
	return "the running kernel, " + c.Running
}

// DefaultFor chooses a kernel for arch without fetching anything.
func DefaultFor(arch machine.Arch) (Choice, error) {
	cache, _ := workdir.CacheRoot() // Without one, nothing is cached.
	_, noApt := exec.LookPath("apt-get")
	cached := func(name string) bool { return workdir.Exists(filepath.Join(cache, arch.Debian, name)) }
	switch {
	case cached(arch.KernelPackage), noApt == nil && !host.This.Is("ubuntu"):
		return Choice{Package: arch.KernelPackage, cached: cached(arch.KernelPackage)}, nil
	case arch.Name != runtime.GOARCH:
		return Choice{}, fmt.Errorf("this machine's packages hold no kernel for %s; name one, or use a lab pack that \"kvmbench lab pack\" made on Debian", arch.Name)
	case noApt == nil:
		return Choice{Package: ubuntuPackage, cached: cached(ubuntuPackage)}, nil
	}
	image, err := running()
	return Choice{Running: image}, err
}

// running returns the image of the kernel that this machine runs.
func running() (string, error) {
	release := host.This.Release()
	if image := installedImage(release); image != "" {
		return image, nil
	}
	return "", fmt.Errorf("the running kernel, %s, has no image in /boot or /lib/modules, as in a container; name a kernel's .rpm, .deb or build tree, or use a lab pack", release)
}

// installedImage returns the image of an installed release, or "".
func installedImage(release string) string {
	for _, path := range []string{"boot/vmlinuz-" + release, "boot/vmlinux-" + release, "boot/Image-" + release, "lib/modules/" + release + "/vmlinuz"} {
		if workdir.Exists(host.This.Path(path)) {
			return host.This.Path(path)
		}
	}
	return ""
}

func findDefault(ctx context.Context, arch machine.Arch, archive debian.Archive) (*Kernel, error) {
	if archive.Pinned() {
		return fetched(ctx, arch.KernelPackage, arch, archive)
	}
	choice, err := DefaultFor(arch)
	if err != nil {
		return nil, err
	}
	if choice.Package != "" {
		k, err := fetched(ctx, choice.Package, arch, archive)
		if err == nil || choice.Package != ubuntuPackage || ctx.Err() != nil {
			return k, err
		}
		var missing error
		choice.Running, missing = running()
		if missing != nil {
			return nil, errors.Join(err, missing)
		}
	}
	if archive.Note != nil {
		archive.Note("There is no stock kernel to fetch here, so the running one is used: " + choice.Running +
			". To compare two host kernels, hold Linux guests to one with --guest-kernel.")
	}
	return installed(choice.Running, arch)
}
