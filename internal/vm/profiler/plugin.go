// This file holds the builds of the emulator's plug-in, whose source is
// c/plugin.c, and reads what it writes.

package profiler

import (
	"bytes"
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

// installPlugin puts this machine's build in dir, and checks that QEMU, started by the
// given command, can load it. It returns the arguments that make QEMU write the
// plug-in's stream to the file out, between two instructions with the given bytes.
func installPlugin(ctx context.Context, qemu []string, start, stop, dir, out string) ([]string, error) {
	build, err := builds.ReadFile("c/" + runtime.GOARCH + ".so")
	if err != nil {
		return nil, fmt.Errorf("kvmbench has no build of its plug-in for %s machines", runtime.GOARCH)
	}
	path := filepath.Join(dir, "plugin.so")
	quote := strings.NewReplacer(",", ",,").Replace
	args := func(out string) []string {
		return []string{"-plugin", fmt.Sprintf("file=%s,out=%s,start=%x,stop=%x", quote(path), quote(out), start, stop)}
	}
	for _, version := range versions {
		if err := os.WriteFile(path, bytes.Replace(build, []byte(noVersion), order.AppendUint32(nil, version), 1), 0o755); err != nil {
			return nil, err
		}
		err = try(ctx, slices.Concat(qemu, args(os.DevNull)))
		if err == nil {
			return args(out), nil
		}
	}
	return nil, err
}

// versions are the oldest of the plug-in interface that QEMU 7.2, 9.0 and 11.1 accept.
// One of them replaces noVersion in a build.
var versions = []uint32{1, 2, 7}

const noVersion = "krev"

// try starts QEMU with no machine, and ends it.
func try(ctx context.Context, qemu []string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	trial := vmm.Cmd(ctx, append(qemu, strings.Fields("-accel tcg -M none -nodefaults -display none -monitor stdio")...)...)
	var complaint strings.Builder
	trial.Stdin, trial.Stderr = strings.NewReader("quit\n"), &complaint
	if err := trial.Run(); err != nil {
		lines := strings.Split(strings.TrimSpace(err.Error()+"\n"+complaint.String()), "\n")
		return fmt.Errorf("the emulator cannot load kvmbench's plug-in (%s)", lines[len(lines)-1])
	}
	return nil
}
