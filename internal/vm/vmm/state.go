package vmm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"
)

// Save pauses the VM, and writes its state.
func (m *Monitor) Save(ctx context.Context, w io.Writer) error {
	if err := m.Do(ctx, "stop"); err != nil {
		return err
	}
	if err := m.PrepareMigration(ctx); err != nil {
		return err
	}
	return m.transfer(ctx, "migrate", "postmigrate", func(conn *os.File) error {
		_, err := io.Copy(w, conn)
		return err
	})
}

// Load gives what Save wrote to a QEMU that was started with "-incoming defer", and leaves the VM paused.
func (m *Monitor) Load(ctx context.Context, r io.Reader) error {
	return m.transfer(ctx, "migrate-incoming", "paused", func(conn *os.File) error {
		_, err := io.Copy(conn, r)
		return err
	})
}

// transfer starts one end of a migration, has other play the other, and waits until the VM has the given status.
func (m *Monitor) transfer(ctx context.Context, command, status string, other func(*os.File) error) error {
	ours, theirs, err := socketPair()
	if err != nil {
		return err
	}
	defer ours.Close()
	defer context.AfterFunc(ctx, func() { ours.Close() })()
	if err := errors.Join(m.attach(theirs), theirs.Close()); err != nil {
		return err
	}
	if _, err := m.call(ctx, "getfd", map[string]string{"fdname": "state"}); err != nil {
		return err
	}
	if _, err := m.call(ctx, command, map[string]string{"uri": "fd:state"}); err != nil {
		return err
	}
	if err := other(ours); err != nil {
		return err
	}
	var vm struct{ Status string }
	for range 6000 {
		reply, err := m.call(ctx, "query-status", nil)
		if err := errors.Join(err, json.Unmarshal(reply, &vm)); err != nil || vm.Status == status {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return fmt.Errorf("QEMU left the VM in the state %q", vm.Status)
}

// attach sends a file for the next command to name.
func (m *Monitor) attach(f *os.File) error {
	conn, err := m.conn.SyscallConn()
	if err != nil {
		return err
	}
	var unsent error
	err = conn.Control(func(fd uintptr) {
		unsent = syscall.Sendmsg(int(fd), []byte(" "), syscall.UnixRights(int(f.Fd())), nil, 0)
	})
	return errors.Join(err, unsent)
}
