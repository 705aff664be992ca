package guest

import (
	"bufio"
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/vm/initramfs"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
)

// A guest that is told to run ProgramWorkload prints [catalog.Ready] and waits for a line.
// It then runs the program, prints [catalog.Finished] with the nanoseconds, and waits for another.
// Last come the program's output, and Ended with the reason if it failed.
const (
	ProgramWorkload = "program"
	Ended           = "kvmbench: ended"
	programOrders   = "/kvmbench-program.json"
)

// tools are this machine's commands that go into the guest, for scripts.
var tools = strings.Fields("sh awk cat cp cut date dd echo env expr false grep head ln ls mkdir mount mv nproc printf rm sed seq sleep sort sync tail taskset test tr true uname wc")

// Program is a user's program. Its paths are the same in the guest as here.
type Program struct {
	Path  string
	Args  []string
	Dir   string
	Files []string
}

// Initramfs returns the files of a guest that runs the program.
func (p Program) Initramfs(arch machine.Arch, k *kernel.Kernel, init string) (*initramfs.Archive, error) {
	files, err := initFiles(k, init, "virtio_net")
	if err != nil {
		return nil, err
	}
	for _, tool := range tools {
		if path, err := exec.LookPath(tool); err == nil && arch.Name == runtime.GOARCH {
			_ = files.AddProgram("/bin/"+tool, "/", path) // A script that needs a missing one says so.
		}
	}
	programs := append(interpreters(p.Path), p.Path)
	for _, path := range programs {
		if err := builtFor(arch, path); err != nil {
			return nil, err
		}
	}
	for _, path := range append(programs, p.Files...) {
		if err := files.AddProgram(path, "/", path); err != nil {
			return nil, fmt.Errorf("cannot carry a file into the guest: %w", err)
		}
	}
	orders, err := json.Marshal(p)
	files.AddData(programOrders, orders)
	files.AddDir(p.Dir)
	pad(files)
	return files, err
}

// interpreters returns what a script's first line names.
func interpreters(path string) (paths []string) {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	first, _, _ := bufio.NewReader(f).ReadLine()
	named, script := strings.CutPrefix(string(first), "#!")
	if !script {
		return nil
	}
	for word := range strings.FieldsSeq(named) {
		if len(paths) == 0 {
			paths = []string{word}
		} else if found, err := exec.LookPath(word); err == nil && filepath.Base(paths[0]) == "env" {
			return append(paths, found)
		}
	}
	return paths
}

func builtFor(arch machine.Arch, path string) error {
	f, err := elf.Open(path)
	if err != nil {
		return nil // A script.
	}
	defer f.Close()
	if f.Machine != arch.ELF {
		return fmt.Errorf("%s is not built for %s, the guest's architecture; give a program that is, linked statically", path, arch.Name)
	}
	return nil
}
