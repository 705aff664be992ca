package settings

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/host"
)

const (
	journalVersion = 1
	// Whoever changes the host or puts it back holds the lock of journalDir.
	journalDir  = "var/lib/kvmbench-settings"
	journalFile = journalDir + "/journal.json"
	// stateDir is where a setup script leaves what its teardown needs.
	stateDir = journalDir + "/state"
)

// journal says how to put the host back.
type journal struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	// Boot is the kernel's boot_id. A reboot resets parameters by itself.
	Boot string `json:"boot"`
	// Reloaded are the modules that may have been unloaded, in the order to load them.
	Reloaded []string `json:"reloaded,omitempty"`
	// Before has all parameters of those modules, and the others that were to change.
	Before params `json:"before,omitempty"`
	// Teardown is the text of the script that has yet to run in Dir.
	Teardown string `json:"teardown,omitempty"`
	Dir      string `json:"dir,omitempty"`
}

// changing is set while this process has the host changed.
var changing atomic.Bool

func (m machine) lock(ctx context.Context) (*os.File, error) {
	dir, err := os.Open(m.Path(journalDir))
	if err != nil {
		return nil, err
	}
	if !workdir.TryLock(dir) {
		fmt.Fprintln(m.log, "Another kvmbench has this host's settings changed; waiting for it.")
		if err := workdir.Lock(ctx, dir); err != nil {
			dir.Close()
			return nil, err
		}
	}
	return dir, nil
}

// write returns once the journal would survive a power cut.
func (m machine) write(j *journal) error {
	if err := atomicfile.Write(m.Path(journalFile), func(w io.Writer) error { return json.NewEncoder(w).Encode(j) }); err != nil {
		return err
	}
	dir, err := os.Open(m.Path(journalDir))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (m machine) pending() bool { return workdir.Exists(m.Path(journalFile)) }

// restore undoes what the journal holds, if there is one. Where a step fails it
// does the others, and keeps the journal.
func (m machine) restore(ctx context.Context) error {
	data, err := os.ReadFile(m.Path(journalFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var j journal
	if err == nil {
		err = json.Unmarshal(data, &j)
	}
	if err == nil && j.Version != journalVersion {
		err = fmt.Errorf("this kvmbench cannot read version %d of the journal", j.Version)
	}
	if err == nil {
		err = m.undo(ctx, &j)
	}
	if err != nil {
		return fmt.Errorf("the host's settings are not all put back: %w\nfix that and run \"kvmbench restore\", or undo by hand what %s lists and run \"kvmbench restore --forget\"",
			err, m.Path(journalFile))
	}
	fmt.Fprintf(m.log, "The host's settings are as they were before %s.\n", j.Name)
	return m.forget()
}

func (m machine) undo(ctx context.Context, j *journal) error {
	limited, cancel := context.WithTimeout(ctx, teardownLimit)
	defer cancel()
	err := m.runScript(limited, "teardown", j.Teardown, j)
	if err == nil && j.Teardown != "" {
		j.Teardown = ""
		err = m.write(j)
	}
	if j.Boot != m.BootID() {
		return err
	}
	return errors.Join(err, m.reset(context.WithoutCancel(ctx), j))
}

func (m machine) forget() error {
	return errors.Join(os.Remove(m.Path(journalFile)), os.RemoveAll(m.Path(stateDir)))
}

// whenLeft calls do if a process that has ended left the host changed. It waits for one that has not.
func (m machine) whenLeft(ctx context.Context, do func() error) (left bool, err error) {
	lock, err := m.lock(ctx)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) && !m.pending() {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer lock.Close()
	if !m.pending() {
		return false, nil
	}
	return true, do()
}

// Restore puts back what a killed run left changed, and reports whether there was
// anything. With forget set, it only throws the journal away.
func Restore(ctx context.Context, forget bool, log io.Writer) (left bool, err error) {
	m := machine{host.This, log}
	return m.whenLeft(ctx, func() error {
		switch {
		case os.Geteuid() != 0:
			return errLeft
		case forget:
			return m.forget()
		}
		return m.restore(ctx)
	})
}

var errLeft = errors.New(`an earlier run left this host's settings changed; put them back with: sudo kvmbench restore`)

// Usual waits until the host has its usual settings, or those that this process gave it,
// and returns the /dev/kvm that lockKVM has locked. Nothing is changed while that is held.
func Usual(ctx context.Context, log io.Writer, lockKVM func() (*os.File, error)) (*os.File, error) {
	if changing.Load() {
		return lockKVM()
	}
	return machine{host.This, log}.usual(ctx, lockKVM)
}

func (m machine) usual(ctx context.Context, lockKVM func() (*os.File, error)) (*os.File, error) {
	for {
		if _, err := m.whenLeft(ctx, func() error { return errLeft }); err != nil {
			return nil, err
		}
		kvm, err := lockKVM()
		if err != nil || m.untouched() {
			return kvm, err
		}
		kvm.Close() // A change began meanwhile, and needs the lock.
	}
}

// untouched reports whether no change is made, or about to be.
func (m machine) untouched() bool {
	dir, err := os.Open(m.Path(journalDir))
	if err != nil {
		return true
	}
	defer dir.Close()
	return workdir.TryLock(dir) && !m.pending()
}
