package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/vm/initramfs"
	"github.com/kvmbench/kvmbench/internal/vm/lab/bochs"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

// bochsDisplay is where Debian keeps the one display that needs no window system
// and opens no port.
const bochsDisplay = "lib/*-linux-*/bochs/plugins/libbx_term_gui.so"

var bochsVersion = regexp.MustCompile(`Bochs x86 Emulator (\S+)`)

func bochsEmulator(ctx context.Context, c *Config) (emulator, error) {
	program, err := c.findBochs(ctx)
	if err != nil {
		return emulator{}, err
	}
	help, err := vmm.Cmd(ctx, slices.Concat(program, []string{"--help"})...).CombinedOutput()
	version := bochsVersion.FindSubmatch(help)
	if version == nil {
		return emulator{}, fmt.Errorf("cannot run %s: %w %.300s", c.EmulatorProgram(), err, help)
	}
	number := bochs.Version(numberOf(string(version[1])))
	name := "Bochs " + string(version[1])
	binary, err := os.ReadFile(program[len(program)-1])
	if repaired := bochs.Repair(binary); repaired != nil {
		name, program[len(program)-1] = name+" with IDIV repaired", filepath.Join(c.Scratch, c.EmulatorProgram())
		err = os.WriteFile(program[len(program)-1], repaired, 0o755)
	}
	if err != nil {
		return emulator{}, err
	}
	return emulator{name, program, func(host *kernel.Kernel, files *initramfs.Archive, cmdline string, memory int) (vmm.Command, error) {
		if !host.Has("MODULE_SIG_FORCE") {
			kernel.EditModules(files, bochs.AdaptModule)
		}
		h := bochs.Host{Version: number, Model: c.Args[0], Kernel: host.Image, Initrd: filepath.Join(c.Scratch, "lab.cpio"), Cmdline: cmdline, Memory: memory}
		command := vmm.Command{Argv: slices.Concat(program, h.Args()), Dir: c.Scratch, Pipe: true}
		var step bochs.Step
		if c.Profiler != nil {
			step = c.Profiler.AttachSteps(ctx, c.profiled(host, files))
		}
		if err := c.prepareBochs(ctx, h, host.Has("DEVMEM"), files, command); err != nil {
			return vmm.Command{}, err
		}
		debugger, err := bochs.NewDebugger(c.Scratch, step)
		if err != nil {
			return vmm.Command{}, err
		}
		context.AfterFunc(ctx, debugger.Close)
		command.Intercept = debugger.Sift
		return command, nil
	}}, nil
}

// findBochs returns the command that starts Debian's build of Bochs: the installed
// one if it has its display, or else one from the cache.
func (c *Config) findBochs(ctx context.Context) ([]string, error) {
	env := []string{"env", "TERM=dumb"}
	path, err := exec.LookPath(c.EmulatorProgram())
	if display, _ := filepath.Glob(filepath.Join(path, "../..", bochsDisplay)); err == nil && len(display) > 0 && !c.pinned() {
		return append(env, path), nil
	}
	root, program, err := c.fetchEmulator(ctx, "bochs", "bochs-term", "ncurses-base")
	if err != nil {
		return nil, err
	}
	display, _ := filepath.Glob(filepath.Join(root, "usr", bochsDisplay))
	if len(display) == 0 {
		return nil, fmt.Errorf("%s holds no terminal display for Bochs; fetch it again with --refresh", root)
	}
	return slices.Concat(env, []string{"LTDL_LIBRARY_PATH=" + filepath.Dir(display[0]), "TERMINFO_DIRS=" + root + "/lib/terminfo:" + root + "/usr/share/terminfo"}, program), nil
}

// prepareBochs writes the files from which the host goes on, if it can be saved, or else boots.
func (c *Config) prepareBochs(ctx context.Context, h bochs.Host, readsInbox bool, files *initramfs.Archive, command vmm.Command) error {
	if readsInbox && h.CanBeSaved() {
		if restored, err := c.restoreBochs(ctx, h, files, command); restored || err != nil {
			return err
		}
	}
	if err := files.WriteFile(h.Initrd); err != nil {
		return err
	}
	return h.Prepare(c.Scratch)
}

// restoreBochs makes the command go on from a saved host. It returns false if the host has to boot as usual.
func (c *Config) restoreBochs(ctx context.Context, h bochs.Host, files *initramfs.Archive, command vmm.Command) (bool, error) {
	early, late, fit := splitForSaving(files)
	if !fit {
		return false, nil
	}
	h.Inbox = true
	if err := early.WriteFile(h.Initrd); err != nil {
		return false, err
	}
	if err := h.Prepare(c.Scratch); err != nil {
		return false, err
	}
	digest, err := bochs.Digest(c.Scratch)
	if err != nil {
		return false, err
	}
	state, err := c.savedHost(ctx, digest, func(dir string) error {
		c.Note("booting this host once, to save it in the cache")
		saver, err := bochs.NewSaver(c.Scratch)
		if err != nil {
			return err
		}
		command.Intercept = func(line string) (string, bool) { return line, !saver.Take(line) }
		err = c.supervise(ctx, command) // To it, Bochs ends early either way.
		if !saver.Reached() || ctx.Err() != nil {
			return notBootedError{fault.LabFailed.Of(err)}
		}
		return saver.Write(dir)
	})
	if state == "" || err != nil {
		return false, err
	}
	return true, h.Restore(c.Scratch, state, late.WriteLate)
}

// Bochs is slow, so its host is saved once it has loaded KVM. The programs and modules are part of it.
// The other files, such as the orders, reach each restored host through its inbox.
const (
	inboxSize = bochs.InboxSize
	// savedKept is how many hosts stay in the cache.
	savedKept = 6
)

// splitForSaving returns the files of a saved host and those for its inbox, and whether they are small enough.
func splitForSaving(files *initramfs.Archive) (early, late *initramfs.Archive, fit bool) {
	early, late = files.Split("/usr", "/modules")
	return early, late, max(early.Size(), late.Size()) <= inboxSize*3/4
}

// notBootedError marks a failure of the host itself, which booting it again would repeat.
type notBootedError struct{ error }

// savedHost returns the cache's folder for the host with the given digest, and first has
// save fill it if it is missing. It returns "" if the host has to boot as usual.
func (c *Config) savedHost(ctx context.Context, digest string, save func(dir string) error) (string, error) {
	state, err := workdir.Cached(ctx, filepath.Join("booted-"+c.Emulator, digest), false, save)
	if failure, failed := errors.AsType[notBootedError](err); failed {
		return "", failure.error
	}
	if err == nil {
		forgetOld(state)
	} else if ctx.Err() == nil {
		c.Note("the booted lab is not saved for later runs: " + err.Error())
	}
	return state, ctx.Err()
}

// forgetOld marks a saved host as just used, and removes those used longest ago.
// In a cache that is read-only, nothing happens.
func forgetOld(used string) {
	_ = os.Chtimes(used, time.Time{}, time.Now())
	entries, _ := os.ReadDir(filepath.Dir(used))
	var states []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() && filepath.Ext(info.Name()) == "" {
			states = append(states, info)
		}
	}
	slices.SortFunc(states, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, state := range states[min(len(states), savedKept):] {
		path := filepath.Join(filepath.Dir(used), state.Name())
		os.RemoveAll(path)
		os.Remove(path + ".lock")
	}
}
