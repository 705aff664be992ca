package config

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/parts/debian"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
)

// Fingerprint identifies what a run's boots depend on, apart from the machine.
type Fingerprint struct {
	// Stamp covers the first options that kvmbench had, and the files that they
	// name. Stored nights hold it, so its definition never changes.
	Stamp string `json:"stamp"`
	// Inputs covers every option, the kernels with their modules, QEMU, and the
	// workloads with their files. Older nights lack it.
	Inputs string `json:"inputs,omitempty"`
}

// Matches reports whether a stored fingerprint agrees with f in all that it has.
func (f Fingerprint) Matches(stored Fingerprint) bool {
	return stored.Stamp == f.Stamp && (stored.Inputs == f.Inputs || stored.Inputs == "")
}

// Fingerprinter takes fingerprints, and reads each file only once.
type Fingerprinter struct {
	// Fetching, if set, has kernel packages fetched and read, and is told of it.
	// Otherwise a package counts by its name.
	Fetching func(string)
	digests  map[string]string
}

// Of returns the fingerprint of o. With an error, which means that o names
// something that is not there, it covers what is.
func (f *Fingerprinter) Of(ctx context.Context, o Options) (Fingerprint, error) {
	lab, err := o.Machine()
	o, arch := o.withEnvironment(), lab.Arch
	workloads, unselected := o.Select()
	err = errors.Join(err, unselected)
	stamp, inputs, files := o.stamped(), o.Args(), o.Files()
	for _, path := range files {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			path = filepath.Join(path, arch.KernelImage)
		}
		if filepath.IsAbs(path) {
			stamp += f.digest(path)
		}
	}
	installed := lab.EmulatorProgram() // On hardware this is the VMM.
	if o.LabPack != "" || o.LabRelease != "" {
		installed = ""
	}
	for _, program := range []string{installed, o.QEMU} {
		path, _ := exec.LookPath(program) // The run reports one that is missing.
		files = append(files, path)
	}
	var kernels []string
	if o.Lab != "" || workdir.Exists(o.Kernel) {
		kernels = append(kernels, o.Kernel)
	}
	if o.GuestKernel != "" {
		kernels = append(kernels, o.GuestKernel)
	}
	for _, spec := range kernels {
		if o.LabPack != "" && !workdir.Exists(spec) || f.Fetching == nil && (!workdir.Exists(spec) || kernel.IsPackageFile(spec)) {
			continue
		}
		k, missing := kernel.Find(ctx, spec, arch, debian.Archive{Arch: arch.Debian, Release: o.LabRelease, Refresh: o.Refresh, Note: f.Fetching})
		if missing == nil {
			files = append(files, k.Files()...)
		}
		err = errors.Join(err, missing)
	}
	files = append(files, o.QEMUFiles()...)
	for _, w := range workloads {
		inputs, files = append(inputs, w.Name, w.Hash(arch.Name)), append(files, userFiles(w.User)...)
	}
	for _, path := range files {
		inputs = append(inputs, f.digest(path))
	}
	return Fingerprint{hash(stamp), hash(fmt.Sprintf("%q", inputs))}, err
}

// userFiles returns the files of a user's workload, its program among them.
func userFiles(u *catalog.User) (files []string) {
	if u == nil {
		return nil
	}
	for _, root := range u.Files {
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error { // The run reports what cannot be read.
			files = append(files, path)
			return nil
		})
	}
	files = append(files, namedFiles(u.Dir, u.QEMUArgs)...)
	if len(u.Command) > 0 {
		onPath, _ := exec.LookPath(u.Command[0])
		files = append(files, onPath, filepath.Join(u.Dir, u.Command[0]))
	}
	return files
}

// stamped returns the text with which a stamp begins.
func (o Options) stamped() string {
	return fmt.Sprintf(`{"Workloads":%s,"WorkloadFiles":%s,"Suite":%s,"Boots":%d,"Timeout":%d,"Native":%t,"Lab":%s,"Kernel":%s,"GuestKernel":%s,`+
		`"QEMU":%s,"QEMUArgs":%s,"Refresh":%t,"Append":%s,"ModuleParams":%s,"Clock":%s,"Setup":%s,"Progress":null,"Console":null,"Checkpoint":{}}`,
		Quote(o.Workloads), Quote(o.WorkloadFiles), Quote(o.Suite), o.Boots, o.Timeout, o.Native, Quote(o.Lab), Quote(o.Kernel), Quote(o.GuestKernel),
		Quote(o.QEMU), Quote(o.QEMUArgs), o.Refresh, Quote(o.Append), Quote(o.ModuleParams), Quote(o.Clock), Quote(o.Setup))
}

// Quote spells a value as stored hashes do.
func Quote[T string | []string](value T) string {
	data, _ := json.Marshal(value) // Strings always encode.
	return string(data)
}

// Files returns the values that may be paths of files.
func (o Options) Files() (files []string) {
	values := o.withEnvironment().values()
	for _, k := range Keys {
		if k.NamesFile() {
			files = append(files, values[k.Name]...)
		}
	}
	for _, name := range o.Workloads {
		if catalog.IsFile(name) {
			files = append(files, name)
		}
	}
	return append(files, o.WorkloadFiles...)
}

// digest returns the hash of a plain file's contents, or "".
func (f *Fingerprinter) digest(path string) string {
	if f.digests == nil {
		f.digests = map[string]string{}
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && f.digests[path] == "" {
		f.digests[path], _ = kernel.Digest(path) // The run reports a file that cannot be read.
	}
	return f.digests[path]
}

func hash(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }
