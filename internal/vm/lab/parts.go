package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/vm/initramfs"
	"github.com/kvmbench/kvmbench/internal/vm/parts/debian"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

// FirmwareDir is where the lab keeps QEMU's firmware.
const FirmwareDir = "/usr/share/qemu"

// usePack is the way out for a machine without apt.
const usePack = `run "kvmbench lab pack" on a Debian machine, and give its file to --lab-pack here`

// shellTools stand in for BusyBox on a machine with neither it nor apt.
var shellTools = strings.Fields("sh cat echo ls grep sed awk sleep mkdir rm cp mv ln head tail sort cut tr mount dmesg uname kill test true false")

// pinned reports whether no installed program may stand in for a part.
func (c *Config) pinned() bool { return c.archive(c.Arch).Pinned() }

// getEmulator says how a machine without apt comes by the lab's emulator.
func (c *Config) getEmulator() string {
	if c.Name == runtime.GOARCH {
		return host.This.InstallQEMU(c.Arch.QEMUPackage) + "\nor " + usePack
	}
	return usePack
}

// fetchEmulator returns the folder that holds the packages for this machine, and the
// command that starts the lab's emulator from it with its own loader and libraries.
func (c *Config) fetchEmulator(ctx context.Context, packages ...string) (root string, argv []string, err error) {
	own, err := machine.Find(runtime.GOARCH)
	if err != nil {
		return "", nil, err
	}
	root, err = c.archive(own).Programs(ctx, packages...)
	if errors.Is(err, debian.ErrNoApt) && !c.pinned() {
		err = fmt.Errorf("the lab's emulator, %s, is not installed, and %w; %s", c.EmulatorProgram(), err, c.getEmulator())
	}
	if err != nil {
		return "", nil, err
	}
	program, err := initramfs.Resolve(root, filepath.Join(root, "usr/bin", c.EmulatorProgram()))
	if err != nil {
		return "", nil, err
	}
	var dirs []string
	for library := range maps.Values(program.Libraries) {
		dirs = append(dirs, filepath.Dir(library))
	}
	slices.Sort(dirs)
	return root, []string{program.Libraries[filepath.Base(program.Loader)], "--library-path", strings.Join(slices.Compact(dirs), ":"), program.Path}, nil
}

func firmwareDirs(root string) []string {
	return []string{filepath.Join(root, "usr/share/qemu"), filepath.Join(root, "usr/share/seabios"), filepath.Join(root, "usr/lib/ipxe/qemu")}
}

// gather collects the host's files.
func (c *Config) gather(ctx context.Context, host *kernel.Kernel, e emulator) (*initramfs.Archive, error) {
	files := initramfs.New()
	if err := errors.Join(c.packTools(ctx, files), c.packQEMU(ctx, files)); err != nil {
		return nil, err
	}
	parts := manifest{
		"qemu":     files.Named("/usr/lib/", cmp.Or(c.QEMU, "/usr/bin/"+c.Arch.QEMU)),
		"firmware": files.Named(FirmwareDir),
		"busybox":  files.Named("/usr/bin/busybox"),
	}
	if err := c.packModules(host, files, parts); err != nil {
		return nil, err
	}
	for _, path := range c.Files {
		if err := files.AddBeside(path, path); err != nil {
			return nil, fmt.Errorf("cannot carry a file into the lab: %w", err)
		}
	}
	if c.Setup != "" {
		script, err := plain.ReadFile(c.Setup, 16<<20)
		if err != nil {
			return nil, fmt.Errorf("cannot read the set-up script: %w", err)
		}
		files.AddData(setupPath, script)
	}
	program := c.Program
	if program == "" {
		var err error
		program, err = self.For(ctx, c.Arch.Name, c.Scratch)
		if err != nil {
			return nil, err
		}
	}
	files.AddLink(string(initRole), self.Path)
	orders, err := json.Marshal(orders{c.Command, c.ModuleParams, e.version})
	files.AddData(ordersPath, orders)
	if err := errors.Join(err, files.AddBeside(self.Path, program)); err != nil {
		return nil, err
	}
	return files, c.digest(host, files, parts, e.program)
}

// packModules adds the host's modules. Each that only some guests need is a part of
// its own, so that no digest depends on which workloads run.
func (c *Config) packModules(host *kernel.Kernel, files *initramfs.Archive, parts manifest) error {
	modules := slices.Clone(c.Modules)
	for _, param := range c.ModuleParams {
		module, _, _ := strings.Cut(param, ".")
		modules = append(modules, module)
	}
	if err := host.AddModules(files, modules...); err != nil {
		return err
	}
	parts["modules"] = files.Named("/modules/")
	if len(c.GuestModules) == 0 {
		return nil
	}
	err := host.AddModules(files, append(modules, c.GuestModules...)...)
	for _, path := range files.Named("/modules/")[len(parts["modules"]):] {
		_, name, _ := strings.Cut(strings.TrimSuffix(path, ".ko"), "-")
		parts["module "+name] = []string{path}
	}
	return err
}

