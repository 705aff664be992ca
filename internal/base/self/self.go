// Package self finds the program to run inside a lab or a Linux guest.
//
// Any program that links the harness can serve: started under a role's name,
// it plays that role from a package's init function and never reaches main. So
// a user's test binary needs no kvmbench installed beside it.
package self

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Path is where labs and guests keep the program.
const Path = "/usr/bin/kvmbench"

// Role is the name of a link to Path.
type Role string

// Playing reports whether this process was started in the role.
func (r Role) Playing() bool { return len(os.Args) > 0 && os.Args[0] == string(r) }

// For returns the program for an architecture: this one, an installed one, or
// one built into dir from this one's source.
func For(ctx context.Context, arch, dir string) (string, error) {
	own, err := os.Executable()
	if err != nil || (arch == runtime.GOARCH && runtime.GOOS == "linux") {
		return own, err
	}
	name := "kvmbench-" + arch
	installed := filepath.Join(filepath.Dir(own), "..", "lib", "kvmbench", name)
	built := filepath.Join(dir, name)
	for _, path := range []string{installed, built} {
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", built, Module+"/cmd/kvmbench")
	cmd.Dir = source(ctx)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("the %s lab needs kvmbench built for %[1]s, but %s is missing and building it failed: %w\n%s\n"+
			`install kvmbench from its package or with "make install", or run it from a clone with Go on the PATH`,
			arch, installed, err, strings.TrimSpace(string(out)))
	}
	return built, nil
}

// source returns the folder that this program was built from, its version's
// folder in the module cache, or else "" for the current folder.
func source(ctx context.Context) string {
	if _, file, _, ok := runtime.Caller(0); ok && filepath.IsAbs(file) {
		if _, err := os.Stat(file); err == nil {
			return filepath.Dir(file)
		}
	}
	dir, _ := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", Module+"@"+Version()).Output()
	return strings.TrimSpace(string(dir))
}
