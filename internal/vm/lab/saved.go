package lab

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/vm/initramfs"
	"github.com/kvmbench/kvmbench/internal/vm/lab/bochs"
)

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
