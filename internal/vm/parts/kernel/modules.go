package kernel

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/decompress"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/vm/initramfs"
)

// modulesDir is where an initramfs keeps its modules, named NN-NAME.ko in the
// order to load them.
const modulesDir = "/modules"

// AddModules puts the named modules, and those that they depend on, in an
// initramfs. A name with no file is taken to be built in. Debian's packages
// have no modules.dep, so dependencies come from the modules themselves.
func (k *Kernel) AddModules(archive *initramfs.Archive, names ...string) error {
	paths := k.modulePaths()
	added := 0
	var add func(name string) error
	add = func(name string) error {
		name = strings.ReplaceAll(name, "-", "_")
		path, ok := paths[name]
		if !ok {
			return nil
		}
		delete(paths, name)
		data, depends, err := readModule(path)
		if err != nil {
			return fmt.Errorf("cannot read the module %s: %w", path, err)
		}
		for _, dependency := range depends {
			if err := add(dependency); err != nil {
				return err
			}
		}
		archive.AddData(fmt.Sprintf("%s/%02d-%s.ko", modulesDir, added, name), data)
		added++
		return nil
	}
	for _, name := range names {
		if err := add(name); err != nil {
			return err
		}
	}
	return nil
}

// EditModules replaces each module that [Kernel.AddModules] put in an initramfs.
func EditModules(archive *initramfs.Archive, change func([]byte) []byte) {
	archive.Edit(modulesDir, change)
}

func (k *Kernel) modulePaths() map[string]string {
	paths := map[string]string{}
	note := func(path string) {
		if name, _, ok := strings.Cut(filepath.Base(path), ".ko"); ok && !strings.HasPrefix(name, ".") {
			paths[strings.ReplaceAll(name, "-", "_")] = path
		}
	}
	if k.modules == "" {
		return paths
	}
	if workdir.Exists(filepath.Join(k.modules, ".config")) {
		// A build tree may hold stale modules; modules.order lists the current ones.
		order, _ := os.ReadFile(filepath.Join(k.modules, "modules.order"))
		if len(k.Lacks([]string{"MODULES"})) == 0 {
			for name := range strings.FieldsSeq(string(order)) {
				note(filepath.Join(k.modules, strings.TrimSuffix(name, filepath.Ext(name))+".ko"))
			}
		}
		return paths
	}
	// The walk is in name order, so updates/ overrides kernel/, as with modprobe.
	_ = filepath.WalkDir(k.modules, func(path string, _ fs.DirEntry, _ error) error { note(path); return nil })
	return paths
}

func readModule(path string) (data []byte, depends []string, err error) {
	data, err = decompress.ReadFile(path, 256<<20)
	if err != nil {
		return nil, nil, err
	}
	module, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, nil, err
	}
	if section := module.Section(".modinfo"); section != nil {
		info, err := section.Data()
		if err != nil {
			return nil, nil, err
		}
		for field := range strings.SplitSeq(string(info), "\x00") {
			if list, ok := strings.CutPrefix(field, "depends="); ok {
				depends = strings.Split(list, ",")
			}
		}
	}
	return data, depends, nil
}

// ModuleIn returns a module that [Kernel.AddModules] put in an initramfs, or nil.
func ModuleIn(archive *initramfs.Archive, name string) []byte {
	return archive.Data(modulesDir + "/*-" + name + ".ko")
}
