// Package atomicfile replaces files whole or not at all.
package atomicfile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/kvmbench/kvmbench/internal/base/workdir"
)

// Write replaces the file at path with what write produces. It follows a
// symbolic link, and writes straight to a device, a pipe or standard output.
func Write(path string, write func(io.Writer) error) error {
	if err := replace(path, write); err != nil {
		return Explain(path, err)
	}
	return nil
}

// WriteBytes replaces the file at path with data.
func WriteBytes(path string, data []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Check reports whether Write could create path without replacing one of the
// inputs, so that a command can refuse before it does long work. An input that is
// a folder stands for what it holds, and "-" for standard input. An empty path,
// which stands for standard output, passes.
func Check(path string, inputs ...string) error {
	info, err := os.Stat(path)
	switch {
	case path == "" || IsStdout(path):
		return nil
	case err != nil:
	case info.IsDir():
		return fmt.Errorf("cannot write %s: it is a folder; name a file", path)
	case !info.Mode().IsRegular():
		return nil
	}
	if info != nil && slices.ContainsFunc(inputs, func(input string) bool { return holds(input, info, folderDepth) }) {
		return fmt.Errorf("%s is also an input, and would be lost; choose another path", path)
	}
	pending, err := Create(path, renameio.WithExistingPermissions())
	if err != nil {
		return Explain(path, err)
	}
	return pending.Cleanup()
}

// folderDepth reaches the files of a recording that is a folder, in a folder of recordings.
const folderDepth = 2

func holds(input string, file fs.FileInfo, depth int) bool {
	if input == "-" {
		input = os.Stdin.Name()
	}
	info, err := os.Stat(input)
	if err != nil || !info.IsDir() || depth == 0 {
		return err == nil && os.SameFile(info, file)
	}
	entries, _ := os.ReadDir(input) // What cannot be listed is not read either.
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return holds(filepath.Join(input, entry.Name()), file, depth-1) })
}

// Same reports whether two paths lead to one file, which need not exist yet.
func Same(a, b string) bool {
	place := func(path string) string {
		path, _ = filepath.Abs(path) // Without a current folder nothing can be written.
		if target, err := filepath.EvalSymlinks(path); err == nil {
			return target
		}
		dir, _ := filepath.EvalSymlinks(filepath.Dir(path))
		return filepath.Join(cmp.Or(dir, filepath.Dir(path)), filepath.Base(path))
	}
	return a != "" && b != "" && place(a) == place(b)
}

// KeepOld renames the file at path, if there is one, to PATH.old.
func KeepOld(path string) error {
	info, _ := os.Lstat(path)
	if IsStdout(path) || info == nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil
	}
	return os.Rename(path, path+".old")
}

// KeepCopy writes data to the first of the paths name(1), name(2) and so on that is free, and returns that.
func KeepCopy(data []byte, mode fs.FileMode, name func(n int) string) (string, error) {
	for n := 1; ; n++ {
		f, err := os.OpenFile(name(n), os.O_CREATE|os.O_EXCL|os.O_WRONLY, mode)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return "", err
		}
		_, err = f.Write(data)
		return f.Name(), errors.Join(err, f.Sync(), f.Close())
	}
}

// IsStdout reports whether a path stands for standard output.
func IsStdout(path string) bool { return path == "-" || path == os.Stdout.Name() }

func replace(path string, write func(io.Writer) error) error {
	if IsStdout(path) {
		return buffered(os.Stdout, write)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(buffered(f, write), f.Close())
	}
	pending, err := Create(path, renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	err = buffered(pending, write)
	if err == nil {
		err = pending.CloseAtomicallyReplace()
	}
	return errors.Join(err, pending.Cleanup())
}

// File is a file that takes its name when it is closed atomically. Until then
// it is in a hidden folder, which the next write beside it removes if this
// process is killed.
type File struct {
	*renameio.PendingFile
	folder *workdir.Scratch
}

// Create opens a file that will replace path, or the target of that link. Call Cleanup.
func Create(path string, permissions renameio.Option) (*File, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	folder, err := workdir.NewScratchIn(filepath.Dir(path), ".kvmbench-writing-")
	if err != nil {
		return nil, err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(folder.Dir), renameio.WithPermissions(0o666), permissions)
	if err != nil {
		folder.Remove()
		return nil, err
	}
	return &File{file, folder}, nil
}

// Cleanup removes whatever has not taken its name.
func (p *File) Cleanup() error {
	defer p.folder.Remove()
	return p.PendingFile.Cleanup()
}

func buffered(w io.Writer, write func(io.Writer) error) error {
	buffer := bufio.NewWriter(w)
	if err := write(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

// Explain keeps the temporary file's name out of the message.
func Explain(path string, err error) error {
	var pathErr *fs.PathError
	if !errors.As(err, &pathErr) {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot write %s: its folder does not exist; create it or choose another path", path)
	}
	return fmt.Errorf("cannot write %s: %w; fix that or choose another path", path, pathErr.Err)
}
