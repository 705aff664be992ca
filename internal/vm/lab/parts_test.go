package lab

import (
	"context"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/vm/initramfs"
	"github.com/kvmbench/kvmbench/internal/vm/parts/debian"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
)

var _ = It("digests the host's modules alike, whichever more its guests need", func(ctx SpecContext) {
	dir := GinkgoT().TempDir()
	anyELF, err := os.ReadFile("/bin/true")
	Expect(err).NotTo(HaveOccurred())
	image := make([]byte, 0x300)
	copy(image[0x202:], "HdrS")
	for name, data := range map[string][]byte{"vmlinuz": image, "modules.builtin": nil, "kvm-amd.ko": anyELF, "tun.ko": append(anyELF, 0)} {
		Expect(os.WriteFile(filepath.Join(dir, name), data, 0o644)).To(Succeed())
	}
	host, err := kernel.Find(ctx, filepath.Join(dir, "vmlinuz"), machine.Labs[0].Arch, debian.Archive{})
	Expect(err).NotTo(HaveOccurred())
	digests := func(forGuests ...string) (digests map[string]string) {
		c, files, parts := Config{Lab: machine.Labs[0], GuestModules: forGuests, Digests: func(d map[string]string) { digests = d }}, initramfs.New(), manifest{}
		Expect(c.packModules(host, files, parts)).To(Succeed())
		Expect(c.digest(host, files, parts, nil)).To(Succeed())
		return digests
	}
	Expect(digests("tun")).To(And(HaveKeyWithValue("modules", digests()["modules"]), HaveKey("module tun")))
})

var _ = DescribeTable("an emulator that is too old", func(c Config, release string) {
	DeferCleanup(func() { delete(emulators, "fake") })
	c.Emulator, emulators["fake"] = "fake", func(_ context.Context, c *Config) (emulator, error) {
		return emulator{version: map[string]string{"": "7.2.22 (Debian 1:7.2)", "bookworm": "7.2.22", "trixie": "10.0.3", "forky": "11.1.2"}[c.Release], program: []string{c.Release}}, nil
	}
	e, err := c.findEmulator(context.Background())
	if release == "none" {
		Expect(err).To(MatchError(ContainSubstring("several CPUs needs version 10.0")))
	} else {
		Expect(e.program, err).To(ConsistOf(release))
	}
},
	Entry("serves for one CPU", Config{}, ""),
	Entry("serves for several on the wall clock", Config{CPUs: 2, Wall: true}, ""),
	Entry("gives way to a later one", Config{CPUs: 2}, "trixie"),
	Entry("is not that of a later release", Config{CPUs: 2, Release: "forky"}, "forky"),
	Entry("is refused in a release that the user chose", Config{CPUs: 2, Release: "bookworm"}, "none"),
)
