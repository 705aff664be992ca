package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/vm/initramfs"
	"github.com/kvmbench/kvmbench/internal/vm/lab/bochs"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
)

const firstIdleState = "/sys/devices/system/cpu/cpu0/cpuidle/state0/"

func init() {
	if !initRole.Playing() || os.Getpid() != 1 {
		return
	}
	if status, err := serve(); err != nil {
		stream(frameFailed).send(err.Error())
	} else {
		stream(frameStatus).send(strconv.Itoa(status))
	}
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF) // The outside has all it needs by now.
	os.Exit(0)
}

// serve prepares the host, runs the command and returns its exit status.
func serve() (int, error) {
	fmt.Print(frame(frameStderr, nil)) // The host is up.
	var todo orders
	err := kernel.Boot()
	if err == nil {
		todo, err = readOrders()
	}
	if err == nil {
		err = errors.Join(os.Setenv("PATH", "/usr/bin"), os.Setenv("HOME", "/tmp"), os.Setenv(EmulatorVariable, todo.Emulator), os.Chdir("/tmp"))
	}
	if err == nil {
		err = prepare(todo.ModuleParams)
	}
	if err != nil {
		return 0, fmt.Errorf("in the lab: %w", err)
	}
	if _, err := os.Stat(setupPath); err == nil {
		// With -e, a script that failed to plant its change cannot lead to a pass.
		if status, err := run(frameStderr, "sh", "-e", setupPath); err != nil || status != 0 {
			return 0, errors.Join(err, fmt.Errorf("the --setup script failed in the lab with exit status %d; it runs under BusyBox's \"sh -e\"", status))
		}
	}
	return run(frameStdout, todo.Command...)
}

// readOrders reads the orders. A host that was saved has none until it is restored.
func readOrders() (todo orders, err error) {
	if _, err := os.Stat(ordersPath); err != nil {
		if err := emptyInbox(); err != nil {
			return todo, fmt.Errorf("cannot receive its files: %w", err)
		}
	}
	data, err := os.ReadFile(ordersPath)
	if err == nil {
		err = json.Unmarshal(data, &todo)
	}
	return todo, err
}

func prepare(moduleParams []string) error {
	// The kernel may lack any of these; what needs one says so.
	_ = unix.Mount("tracefs", "/sys/kernel/tracing", "tracefs", 0, "")
	_ = unix.Mount("debugfs", "/sys/kernel/debug", "debugfs", 0, "")
	_ = os.Mkdir("/dev/shm", 0o777) // Named semaphores lie there.
	// Some tests ask for more memory than the lab has, and touch little of it.
	_ = os.WriteFile("/proc/sys/vm/overcommit_memory", []byte("1"), 0)
	_ = os.WriteFile("/proc/sys/kernel/printk", []byte("1"), 0)
	// Throttle a real-time vCPU only when it has spun for ten seconds.
	_ = os.WriteFile("/proc/sys/kernel/sched_rt_period_us", []byte("10000000"), 0)
	_ = os.WriteFile("/proc/sys/kernel/sched_rt_runtime_us", []byte("9900000"), 0)
	// Newer kernels sample all memory for statistics, at times and lengths that are left to chance.
	_ = os.WriteFile("/sys/module/damon_stat/parameters/enabled", []byte("N"), 0)
	_ = exec.Command("busybox", "--install", "-s", "/usr/bin").Run()
	// POWER's lightest idle state spins, which is slow to emulate.
	if name, _ := os.ReadFile(firstIdleState + "name"); string(name) == "snooze\n" {
		_ = os.WriteFile(firstIdleState+"disable", []byte("1"), 0)
	}

	if _, err := os.Stat("/dev/kvm"); err != nil {
		return errors.New("the kernel has no KVM (/dev/kvm is missing); check --append, and that the kernel has KVM built in or its modules beside it")
	}
	for _, param := range moduleParams {
		name, _, _ := strings.Cut(strings.ReplaceAll(param, "-", "_"), "=")
		module, name, _ := strings.Cut(name, ".")
		dir := filepath.Join("/sys/module", module, "parameters")
		known, _ := os.ReadDir(dir)
		var names []string
		for _, entry := range known {
			names = append(names, strings.ReplaceAll(entry.Name(), "-", "_"))
		}
		if !slices.Contains(names, name) {
			return fmt.Errorf("--module-param %s: this kernel has no such parameter; %s has %v", param, module, names)
		}
	}
	return nil
}

// run runs a command, reaping orphans meanwhile as an init must.
func run(stdout stream, argv ...string) (int, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	if _, err := exec.LookPath(argv[0]); err != nil {
		cmd = &exec.Cmd{Path: self.Path, Args: argv}
	}
	// A process left in the background may keep the output open.
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stream(frameStderr), 5*time.Second
	if strings.HasPrefix(os.Getenv(EmulatorVariable), "Bochs") {
		cmd.WaitDelay = 30 * time.Second // Its serial port takes over ten to empty a full pipe.
	}
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("in the lab: %w", err)
	}
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
		if pid != cmd.Process.Pid {
			continue
		}
		_ = cmd.Wait() // Only to finish copying the output.
		if status.Signaled() {
			return 128 + int(status.Signal()), nil
		}
		return status.ExitStatus(), nil
	}
}

func (s stream) send(text string) { _, _ = s.Write([]byte(text)) } // There is nowhere else to complain.

// drain waits until a terminal has sent all that was written to it.
func drain(terminal *os.File) { _ = unix.IoctlSetInt(int(terminal.Fd()), unix.TCSBRK, 1) }

// emptyInbox lets the host be saved. Each restored one goes on from here, and unpacks its files.
func emptyInbox() error {
	memory, err := os.Open("/dev/mem")
	if err != nil {
		return err
	}
	defer memory.Close()
	// Bochs saves the host during this read.
	if _, err := memory.ReadAt(make([]byte, 1), bochs.InboxAt); err != nil {
		return err
	}
	fmt.Print(frame(frameStderr, nil)) // The host is up again.
	return initramfs.Extract(io.NewSectionReader(memory, bochs.InboxAt, inboxSize), "/")
}
