package guest

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

// runProgram keeps the program's output in a file until the window has closed,
// since each character on the console is an exit.
func runProgram() error {
	var p Program
	orders, err := os.ReadFile(programOrders)
	if err := errors.Join(err, json.Unmarshal(orders, &p), kernel.Boot(), furnish(), quieten()); err != nil {
		return err
	}
	output, err := os.OpenFile("/kvmbench-output", os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	path := []string{filepath.Dir(p.Path), "/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"}
	for _, file := range p.Files {
		path = append(path, filepath.Dir(file))
	}
	program := &exec.Cmd{Path: p.Path, Args: p.Args, Dir: p.Dir, Stdout: output, Stderr: output,
		Env: []string{"HOME=/tmp", "PATH=" + strings.Join(slices.Compact(path), ":")}}
	host := bufio.NewScanner(os.Stdin)
	fmt.Println(catalog.Ready)
	host.Scan()
	began := time.Now()
	failure := program.Run()
	fmt.Printf("%s %x\n", catalog.Finished, int64(time.Since(began)))
	host.Scan()
	if _, err := io.Copy(os.Stdout, io.NewSectionReader(output, 0, 1<<40)); err != nil {
		return err
	}
	if failure != nil {
		fmt.Printf("\n%s: %v\n", Ended, failure)
	} else {
		fmt.Printf("\n%s\n", Ended)
	}
	return nil
}

// furnish gives the guest what programs take for granted: all its CPUs, the loopback
// interface, and the usual folders.
func furnish() error {
	err := errors.Join(os.MkdirAll("/tmp", 0o777), os.MkdirAll("/dev/shm", 0o777), os.Symlink("/proc/self/fd", "/dev/fd"))
	for fd, name := range []string{"stdin", "stdout", "stderr"} {
		err = errors.Join(err, os.Symlink(fmt.Sprint("/proc/self/fd/", fd), "/dev/"+name))
	}
	cpus, _ := filepath.Glob("/sys/devices/system/cpu/cpu[1-9]*/online")
	for _, cpu := range cpus {
		err = errors.Join(err, os.WriteFile(cpu, []byte("1"), 0))
	}
	_, _ = vmm.BringUp("lo", nil) // A kernel may have no network.
	return err
}
