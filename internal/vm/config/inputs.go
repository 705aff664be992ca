package config

import (
	"os"
	"path/filepath"
	"slices"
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
