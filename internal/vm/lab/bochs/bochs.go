// Package bochs boots a Linux kernel under Bochs, the emulator that has Intel's VMX.
//
// Bochs cannot load a kernel, and a BIOS and boot loader would spend billions of
// instructions on it. So the kernel and initramfs are laid out in a RAM image, and
// a ROM of a few instructions jumps to them.
package bochs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Host is a machine to boot, with one CPU that does one instruction a nanosecond.
type Host struct {
	// Version is that of Bochs.
	Version Version
	// Model is Bochs's name for the CPU.
	Model string
	// Kernel and Initrd are paths.
	Kernel, Initrd string
	Cmdline        string
	// Memory is in MiB.
	Memory int
	// Inbox keeps [InboxSize] bytes of that from the kernel, so that it can be saved.
	Inbox bool
}

// Version is Bochs's major and minor number, as in 207 for 2.7.
type Version int

// What Bochs has from some version on.
const (
	// blockSizes can be chosen. That release also has posted interrupts, which do not work yet.
	blockSizes Version = 208
	// optionalDebugger must be asked for.
	optionalDebugger Version = 300
	// APICv can be used by KVM.
	APICv Version = 301
)

// Args boot the host when Bochs is started in the folder that holds its files. The
// console is Bochs's standard output, which must be a pipe or a terminal.
func (h Host) Args() []string {
	args := []string{"-q", "-f", "bochsrc", "-rc", commandsFile}
	if h.Version >= optionalDebugger {
		args = append(args, "-debugger")
	}
	return args
}

// TripleFault is in the line that Bochs prints for one. From version 3 on it then idles for ever.
const TripleFault = "exception with no resolution"

const (
	// commandsFile is for the debugger, in which Bochs starts.
	commandsFile = "commands"
	// mostResident is the MiB of RAM that Bochs can hold. It swaps the rest.
	mostResident = 2048
)

// Debian's Bochs has no display that shows nothing. The terminal one draws on a
// pseudo-terminal of its own, and has nothing to draw as the VGA is never set up.
const configuration = `cpu: model=%s, ips=1000000000, ignore_bad_msrs=1, reset_on_triple_fault=0
clock: sync=none, time0=1735689600
memory: guest=%d, host=%d%s
romimage: file=rom
com1: enabled=1, mode=file, dev=/dev/stdout
display_library: term
vgaromimage: file=vga-rom
vga: extension=none, update_freq=1, realtime=0
pci: enabled=0
ata0: enabled=0
ata1: enabled=0
plugin_ctrl: speaker=0, parallel=0, gameport=0
sound: driver=dummy
magic_break: enabled=1
log: -
info: action=ignore
error: action=ignore
panic: action=fatal
`

// Prepare writes the host's files to dir.
func (h Host) Prepare(dir string) error {
	end, err := h.writeRAM(filepath.Join(dir, ramImage))
	if err != nil {
		return err
	}
	var blocks []int64
	for block := range int64(end+blockSize-1) / blockSize {
		blocks = append(blocks, block)
	}
	return h.configure(dir, layOut(blocks), "")
}

// Digest identifies the host that [Host.Prepare] has set up in dir.
func Digest(dir string) (string, error) {
	hash := sha256.New()
	for _, name := range []string{"bochsrc", "rom", ramImage} {
		f, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return "", err
		}
		_, err = io.Copy(hash, f)
		f.Close()
		if err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil)), nil
}

// configure writes all but the RAM image. The debugger loads that, and then runs the commands.
func (h Host) configure(dir string, ram layout, commands string) (err error) {
	mib, options := h.top()>>20, ""
	if h.Version >= blockSizes {
		options = fmt.Sprint(", block_size=", blockSize>>10)
	}
	for name, data := range map[string][]byte{
		"bochsrc":    fmt.Appendf(nil, configuration, h.Model, mib, min(mib, mostResident), options),
		"rom":        firmware(),
		"memory":     ram.describe(),
		"vga-rom":    make([]byte, 512),
		commandsFile: []byte(loadRAM + commands + "source " + ordersFile + "\nquit\n"),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	return err
}
