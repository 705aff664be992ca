// Package guest is the inside of a Linux guest: its initramfs, its init and the
// workloads' operations.
package guest

import (
	"debug/elf"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/vm/initramfs"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
)

// Soon is what a Linux guest prints before it rests and then times its round trip.
const Soon = "kvmbench: soon"

// Functions is a Linux guest's last answer. Given a line of addresses, it prints this and
// their functions, with commas between them.
const Functions = "kvmbench: functions"

// A Linux guest's round trip is the mean of its operations between these quantiles.
const (
	TypicalFrom = 0.05
	TypicalTo   = 0.15
)

const role self.Role = "/kvmbench-guest-init"

// paddedSize is a multiple of the init's size in the initramfs. The kernel
// touches every page of it, so without padding a boot would have more exits
// whenever kvmbench grew.
const paddedSize = 32 << 20

// Cmdline returns the kernel command line that runs a workload. It leaves out
// the randomness and self-tests that only add noise, and keeps Go's runtime from
// interrupting the operations. Init starts the second vCPU when it needs it, since
// most of a boot on two would be one spinning for the other.
func Cmdline(arch machine.Arch, workload string) string {
	return strings.Join(strings.Fields("quiet panic=-1 nokaslr norandmaps cryptomgr.notests nowatchdog maxcpus=1 "+
		arch.GuestCmdline+" GOGC=off GODEBUG=asyncpreemptoff=1,updatemaxprocs=0 GOMAXPROCS=2 rdinit="+string(role)+" -- "+workload), " ")
}

// WriteInitramfs writes the initramfs of a Linux workload, with any further modules that it needs.
func WriteInitramfs(path string, k *kernel.Kernel, program string, modules ...string) error {
	files, err := initFiles(k, program, modules...)
	if err != nil {
		return err
	}
	pad(files)
	return files.WriteFile(path)
}

// initFiles returns what every Linux guest holds: its init, and the modules.
func initFiles(k *kernel.Kernel, program string, modules ...string) (*initramfs.Archive, error) {
	files := initramfs.New()
	if err := errors.Join(files.AddProgram(self.Path, "/", program), k.AddModules(files, append([]string{"virtio_pci", "virtio_blk"}, modules...)...)); err != nil {
		return nil, err
	}
	loaded, err := loadedPart(program)
	files.AddData(self.Path, loaded)
	files.AddLink(string(role), self.Path)
	return files, err
}

func pad(files *initramfs.Archive) {
	files.AddData("/padding", make([]byte, paddedSize-files.Size()%paddedSize))
}

// loadedPart returns a program up to the end of its last segment, and so
// without its symbols.
func loadedPart(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	program, err := elf.NewFile(f)
	if err != nil {
		return nil, err
	}
	var end uint64
	for _, segment := range program.Progs {
		end = max(end, segment.Off+segment.Filesz)
	}
	return io.ReadAll(io.NewSectionReader(f, 0, int64(end)))
}
