// Package settings changes a real host for the length of a measurement, and puts
// it back. A journal on disk says how to undo each change before it is made, so
// another process can do that after a kill or a reboot.
package settings

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/host"
)

// Change is what to change.
type Change struct {
	// Name says in messages what it is for.
	Name string
	// Params are MODULE.NAME=VALUE. Of two for one parameter, the last counts.
	Params []string
	// Setup and Teardown are paths of shell scripts, which run in Dir.
	Setup, Teardown, Dir string
}

// machine is the host to change, and where to tell of it.
type machine struct {
	host.Host
	log io.Writer
}

// During makes the change, calls work, and puts everything back, even if ctx has
// ended. Native runs of other processes wait meanwhile.
func During(ctx context.Context, c Change, log io.Writer, work func() error) error {
	if os.Geteuid() != 0 {
		return errors.New("changing the host's settings needs root")
	}
	stop, err := guard()
	if err != nil {
		return err
	}
	defer stop()
	return machine{host.This, log}.during(ctx, c, work)
}

func (m machine) during(ctx context.Context, c Change, work func() error) error {
	if err := os.MkdirAll(m.Path(journalDir), 0o755); err != nil {
		return fmt.Errorf("cannot keep a journal of the host's settings: %w", err)
	}
	lock, err := m.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := m.restore(ctx); err != nil {
		return err
	}
	changing.Store(true)
	defer changing.Store(false)
	err = m.apply(ctx, c)
	if err == nil {
		err = work()
	}
	return errors.Join(err, m.restore(context.WithoutCancel(ctx)))
}

func (m machine) apply(ctx context.Context, c Change) error {
	if err := m.awaitIdle(ctx); err != nil {
		return err
	}
	setup, setupErr := readScript(c.Setup)
	teardown, teardownErr := readScript(c.Teardown)
	wanted, err := m.parse(c.Params)
	if err := errors.Join(setupErr, teardownErr, err); err != nil {
		return err
	}
	maps.DeleteFunc(wanted, func(key, value string) bool { return plainly(value) == plainly(m.Read(fileOf(key))) })
	j := &journal{Version: journalVersion, Name: c.Name, Boot: m.BootID(), Dir: c.Dir}
	j.Reloaded, j.Before, err = m.prepare(ctx, wanted)
	if err != nil {
		return err
	}
	if err := m.write(j); err != nil {
		return err
	}
	if len(wanted) > 0 {
		fmt.Fprintln(m.log, "Setting", strings.Join(c.Params, " "))
	}
	// A reload that is cut short would leave the host without KVM.
	if err := m.set(context.WithoutCancel(ctx), j, wanted); err != nil {
		return err
	}
	j.Teardown = teardown
	if err := m.write(j); err != nil {
		return err
	}
	return m.runScript(ctx, "setup", setup, j)
}

// awaitIdle lets a native run of kvmbench finish, and refuses a host with any other VM.
func (m machine) awaitIdle(ctx context.Context) error {
	kvm, err := os.Open(m.Path("dev/kvm"))
	if err != nil {
		return fmt.Errorf("%w; enable virtualization in the firmware and load the KVM module", err)
	}
	defer kvm.Close()
	if err := workdir.Lock(ctx, kvm); err != nil {
		return err
	}
	if vms := m.vms(); vms != "" {
		return fmt.Errorf("VMs are running on this host (%s), and changing its settings would change theirs; stop them, or use another host", vms)
	}
	return nil
}

// vms names the processes that have a VM.
func (m machine) vms() string {
	const named = 5
	var found []string
	processes, _ := m.Proc().AllProcs() // Without /proc, none is seen.
	for _, p := range processes {
		if files, _ := p.FileDescriptorTargets(); slices.Contains(files, "anon_inode:kvm-vm") {
			name, _ := p.Comm() // It is only shown.
			found = append(found, fmt.Sprintf("%q, pid %d", name, p.PID))
		}
	}
	if len(found) > named {
		found = append(found[:named], strconv.Itoa(len(found)-named)+" more")
	}
	return strings.Join(found, "; ")
}

const (
	maxScript     = 16 << 20
	teardownLimit = 10 * time.Minute

	guardRole self.Role = "kvmbench-restore"
)

func readScript(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := plain.ReadFile(path, maxScript)
	return string(text), err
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
