// Package self finds the program to run inside a lab or a Linux guest.
//
// Any program that links the harness can serve: started under a role's name,
// it plays that role from a package's init function and never reaches main. So
// a user's test binary needs no kvmbench installed beside it.
package self

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"time"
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
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", built, modulePath+"/cmd/kvmbench")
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
	dir, _ := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", modulePath+"@"+Version()).Output()
	return strings.TrimSpace(string(dir))
}

// Provide gives [For] a build for an architecture, so that it need not make one in dir.
func Provide(arch, dir, program string) error {
	return os.Symlink(program, filepath.Join(dir, "kvmbench-"+arch))
}

// Digest identifies the running program by its contents.
func Digest() string {
	path, _ := os.Executable()
	data, _ := os.ReadFile(path) // A program that cannot be read matches none that can.
	return fmt.Sprintf("%.16x", sha256.Sum256(data))
}

// modulePath is the import path of the project.
const modulePath = "github.com/kvmbench/kvmbench"

// release is set by the linker in packaged builds.
var release string

// Version returns the release, the module's version, or "devel".
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == modulePath && module.Version != "" && module.Version != "(devel)" {
				return module.Version
			}
		}
	}
	return "devel"
}

// DelayTimers lets the timers of every thread but the first fire this late, and 0
// undoes that. Otherwise the Go runtime's monitor can wake every 70 µs. It needs root.
func DelayTimers(slack time.Duration) error {
	threads, err := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		if thread.Name() != fmt.Sprint(os.Getpid()) {
			err = errors.Join(err, os.WriteFile("/proc/"+thread.Name()+"/timerslack_ns", fmt.Append(nil, int64(slack)), 0))
		}
	}
	return err
}
