package kernel

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/vm/parts/debian"
)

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
	cached := func(name string) bool { return exists(filepath.Join(cache, arch.Debian, name)) }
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
		if exists(host.This.Path(path)) {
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
