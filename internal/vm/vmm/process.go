// Package vmm starts and supervises QEMU, or any other VMM.
package vmm

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/kvmbench/kvmbench/internal/base/plain"
)

const (
	tailLines = 25
	maxLine   = 64 << 10
)

// Common is the arguments of every VM: no devices unasked for, and the console
// on standard input and output.
var Common = []string{"-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio"}

// Command says what to start.
type Command struct {
	Argv []string
	Dir  string
	// Monitor starts QEMU paused, with QMP on an inherited socket.
	Monitor bool
	// Files are inherited from descriptor 4 on, after the monitor.
	Files []*os.File
	// SmallPages keeps transparent huge pages from the process, whatever the host's settings are.
	SmallPages bool
	// Node, if set, is the NUMA node that its memory should come from.
	Node *int
	// Held keeps the command from starting until a line is written to Input.
	Held bool
	// Pipe gives the command a pipe for its output, which holds more than a socket, and can be opened as /dev/stdout.
	Pipe bool
	// Partial, if set, is given text that no line break has ended yet.
	Partial func(string)
	// Intercept, if set, is given each line first, and returns what to pass on, if anything.
	Intercept func(string) (line string, kept bool)
	// Line is given each line of standard output and error, on one goroutine.
	// It returns whether the line belongs in the tail shown with an error.
	Line func(string) bool
}

// Process is a running VMM. It dies with kvmbench, even on SIGKILL.
type Process struct {
	// Input is the console's input.
	Input io.Writer
	// Monitor is nil unless the Command asked for it.
	Monitor *Monitor

	cmd     *exec.Cmd
	pasted  string
	held    bool
	files   []*os.File
	exited  chan struct{}
	drained chan struct{}
	// tail may be read once drained is closed.
	tail []string
}

// Start starts the command in a process group of its own.
func Start(c Command) (*Process, error) {
	argv := c.Argv
	if c.Held {
		argv = append([]string{"sh", "-c", `read _ && exec "$@"`, "sh"}, argv...)
	}
	p := &Process{
		cmd: Cmd(context.Background(), argv...), pasted: shellquote.Join(plain.MaskWords(c.Argv)...),
		held: c.Held, exited: make(chan struct{}), drained: make(chan struct{}),
	}
	if c.Dir != "" {
		p.pasted = shellquote.Join("cd", c.Dir) + " && " + p.pasted
	}
	console, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p.Input, p.files = console, []*os.File{console}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = theirs, theirs, theirs
	p.cmd.Dir, p.cmd.SysProcAttr = c.Dir, attributes()
	if c.Pipe {
		output, theirs, err := os.Pipe()
		if err != nil {
			p.closeFiles()
			return nil, err
		}
		defer theirs.Close()
		console, p.files = output, append(p.files, output)
		p.cmd.Stdout, p.cmd.Stderr = theirs, theirs
	}
	if c.Monitor {
		monitor, theirs, err := socketPair()
		if err != nil {
			p.closeFiles()
			return nil, err
		}
		defer theirs.Close()
		p.Monitor, p.files = newMonitor(monitor), append(p.files, monitor)
		p.cmd.ExtraFiles = append([]*os.File{theirs}, c.Files...)
		p.cmd.Args = append(p.cmd.Args, "-S", "-chardev", "socket,id=kvmbench-qmp,fd=3", "-qmp", "chardev:kvmbench-qmp")
	}
	started := make(chan error)
	go func() {
		// The death signal follows the starting thread, so that must outlive it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		undo, err := inherit(&c)
		if err == nil {
			err = p.cmd.Start()
		}
		undo()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // Failure reads the state.
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		p.closeFiles()
		return nil, fmt.Errorf("cannot start %s: %w", c.Argv[0], err)
	}
	go p.read(console, c)
	return p, nil
}

func socketPair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	err = syscall.SetNonblock(fds[0], true) // So that Close interrupts a Read.
	return os.NewFile(uintptr(fds[0]), "vmm"), os.NewFile(uintptr(fds[1]), "vmm"), err
}

func (p *Process) read(console io.Reader, c Command) {
	defer close(p.drained)
	lines := bufio.NewScanner(console)
	lines.Buffer(nil, 2*maxLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF || len(data) >= maxLine)
		if advance == 0 && c.Partial != nil {
			c.Partial(string(data))
		}
		return advance, line, err
	})
	for lines.Scan() {
		line, kept := strings.TrimRight(lines.Text(), "\r"), true
		if c.Intercept != nil {
			line, kept = c.Intercept(line)
		}
		if kept && c.Line(line) && line != "" {
			p.tail = append(p.tail[max(0, len(p.tail)+1-tailLines):], fmt.Sprintf("%.300s", line))
		}
	}
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Ended is closed when the console has closed and all its lines are delivered.
func (p *Process) Ended() <-chan struct{} { return p.drained }

// Kill ends the process and its descendants, and waits for its last output.
func (p *Process) Kill() {
	select {
	case <-p.drained:
	default:
		for _, pid := range Family(p.PID()) {
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may be gone already.
		}
	}
	_ = syscall.Kill(-p.PID(), syscall.SIGKILL)
	<-p.exited
	// Output already sent can still be read after this; a child that escaped
	// cannot hold the console open.
	if conn, err := p.files[0].SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RD) })
	}
	<-p.drained
	p.closeFiles()
}

func (p *Process) closeFiles() {
	for _, f := range p.files {
		f.Close()
	}
}

// State says how the process ended. Call it once the console has closed: it
// allows a moment for the exit, and then kills.
func (p *Process) State() *os.ProcessState {
	select {
	case <-p.exited:
	case <-time.After(5 * time.Second):
	}
	p.Kill()
	return p.cmd.ProcessState
}

// Failure kills the process, and returns cause with the console's tail and a
// command to paste. An interruption is returned as it is.
func (p *Process) Failure(cause error) error {
	p.Kill()
	if errors.Is(cause, context.Canceled) {
		return cause
	}
	tail := "the console printed nothing"
	if len(p.tail) > 0 {
		tail = "the console's last lines:\n  | " + strings.Join(p.tail, "\n  | ")
	}
	return fmt.Errorf("%w\n%s\nto start it by hand:\n  %s", cause, tail, p.pasted)
}
