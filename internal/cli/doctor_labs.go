package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

const usePack = `give --lab-pack a file that "kvmbench lab pack" made on Debian`

// showLabs returns whether the lab that a run falls back to can run.
func showLabs(out io.Writer) (usable bool) {
	cache, err := workdir.CacheRoot()
	if err != nil {
		fmt.Fprintf(out, "Labs: no\n  %v\n\n", err)
		return false
	}
	if os.Getenv(config.PackVariable) != "" {
		packed, err := config.Options{}.Checked()
		if err != nil {
			fmt.Fprintf(out, "Labs: no\n  %s\n\n", plain.Line(err.Error()))
			return false
		}
		fmt.Fprintf(out, "Labs: the %s lab, from the pack %s\n\n", packed.Lab, plain.Line(packed.LabPack))
		return true
	}
	var rows [][]string
	for _, lab := range machine.Labs {
		state, ready := labState(lab)
		usable = usable || ready && lab.Name == runtime.GOARCH
		rows = append(rows, []string{"", lab.Name, state})
	}
	fmt.Fprintf(out, "Labs (cache: %s):\n%s\n", plain.Line(cache), doc.Columns("lll", rows))
	return usable
}

func labState(lab machine.Lab) (state string, ready bool) {
	_, noApt := exec.LookPath("apt-get")
	_, noEmulator := exec.LookPath(lab.EmulatorProgram())
	_, hasQEMU := vmm.Installed(lab.Arch)
	choice, noKernel := kernel.DefaultFor(lab.Arch)
	switch {
	case noKernel != nil:
		return "no: " + noKernel.Error(), false
	case noApt == nil:
	case lab.Emulator != "qemu" && noEmulator != nil:
		return "no: it needs Debian's " + lab.Emulator + "; " + usePack, false
	case !hasQEMU && lab.Arch.Name == runtime.GOARCH:
		return "no: there is no QEMU; " + host.This.InstallQEMU(lab.Arch.QEMUPackage), false
	case !hasQEMU:
		return "no: install " + lab.Arch.QEMU + ", or " + usePack, false
	}
	return "ready, with " + choice.String(), true
}

// showGuestKernel says what a native run's Linux guests would boot.
func showGuestKernel(out io.Writer) {
	arch, _ := machine.Find(runtime.GOARCH) // The probe has booted a guest of it.
	if choice, err := kernel.DefaultFor(arch); err != nil {
		fmt.Fprintf(out, "Linux guests: only with --guest-kernel\n  %s\n\n", plain.Line(err.Error()))
	} else {
		fmt.Fprintf(out, "Linux guests: yes\n  with %s\n\n", plain.Line(choice.String()))
	}
}
