// Package plugin holds the builds of the emulator's plug-in, whose source is
// c/plugin.c, and reads what it writes.
package plugin

import (
	"context"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

//go:generate sh c/build.sh c

//go:embed c/*.so
var builds embed.FS

// Install puts this machine's build in dir, and checks that QEMU, started by the
// given command, can load it. It returns the arguments that make QEMU write the
// plug-in's stream to the file out, between two instructions with the given bytes.
func Install(ctx context.Context, qemu []string, start, stop, dir, out string) ([]string, error) {
	build, err := builds.ReadFile("c/" + runtime.GOARCH + ".so")
	if err != nil {
		return nil, fmt.Errorf("kvmbench has no build of its plug-in for %s machines", runtime.GOARCH)
	}
	path := filepath.Join(dir, "plugin.so")
	if err := os.WriteFile(path, build, 0o755); err != nil {
		return nil, err
	}
	quote := strings.NewReplacer(",", ",,").Replace
	args := func(out string) []string {
		return []string{"-plugin", fmt.Sprintf("file=%s,out=%s,start=%x,stop=%x", quote(path), quote(out), start, stop)}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	argv := slices.Concat(qemu, strings.Fields("-accel tcg -M none -nodefaults -display none -monitor stdio"), args(os.DevNull))
	trial := vmm.Cmd(ctx, argv...)
	var complaint strings.Builder
	trial.Stdin, trial.Stderr = strings.NewReader("quit\n"), &complaint
	if err := trial.Run(); err != nil {
		lines := strings.Split(strings.TrimSpace(err.Error()+"\n"+complaint.String()), "\n")
		return nil, fmt.Errorf("the emulator cannot load kvmbench's plug-in (%s)", lines[len(lines)-1])
	}
	return args(out), nil
}
