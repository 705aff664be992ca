package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Inputs returns the files that a run reads, as far as they are known without
// fetching anything. No output may replace one.
func (o Options) Inputs() []string {
	files := slices.Concat(o.Files(), o.QEMUFiles())
	if lab, err := o.Machine(); err == nil {
		files = append(files, filepath.Join(o.Kernel, lab.Arch.KernelImage), filepath.Join(o.GuestKernel, lab.Arch.KernelImage))
	}
	workloads, _ := o.Select() // The run reports a bad file.
	for _, w := range workloads {
		if u := w.User; u != nil {
			files = slices.Concat(files, userFiles(u), []string{u.Kernel, u.Initrd, u.Disk, u.ProgramFile})
		}
	}
	return PlainFiles(files)
}

// PlainFiles returns those of the words that name a file. A folder, such as a
// build tree, may well hold the last run's result.
func PlainFiles(words []string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool {
		info, err := os.Stat(word)
		return err != nil || info.IsDir()
	})
}

// qemuOutputs are QEMU's options whose files it writes, and no boot depends on.
var qemuOutputs = []string{"D", "pidfile", "trace", "chardev", "serial", "parallel", "debugcon", "monitor", "qmp", "dump-vmstate"}

// QEMUFiles returns the files that QEMU's further arguments have it read.
func (o Options) QEMUFiles() []string { return namedFiles("", o.QEMUArgs) }

// QEMUFilesDigest returns a hash of those files' contents, or "" if there are none.
// A secret's file is left out, since a short one could be guessed from its hash.
func (o Options) QEMUFilesDigest() string {
	var f Fingerprinter
	var digests string
	for _, path := range namedFiles("", slices.DeleteFunc(slices.Clone(o.QEMUArgs), func(arg string) bool { return strings.Contains(arg, "secret,") })) {
		digests += f.digest(path)
	}
	if digests == "" {
		return ""
	}
	return hash(digests)
}

// namedFiles finds the plain files in a QEMU's arguments, whole or as a property's
// value. Relative paths start at dir.
func namedFiles(dir string, args []string) (files []string) {
	for i, arg := range args {
		if i > 0 && slices.Contains(qemuOutputs, strings.TrimLeft(args[i-1], "-")) || strings.HasPrefix(arg, "filter-dump,") {
			continue
		}
		paths := []string{arg}
		for property := range strings.SplitSeq(strings.ReplaceAll(arg, ",,", "\x00"), ",") {
			if key, value, _ := strings.Cut(strings.ReplaceAll(property, "\x00", ","), "="); key != "mem-path" {
				paths = append(paths, cmp.Or(value, key))
			}
		}
		for _, path := range paths {
			if !filepath.IsAbs(path) {
				path = filepath.Join(dir, path)
			}
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !slices.Contains(files, path) {
				files = append(files, path)
			}
		}
	}
	return files
}
