package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/stage"
)

func labCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lab",
		Short: "Put a lab in one file, or see how much of KVM it runs",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(packCommand(), coverageCommand())
	return cmd
}

func packCommand() *cobra.Command {
	var options config.Options
	var kernels []string
	var output string
	cmd := &cobra.Command{
		Use:   "pack -o FILE",
		Short: "Write one file with every part of a lab",
		Long: `Write a lab pack: one file that holds a lab's emulator with its libraries, the host
and guest kernels, QEMU, its firmware and BusyBox. The parts come from the cache,
or are fetched through apt.

"kvmbench run --lab-pack FILE" then runs that lab with no apt, network or root, on
any Linux machine of the same architecture as this one.`,
		Example: `  kvmbench lab pack --lab=amd64 -o amd64.pack
  kvmbench lab pack --lab=arm64 --lab-release trixie -o arm64.pack
  kvmbench lab pack --kernel ~/linux --kernel linux-image-cloud-amd64 -o mine.pack`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if words := config.Words(cmd.Flags()); len(words) > 0 {
				return fmt.Errorf("%q belongs to no flag; name the lab with --lab=NAME, and the file with -o", words[0])
			}
			if output == "" {
				return errors.New("-o needs the name of a file, such as lab.pack")
			}
			options.Progress = cmd.ErrOrStderr()
			m, err := stage.Pack(cmd.Context(), options, kernels, output)
			if err == nil && !atomicfile.IsStdout(output) {
				fmt.Fprint(cmd.OutOrStdout(), plain.Lines(fmt.Sprintf(
					"Packed the %s lab in %s, for linux/%s machines.\n  host kernel:   %s\n  guest kernel:  %s\n  all kernels:   %s\n",
					m.Lab, output, m.Machine, m.HostKernel, m.GuestKernel, strings.Join(slices.Sorted(maps.Keys(m.Kernels)), ", "))))
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&output, "output", "o", "", "write the pack to `FILE`")
	config.LabVar(flags, &options.Lab, "lab", "pack the lab with this `NAME`")
	flags.StringVar(&options.LabRelease, "lab-release", "", "take the parts from this Debian `RELEASE`, such as trixie or 13")
	flags.StringArrayVar(&kernels, "kernel", nil, "a host `KERNEL`, named as for run; repeat the flag for more, and the first is the default")
	flags.StringVar(&options.GuestKernel, "guest-kernel", "", "the `KERNEL` of Linux guests (default Debian's)")
	flags.BoolVar(&options.Refresh, "refresh", false, "fetch Debian's packages again although the cache has them")
	return cmd
}
