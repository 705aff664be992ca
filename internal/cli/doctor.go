package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/internal/vm/stage"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

func doctorCommand() *cobra.Command {
	var qemu string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what this host can do, and the fix for what it cannot",
		Long: `Boot a guest that makes a known number of exits, and check that the trace holds
them. Then show what each lab still needs, and what would make measurements noisy.

The exit status is 0 if kvmbench can measure here, natively or in the lab.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return examine(cmd.Context(), qemu, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().StringVar(&qemu, "qemu", "", "the `PATH` of the QEMU to probe with")
	return cmd
}

// examine probes the host with qemu, or the usual one, and writes its findings to
// out. It returns nil if kvmbench can measure here, natively or in the lab.
func examine(ctx context.Context, qemu string, out, status io.Writer) error {
	origin := host.This.Origin()
	fmt.Fprintf(out, "Host: %s\n\n", plain.Line(origin.Arch+", "+origin.CPU+", Linux "+origin.Kernel))
	native := showNative(ctx, out, qemu, status)
	if err := ctx.Err(); err != nil {
		return err
	}
	if native {
		showGuestKernel(out)
	}
	labs := showLabs(out)
	showNoise(out)
	switch {
	case native:
		fmt.Fprintln(out, `"kvmbench run" will measure natively.`)
	case labs:
		fmt.Fprintln(out, `"kvmbench run" will use the lab, whose instruction clock does not feel this host's noise.`)
	default:
		fmt.Fprintln(out, `"kvmbench run" cannot measure here until one of the above is fixed.`)
		return fault.Failure
	}
	return nil
}

func showNative(ctx context.Context, out io.Writer, qemu string, status io.Writer) bool {
	if err := stage.Probe(ctx, qemu, status); err != nil {
		fmt.Fprintf(out, "Native KVM: no\n  %s\n\n", strings.ReplaceAll(plain.Lines(err.Error()), "\n", "\n  "))
		return false
	}
	fmt.Fprint(out, "Native KVM: yes\n  the trace of a test guest held exactly the exits that it made\n\n")
	return true
}

func showNoise(out io.Writer) {
	var rows [][]string
	for _, noise := range host.This.Noise() {
		rows = append(rows, []string{"", noise.Source, noise.Finding}, []string{"", "", "fix: " + noise.Fix})
	}
	if len(rows) == 0 {
		rows = [][]string{{"", "none seen in the governor, turbo, SMT, load, nesting or clock"}}
	}
	fmt.Fprintf(out, "Noise on the wall clock:\n%s\n", doc.Columns("lll", rows))
}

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
	case lab.Recent:
		return "only if its QEMU is version 10 or later; otherwise " + usePack, false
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
