package cli

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/host"
)

var _ = DescribeTable("what doctor says of the labs", func(distribution, files, own, foreign string) {
	arch, _ := machine.Find(runtime.GOARCH)
	usual := host.This
	DeferCleanup(func() { host.This = usual })
	host.This = host.At(GinkgoT().TempDir())
	contents := map[string]string{"etc/os-release": distribution, "proc/sys/kernel/osrelease": "6.8"}
	for name := range strings.FieldsSeq(strings.ReplaceAll(files, "QEMU", arch.QEMU)) {
		contents[name] = ""
	}
	for name, text := range contents {
		Expect(os.MkdirAll(filepath.Dir(host.This.Path(name)), 0o755)).To(Succeed())
		Expect(os.WriteFile(host.This.Path(name), []byte(text), 0o755)).To(Succeed())
	}
	GinkgoT().Setenv("PATH", host.This.Path("bin"))
	GinkgoT().Setenv("KVMBENCH_CACHE", host.This.Path("cache"))
	for _, lab := range machine.Labs {
		want := foreign
		if lab.Arch.Name == arch.Name {
			want = own
		}
		if state, ready := labState(lab); lab.Emulator == "qemu" {
			Expect(state).To(MatchRegexp(want), lab.Name)
			Expect(ready).To(Equal(strings.HasPrefix(want, "ready")))
		}
	}
},
	Entry("on Debian", "ID=debian", "bin/apt-get", "ready, with linux-image-.*apt", "ready, with linux-image-"),
	Entry("on Ubuntu", "ID=ubuntu", "bin/apt-get", "ready, with linux-image-virtual", "no: .* lab pack"),
	Entry("on Fedora", "ID=fedora", "bin/QEMU boot/vmlinuz-6.8", "ready, with the running kernel", "no: .* lab pack"),
	Entry("on Fedora in a container", "ID=fedora", "bin/QEMU", "no: the running kernel, 6.8, has no image", "no: "),
	Entry("on RHEL without QEMU", "ID=rhel", "boot/vmlinuz-6.8", "no: .* sudo dnf install qemu-kvm", "no: "),
)
