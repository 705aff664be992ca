package vmm

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/host"
)

// Installed returns the name by which this machine's QEMU for arch is started.
// Where there is none it returns the usual name, and false.
func Installed(arch machine.Arch) (qemu string, found bool) {
	if _, err := exec.LookPath(arch.QEMU); err == nil {
		return arch.QEMU, true
	}
	redHatQEMU := host.This.Path("usr/libexec/qemu-kvm") // RHEL has no other.
	if _, err := exec.LookPath(redHatQEMU); err == nil && arch.Name == runtime.GOARCH {
		return redHatQEMU, true
	}
	return arch.QEMU, false
}

// WithoutMissingBIOS drops "-bios FILE" from args if the QEMU that argv starts
// has no such file. Its own firmware then boots the guest, more slowly.
func WithoutMissingBIOS(ctx context.Context, argv, args []string) []string {
	at := slices.Index(args, "-bios")
	if at < 0 {
		return args
	}
	dirs, err := exec.CommandContext(ctx, argv[0], slices.Concat(argv[1:], []string{"-L", "help"})...).Output()
	if err != nil {
		return args // The boot will say what is wrong with this QEMU.
	}
	for dir := range strings.Lines(string(dirs)) {
		if _, err := os.Stat(filepath.Join(strings.TrimSpace(dir), args[at+1])); err == nil {
			return args
		}
	}
	return slices.Concat(args[:at], args[at+2:])
}

// Version returns the version and build of the QEMU that argv starts.
func Version(ctx context.Context, argv ...string) (string, error) {
	out, err := Cmd(ctx, slices.Concat(argv, []string{"--version"})...).CombinedOutput()
	line, _, _ := strings.Cut(string(out), "\n")
	if err != nil {
		return "", fmt.Errorf("cannot run %s: %w %s", argv[0], err, line)
	}
	return strings.TrimPrefix(line, "QEMU emulator version "), nil
}

// Cmd prepares a command. It does the work of a leading "env NAME=VALUE..." itself,
// so that a lab needs no program of the machine's.
func Cmd(ctx context.Context, argv ...string) *exec.Cmd {
	var env []string
	program := 1 + slices.IndexFunc(argv[1:], func(word string) bool { return !assignment.MatchString(word) })
	if argv[0] == "env" && program > 1 && filepath.IsAbs(argv[program]) {
		env, argv = append(os.Environ(), argv[1:program]...), argv[program:]
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = env
	return cmd
}

var assignment = regexp.MustCompile(`^\w+=`)
