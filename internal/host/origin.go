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
	"strings"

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
