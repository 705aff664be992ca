package settings

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/self"
)

const (
	maxScript     = 16 << 20
	teardownLimit = 10 * time.Minute

	guardRole self.Role = "kvmbench-restore"
)

func readScript(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := plain.ReadAll(f, maxScript)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return string(text), nil
}

func (m machine) runScript(ctx context.Context, name, text string, j *journal) error {
	if text == "" {
		return nil
	}
	path := m.Path(stateDir + "/." + name)
	if err := errors.Join(os.MkdirAll(m.Path(stateDir), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		return err
	}
	// With -e, a script that failed to make its change cannot lead to a pass.
	cmd := exec.CommandContext(ctx, "sh", "-e", path)
	cmd.Env = append(os.Environ(), "KVMBENCH_CELL="+j.Name, "KVMBENCH_STATE="+m.Path(stateDir))
	if j.Boot != m.BootID() {
		cmd.Env = append(cmd.Env, "KVMBENCH_REBOOTED=1")
	}
	if _, err := os.Stat(j.Dir); err == nil {
		cmd.Dir = j.Dir
	}
	// A process left in the background may keep the output open.
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay, cmd.SysProcAttr = m.log, m.log, time.Second, apart()
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); cmd.ProcessState == nil || !cmd.ProcessState.Success() {
		return fmt.Errorf(`the %s script failed (%w); it runs under "sh -e"`, name, err)
	}
	return nil
}

// guard starts a process that puts the host back as soon as this one dies.
func guard() (stop func(), err error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{Path: program, Args: []string{string(guardRole)}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = cmd.Process.Kill() // It has nothing to finish.
		_ = cmd.Wait()
	}, nil
}

func init() {
	if !guardRole.Playing() {
		return
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // It ends when the parent does.
	if _, err := Restore(context.Background(), false, io.Discard); err != nil {
		os.Exit(2) // The journal stays, so the next run tells why.
	}
	os.Exit(0)
}
