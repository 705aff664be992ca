package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/vm/stage"
)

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