func (c *Config) packTools(ctx context.Context, files *initramfs.Archive) error {
	for _, name := range slices.Sorted(maps.Keys(c.Tools)) {
		root, err := c.archive(c.Arch).Programs(ctx, name)
		if err != nil {
			return err
		}
		for _, program := range c.Tools[name] {
			if err := addTool(files, root, program); err != nil {
				return err
			}
		}
	}
	return nil
}

func addTool(files *initramfs.Archive, root, name string) error {
	for _, dir := range []string{"usr/bin", "bin", "usr/sbin", "sbin", "usr/local/bin"} {
		if _, err := os.Stat(filepath.Join(root, dir, name)); err == nil {
			return files.AddProgram("/usr/bin/"+name, root, filepath.Join(root, dir, name))
		}
	}
	return fmt.Errorf("%s holds no program %s", root, name)
}

// packQEMU adds a shell, and the QEMU that runs the guests with its firmware.
func (c *Config) packQEMU(ctx context.Context, files *initramfs.Archive) error {
	own := c.QEMU
	root, err := c.archive(c.Arch).Programs(ctx, c.Arch.QEMUPackage, "busybox")
	switch {
	case err == nil:
		err = errors.Join(addTool(files, root, "busybox"), addTool(files, root, c.Arch.QEMU))
	case errors.Is(err, debian.ErrNoApt) && c.Arch.Name == runtime.GOARCH && !c.pinned():
		root = "/"
		if addTool(files, root, "busybox") != nil {
			for _, name := range shellTools {
				_ = addTool(files, root, name) // A script that needs a missing one says so.
			}
		}
		err = nil
		if own == "" {
			own, _ = vmm.Installed(c.Arch)
			own, err = exec.LookPath(own)
			files.AddLink("/usr/bin/"+c.Arch.QEMU, own)
		}
	case errors.Is(err, debian.ErrNoApt):
		err = fmt.Errorf("%w; %s", err, usePack)
	}
	if err != nil {
		return err
	}
	dirs := firmwareDirs(root)
	if own != "" {
		listed, _ := exec.CommandContext(ctx, own, "-L", "help").Output() // A foreign one cannot run here.
		dirs = append(strings.Split(strings.TrimSpace(string(listed)), "\n"), dirs...)
		if c.QEMU == "" && filepath.Clean(dirs[0]) != FirmwareDir && filepath.IsAbs(dirs[0]) { // RHEL's looks elsewhere.
			files.AddLink(filepath.Clean(dirs[0]), FirmwareDir)
		}
		if err := files.AddProgram(own, "/", own); err != nil {
			return err
		}
	}
	for _, name := range c.Arch.Firmware {
		found := addFirmware(files, name, name, dirs)
		if !found && name == "qboot.rom" { // RHEL lacks it, and SeaBIOS does its job.
			addFirmware(files, name, "bios-256k.bin", dirs)
		}
	}
	return nil
}

// addFirmware adds the first file named source in dirs, under the given name.
func addFirmware(files *initramfs.Archive, name, source string, dirs []string) (found bool) {
	for _, dir := range dirs {
		if dir != "" && files.AddFile(filepath.Join(FirmwareDir, name), filepath.Join(dir, source)) == nil {
			return true
		}
	}
	return false
}

// manifest names the files of each part of a host. Results store the parts' names.
type manifest map[string][]string

// digest tells Config.Digests of the host's parts, as they are in the finished archive.
func (c *Config) digest(host *kernel.Kernel, files *initramfs.Archive, parts manifest, emulator []string) (err error) {
	if c.Digests == nil {
		return nil
	}
	digests := map[string]string{}
	for part, names := range parts {
		digests[part], err = files.Digest(names)
		if err != nil {
			return err
		}
	}
	paths := map[string]string{"kernel": host.Image}
	for _, word := range emulator {
		if filepath.Base(word) == c.EmulatorProgram() {
			paths["emulator"] = word
		}
	}
	for part, path := range paths {
		digests[part], err = kernel.Digest(path)
		if err != nil {
			return err
		}
	}
	maps.DeleteFunc(digests, func(_, digest string) bool { return digest == "" })
	c.Digests(digests)
	return nil
}
