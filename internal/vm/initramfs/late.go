package initramfs

import (
	"archive/tar"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Split returns an archive of the links and of all that is below the given folders,
// and one of the other files, which can be handed to a system that has booted.
func (a *Archive) Split(dirs ...string) (early, late *Archive) {
	early, late = New(), &Archive{map[string]entry{}}
	for name, e := range a.entries {
		below := slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(name, dir+"/") })
		switch kind := e.mode & typeLink; {
		case merged[name] != "": // New has made it.
		case below || kind == typeLink:
			early.add(name, e)
		case kind == typeFile:
			late.entries[name] = e
		}
	}
	return early, late
}

// WriteLate writes the second archive of [Archive.Split] for [Extract].
func (a *Archive) WriteLate(w io.Writer) error {
	files := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(a.entries)) {
		data, err := a.entries[name].contents()
		if err == nil {
			err = files.WriteHeader(&tar.Header{Name: name, Size: int64(len(data))})
		}
		if err == nil {
			_, err = files.Write(data)
		}
		if err != nil {
			return err
		}
	}
	return files.Close()
}

// Extract puts below root what [Archive.WriteLate] wrote.
func Extract(r io.Reader, root string) error {
	for files := tar.NewReader(r); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		path := filepath.Join(root, filepath.Clean("/"+header.Name))
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		f, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o755)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, files)
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
}
