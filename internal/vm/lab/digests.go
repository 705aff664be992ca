package lab

import (
	"maps"
	"path/filepath"

	"github.com/kvmbench/kvmbench/internal/vm/initramfs"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
)

// manifest names the files of each part of a host. Results store the parts' names.
type manifest map[string][]string

// digest tells Config.Digests of the host's parts, as they are in the finished archive.
func (c *Config) digest(host *kernel.Kernel, files *initramfs.Archive, parts manifest, emulator []string) (err error) {
	if c.Digests == nil {
		return nil
	}
	digests := map[string]string{}
	for part, names := range parts {
		digests[part], err = files.Digest(names)
		if err != nil {
			return err
		}
	}
	paths := map[string]string{"kernel": host.Image}
	for _, word := range emulator {
		if filepath.Base(word) == c.EmulatorProgram() {
			paths["emulator"] = word
		}
	}
	for part, path := range paths {
		digests[part], err = kernel.Digest(path)
		if err != nil {
			return err
		}
	}
	maps.DeleteFunc(digests, func(_, digest string) bool { return digest == "" })
	c.Digests(digests)
	return nil
}
