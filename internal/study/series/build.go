package series

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/fault"
)

// ErrBuild is the kind of error of a version that does not build. Any other error is
// no fault of the version's.
const ErrBuild fault.Kind = "it does not build"

// Build runs a shell command in a folder, in a process group of its own, all of which ends with ctx.
func Build(ctx context.Context, command, dir string, log io.Writer) error {
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, log, log, 10*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	var failed *exec.ExitError
	switch err := cmd.Run(); {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case errors.As(err, &failed) && failed.ExitCode() > 0 && failed.ExitCode() < 126:
		return ErrBuild.Of(fmt.Errorf("the build ended with %w", err))
	case err != nil:
		return fmt.Errorf("the build could not run or was killed (%w); check --build", err)
	}
	return nil
}
