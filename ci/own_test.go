//go:build kvm

package ci

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
	"github.com/kvmbench/kvmbench/internal/vm/initramfs"
	"github.com/kvmbench/kvmbench/internal/vm/parts/debian"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/result"
)

// bootSector writes to port 0x80 500 times, prints "!" and halts.
const bootSector = "\xb9\xf4\x01" + // mov $500, %cx
	"\xe6\x80\xe2\xfc" + // 1: out %al, $0x80; loop 1b
	"\xba\xf8\x03\xb0!\xee" + // mov $0x3f8, %dx; mov $'!', %al; out %al, %dx
	"\xfa\xf4" // cli; hlt

var _ = Describe("a user's own workloads", func() {
	It("run from a kernel and initrd, a disk image, and a command", func(ctx context.Context) {
		amd64, err := machine.Find("amd64")
		Expect(err).NotTo(HaveOccurred())
		archive := debian.Archive{Arch: "amd64", Note: func(string) {}}
		linux, err := kernel.Find(ctx, "", amd64, archive)
		Expect(err).NotTo(HaveOccurred())
		tools, err := archive.Programs(ctx, amd64.QEMUPackage, "busybox")
		Expect(err).NotTo(HaveOccurred())
		busybox, _ := filepath.Glob(tools + "/*bin/busybox")
		files := initramfs.New()
		Expect(files.AddProgram("/bin/sh", tools, append(busybox, tools+"/usr/bin/busybox")[0])).To(Succeed())
		files.AddLink("/bin/sleep", "/bin/sh")
		files.AddData("/init", []byte("#!/bin/sh\nPATH=/bin; echo begin; for i in 1 2 3 4 5; do sleep 0.1; done; echo finish; sleep 1000\n"))
		initrd := filepath.Join(GinkgoT().TempDir(), "initrd")
		Expect(files.WriteFile(initrd)).To(Succeed())

		disk := kt.WriteFile("disk.img", bootSector+strings.Repeat("\x00", 510-len(bootSector))+"\x55\xaa"+strings.Repeat("\x00", 1<<20-512))
		qemu, images := kt.GuestCommand("amd64", "pio-kernel")
		// The VMM is a grandchild, and the guest is asked for 300 more operations.
		launcher := kt.WriteFile("launch", "#!/bin/sh\nprintf '\\003' | "+qemu+"\n")

		r, _ := kt.Run("--lab=amd64", "--boots=1",
			kt.WriteFile("kernel.yaml", fmt.Sprintf("kernel: %s\ninitrd: %s\nappend: quiet cryptomgr.notests\nmarks: {start: begin, end: finish}\noperations: 5\n", linux.Image, initrd)),
			kt.WriteFile("disk.yaml", fmt.Sprintf("disk: %s\nmemory: 64M\nmarks: {end: '!'}\n", disk)),
			kt.WriteFile("command.yaml", fmt.Sprintf("command: [%s]\nfiles: [%s]\nmarks: {end: 'kvmbench: done'}\n", launcher, images[0])))

		sleeps := r.Workload("kernel").Boots[0]
		Expect(sleeps.Ops).To(BeEquivalentTo(5))
		Expect(sleeps.Window).To(BeNumerically("~", 0.55e9, 0.1e9), "only the window is counted, not the boot")
		Expect(count(sleeps, result.Key{Event: result.VMExit, Reason: "hlt"})).To(BeNumerically(">=", 5))
		Expect(count(r.Workload("disk").Boots[0], result.Key{Event: result.IOPort, Reason: "0x80:POUT"})).To(BeEquivalentTo(500))
		Expect(count(r.Workload("command").Boots[0], result.Key{Event: result.IOPort, Reason: "0x4d0:POUT"})).To(BeEquivalentTo(624 + 300))
		// The command's guest marks laps of its own, so only the disk's profile is of a whole window.
		Expect(r.Workload("disk").Boots[0].Profile.Hardware.Switches).To(BeNumerically(">", 500), "KVM's work is counted in a boot that is not traced")
	})
})
