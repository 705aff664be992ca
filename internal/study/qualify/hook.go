package qualify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/parts/debian"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
)

// errRebooting means that the boot hook has taken over.
var errRebooting = errors.New("waiting for the host to boot another kernel")

// hook boots another kernel on hardware, by the plan's own command.
type hook struct {
	// Command runs in Dir, the plan's folder.
	Command, Dir string
	// Marker is the file that remembers the call across the reboot.
	Marker string
	// Output is the run's folder, and Resume the command that continues it.
	Output, Resume string
}

// marker says on which boot of which machine a hook was called.
type marker struct{ Node, Boot string }

// otherKernel returns the release that a cell on hardware needs, or "" when it
// needs none or that one is running.
func otherKernel(ctx context.Context, o config.Options) (string, error) {
	running := host.This.Release()
	if !o.Native || o.Kernel == "" || o.Kernel == running {
		return "", nil
	}
	if o.Kernel[0] >= '0' && o.Kernel[0] <= '9' { // A release, which the hook may have yet to install.
		return o.Kernel, nil
	}
	arch, err := machine.Find(runtime.GOARCH)
	if err != nil {
		return "", err
	}
	wanted, err := kernel.Find(ctx, o.Kernel, arch, debian.Archive{Arch: arch.Debian, Refresh: o.Refresh, Note: func(string) {}})
	switch {
	case err != nil || wanted.Release == running:
		return "", err
	case wanted.Release == "":
		return "", fmt.Errorf("cannot tell the release of %s, and so whether it is running; name the kernel by its release", o.Kernel)
	}
	return wanted.Release, nil
}

// ensure returns nil when the cell's kernel is running, errRebooting once the
// hook has been called for it, or else why the cell cannot run.
func (h hook) ensure(ctx context.Context, j job, log io.Writer) error {
	release, err := otherKernel(ctx, j.Run)
	if release == "" {
		os.Remove(h.Marker)
		return err
	}
	running := host.This.Release()
	if h.Command == "" {
		return fmt.Errorf(`the cell needs the kernel %s, and the host runs %s; boot it, or give the plan a "boot-hook:"`, release, running)
	}
	if called, err := readJSON[marker](h.Marker); err == nil && called.Node == node() && called.Boot != host.This.BootID() {
		return fmt.Errorf("the boot hook was asked for %s, but the host came back with %s; check the hook, and that the kernel boots", release, running)
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(h.Marker), 0o777), writeJSON(h.Marker, marker{node(), host.This.BootID()})); err != nil {
		return err
	}
	fmt.Fprintf(log, "The host runs %s. Calling the boot hook for %s.\n", running, release)
	if dir, err := os.Open(filepath.Dir(h.Marker)); err == nil {
		_ = dir.Sync() // The hook may never return. A lost marker costs only one more reboot.
		dir.Close()
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", h.Command)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = h.Dir, log, log, time.Second
	cmd.Env = append(os.Environ(), "KVMBENCH_KERNEL="+j.Run.Kernel, "KVMBENCH_RELEASE="+release,
		"KVMBENCH_CELL="+j.Cell, "KVMBENCH_OUTPUT="+h.Output, "KVMBENCH_RESUME="+h.Resume)
	// A hook that dies of a signal has no exit code, and is most likely going down with the host.
	if err := cmd.Run(); cmd.ProcessState == nil || cmd.ProcessState.ExitCode() > 0 {
		os.Remove(h.Marker)
		return cmp.Or(ctx.Err(), fmt.Errorf("the boot hook failed for %s (%w); its output is in %s", release, err, consoleFile))
	}
	return errRebooting
}
