package tracefs

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Open uses tracefs where it is mounted, and otherwise mounts it where no other
// process sees it.
func Open() (*FS, error) {
	const usual, older = "/sys/kernel/tracing", "/sys/kernel/debug/tracing"
	if mounted(usual) {
		return readable(usual)
	}
	fd, err := mountDetached("tracefs")
	switch {
	case err == nil:
		return &FS{Dir: "/proc/self/fd/" + strconv.Itoa(fd), mount: os.NewFile(uintptr(fd), "tracefs")}, nil
	case mounted(older):
		return readable(older)
	case errors.Is(err, unix.ENODEV):
		return nil, fmt.Errorf("%w: its kernel has no tracefs; use one built with CONFIG_FTRACE and CONFIG_EVENT_TRACING", ErrNoTracepoints)
	case errors.Is(err, unix.EPERM):
		return nil, fmt.Errorf("tracefs is not mounted, and mounting it needs CAP_SYS_ADMIN (%w); run as root, or have it mounted at %s (in a container, bind it in)", err, usual)
	}
	return nil, fmt.Errorf("tracefs is not mounted, and a private mount failed: %w; mount it with: sudo mount -t tracefs tracefs %s", err, usual)
}

// OpenKVM opens KVM's folder in debugfs, mounting that as Open does. It stays readable
// after the process gives up its capabilities.
func OpenKVM() (*os.Root, error) {
	folder, err := os.OpenRoot("/sys/kernel/debug/kvm")
	if err == nil {
		return folder, nil
	}
	if fd, failure := mountDetached("debugfs"); failure == nil {
		defer unix.Close(fd)
		folder, err = os.OpenRoot("/proc/self/fd/" + strconv.Itoa(fd) + "/kvm")
	}
	if err != nil {
		return nil, fmt.Errorf("KVM's statistics need debugfs, and root to read it: %w", err)
	}
	return folder, nil
}

func mounted(dir string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) == nil && stat.Type == unix.TRACEFS_MAGIC
}

func readable(dir string) (*FS, error) {
	if _, err := os.Stat(dir + "/events"); err != nil {
		return nil, fmt.Errorf("cannot read tracefs: %w; %s", err, grantRead)
	}
	return &FS{Dir: dir}, nil
}

// mountDetached makes a mount that is attached nowhere, and that ends when its
// last descriptor closes.
func mountDetached(kind string) (int, error) {
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(context)
	if err := unix.FsconfigCreate(context); err != nil {
		return 0, err
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, 0)
}
