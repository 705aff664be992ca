// Package host reads what the running machine says of itself.
package host

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/result"
)

// Host is a machine, seen through its /proc and /sys.
type Host struct{ root string }

// This is the running machine. Tests replace it.
var This = Host{"/"}

// At returns the machine whose root file system is in a folder.
func At(root string) Host { return Host{root} }

// Path returns where one of the machine's files is.
func (h Host) Path(path string) string { return filepath.Join(h.root, path) }

// Read returns a file's trimmed text, or "" if it cannot be read.
func (h Host) Read(path string) string {
	data, _ := os.ReadFile(h.Path(path))
	return strings.TrimSpace(string(data))
}

// glob returns the matching paths as Read takes them.
func (h Host) glob(pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(h.root, pattern))
	for i, path := range paths {
		paths[i] = strings.TrimPrefix(path, h.root)
	}
	return paths
}

// cpuInfo returns the first value of each key in /proc/cpuinfo.
func (h Host) cpuInfo() map[string]string {
	info := map[string]string{}
	for line := range strings.Lines(h.Read("proc/cpuinfo")) {
		key, value, _ := strings.Cut(line, ":")
		key = strings.TrimSpace(key)
		if info[key] == "" {
			info[key] = strings.TrimSpace(value)
		}
	}
	return info
}

// Vendor returns the CPU's vendor_id, which only x86 and s390 have.
func (h Host) Vendor() string { return h.cpuInfo()["vendor_id"] }

// Release returns what uname -r prints.
func (h Host) Release() string { return h.Read("proc/sys/kernel/osrelease") }

// BootID returns a text that differs at each boot.
func (h Host) BootID() string { return h.Read("proc/sys/kernel/random/boot_id") }

// Origin returns the parts of a result's origin that the machine itself knows.
func (h Host) Origin() result.Origin {
	info := h.cpuInfo()
	o := result.Origin{
		Tool: self.Version(), Host: h.Read("proc/sys/kernel/hostname"), Arch: runtime.GOARCH,
		CPU: cmp.Or(info["model name"], info["cpu"]), Chip: h.chip(info), CPUs: runtime.NumCPU(), Microcode: info["microcode"],
		Kernel: h.Release(), KernelBuild: h.Read("proc/sys/kernel/version"), Cmdline: plain.Mask(h.Read("proc/cmdline")),
		KVMParams: map[string]string{}, Mitigations: map[string]string{}, Nested: h.nested(info), Clock: result.ClockWall,
	}
	if found := compiler.FindStringSubmatch(h.Read("proc/version")); found != nil {
		o.Compiler = found[1]
	}
	if config := h.Read("boot/config-" + o.Kernel); config != "" {
		o.Config = ConfigDigest(config)
	}
	if info["CPU part"] != "" { // arm64 has numbers and no name.
		o.CPU = "implementer " + info["CPU implementer"] + " part " + info["CPU part"]
	}
	for _, path := range h.glob("sys/module/kvm*/parameters/*") {
		o.KVMParams[filepath.Base(filepath.Dir(filepath.Dir(path)))+"."+filepath.Base(path)] = h.Read(path)
	}
	for _, path := range h.glob("sys/devices/system/cpu/vulnerabilities/*") {
		o.Mitigations[filepath.Base(path)] = h.Read(path)
	}
	return o
}

// compiler finds the compiler in /proc/version, between the builder and the linker.
var compiler = regexp.MustCompile(`^Linux version \S+ \([^)]*\) \((.*?)(?:, (?:GNU ld|GNU gold|\S* ?LLD).*?)?\) #`)

// ConfigDigest returns the digest of the options that a kernel's configuration sets. The
// compiler's and the release's own versions are no part of it.
func ConfigDigest(config string) string {
	hash := sha256.New()
	for line := range strings.Lines(config) {
		if name, _, _ := strings.Cut(line, "="); strings.HasPrefix(name, "CONFIG_") && !strings.Contains(name, "VERSION") && name != "CONFIG_BUILD_SALT" {
			hash.Write([]byte(strings.TrimSpace(line)))
		}
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

func (h Host) nested(info map[string]string) bool {
	vendor := h.Read("sys/class/dmi/id/sys_vendor") + h.Read("proc/device-tree/compatible")
	return slices.Contains(strings.Fields(info["flags"]), "hypervisor") || info["platform"] == "pSeries" ||
		strings.Contains(vendor, "QEMU") || strings.Contains(vendor, "dummy-virt")
}

// Proc returns the machine's /proc. Where there is none, each read of it fails.
func (h Host) Proc() procfs.FS {
	fs, _ := procfs.NewFS(h.Path("proc"))
	return fs
}

// number returns the one that a file holds, or 0.
func (h Host) number(path string) float64 { return parse(h.Read(path)) }

// statistic returns the number in a file's line of "NAME NUMBER", or 0.
func (h Host) statistic(path, name string) float64 {
	_, rest, _ := strings.Cut("\n"+h.Read(path), "\n"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	return parse(text)
}

func parse(text string) float64 {
	n, _ := strconv.ParseFloat(text, 64) // "max" and a missing file both mean no limit.
	return n
}

// Is reports whether the host runs that distribution, or one that is built on it.
func (h Host) Is(distribution string) bool {
	for line := range strings.Lines(cmp.Or(h.Read("etc/os-release"), h.Read("usr/lib/os-release"))) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if (key == "ID" || key == "ID_LIKE") && slices.Contains(strings.Fields(strings.Trim(value, `"'`)), distribution) {
			return true
		}
	}
	return false
}

// InstallQEMU says how to get the QEMU that Debian has in the named package.
func (h Host) InstallQEMU(debianPackage string) string {
	switch {
	case h.Is("rhel"), h.Is("fedora"), h.Is("centos"):
		return "install it with: sudo dnf install qemu-kvm"
	case h.Is("debian"):
		return "install it with: sudo apt-get install " + debianPackage
	}
	return "install your distribution's QEMU, which Debian calls " + debianPackage
}

// chip tells apart processors that /proc/cpuinfo gives one name. The first word
// says where the rest comes from.
func (h Host) chip(info map[string]string) string {
	if info["cpu family"] != "" {
		return "family " + info["cpu family"] + " model " + info["model"]
	}
	if info["CPU part"] == "" {
		return ""
	}
	// An arm64 CPU names only its cores, which many makers buy from Arm.
	for _, path := range h.glob("sys/devices/soc*/soc_id") {
		if id := h.Read(path); strings.HasPrefix(id, "jep106:") {
			return "soc " + id
		}
	}
	if tree := strings.Trim(h.Read("proc/device-tree/compatible"), "\x00"); tree != "" {
		return "devicetree " + tree[strings.LastIndexByte(tree, 0)+1:]
	}
	if maker := h.Read("sys/class/dmi/id/sys_vendor"); maker != "" {
		return "maker " + maker
	}
	return ""
}

// OlderThan reports whether the host's kernel is known to be older than a release.
func (h Host) OlderThan(major, minor int) bool {
	release := make([]int, 2)
	_, err := fmt.Sscanf(h.Release(), "%d.%d", &release[0], &release[1])
	return err == nil && slices.Compare(release, []int{major, minor}) < 0
}
