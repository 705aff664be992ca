package pack

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/kvmbench/kvmbench/internal/base/self"
)

// Builder collects the parts of a pack.
type Builder struct {
	Manifest
	// files maps members to the files that they are read from, and links to their targets.
	files, links map[string]string
}

// NewBuilder begins a pack of a lab, for machines like this one.
func NewBuilder(lab string) *Builder {
	return &Builder{
		Manifest: Manifest{Version: formatVersion, Lab: lab, Machine: runtime.GOARCH, Tool: self.Version(), Kernels: map[string]string{}},
		files:    map[string]string{}, links: map[string]string{},
	}
}

// AddFile adds the file at source under the given name.
func (b *Builder) AddFile(name, source string) { b.files[name] = source }

// Folder fetches a Debian package's folder, adds it, and returns it.
func (b *Builder) Folder(arch, name string, fetch func() (string, error)) (string, error) {
	dir, err := fetch()
	if err != nil {
		return "", err
	}
	return dir, fs.WalkDir(os.DirFS(dir), ".", func(file string, entry fs.DirEntry, err error) error {
		member, source := path.Join(arch, name, file), filepath.Join(dir, file)
		switch {
		case err != nil || strings.HasPrefix(file, "."): // The cache keeps its own records in dot files.
		case entry.Type() == fs.ModeSymlink:
			b.links[member], err = os.Readlink(source)
		case entry.Type().IsRegular():
			b.files[member] = source
		}
		return err
	})
}

// Write writes the pack. The same parts give the same bytes.
func (b *Builder) Write(ctx context.Context, w io.Writer) error {
	return sealed(w, func(members *tar.Writer) error {
		manifest, err := json.MarshalIndent(b.Manifest, "", "  ")
		if err == nil {
			err = members.WriteHeader(&tar.Header{Name: manifestName, Mode: 0o644, Size: int64(len(manifest))})
		}
		if err == nil {
			_, err = members.Write(manifest)
		}
		for _, name := range slices.Sorted(maps.Keys(b.files)) {
			if err == nil {
				err = cmp.Or(ctx.Err(), writeFile(members, name, b.files[name]))
			}
		}
		for _, name := range slices.Sorted(maps.Keys(b.links)) {
			if err == nil {
				err = members.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Mode: 0o777, Linkname: b.links[name]})
			}
		}
		return err
	})
}

// sealed writes the compressed archive that fill makes, and then its checksum.
func sealed(w io.Writer, fill func(*tar.Writer) error) error {
	hash := sha256.New()
	compressed, err := zstd.NewWriter(io.MultiWriter(w, hash))
	if err != nil {
		return err
	}
	members := tar.NewWriter(compressed)
	if err := cmp.Or(fill(members), members.Close(), compressed.Close()); err != nil {
		return err
	}
	_, err = w.Write(hash.Sum([]byte(sealHeader)))
	return err
}

func writeFile(members *tar.Writer, name, source string) error {
	f, err := os.Open(source)
	if err != nil {
		return errors.New(err.Error()) // It must not pass for an error of the pack's own path.
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	mode := int64(0o644)
	if info.Mode()&0o100 != 0 {
		mode = 0o755
	}
	if err := members.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: info.Size()}); err != nil {
		return err
	}
	_, err = io.Copy(members, f)
	return err
}
