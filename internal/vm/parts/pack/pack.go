// Package pack reads and writes lab packs, which are single files that hold every
// part of a lab.
//
// A pack is a tar archive compressed with zstd, whose first member is the manifest.
// It ends with a frame that zstd skips, holding the SHA-256 of all that comes before.
package pack

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/kvmbench/kvmbench/internal/base/decompress"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
)

const (
	formatVersion = 1
	manifestName  = "kvmbench-lab-pack.json"
	maxManifest   = 1 << 20
	// maxUnpacked is well above a lab with several kernels that have debug symbols.
	maxUnpacked = 64 << 30
	// sealHeader is the magic number and length of a skippable frame.
	sealHeader = "\x50\x2a\x4d\x18\x20\x00\x00\x00"
	sealSize   = int64(len(sealHeader) + sha256.Size)
)

// Manifest says what a pack holds. Its paths start from the top of the pack.
type Manifest struct {
	Version int    `json:"version"`
	Lab     string `json:"lab"`
	// Machine is the architecture that the emulator runs on.
	Machine string `json:"machine"`
	// Tool is the version of the kvmbench that made it.
	Tool string `json:"tool"`
	// Kernels maps the names that a kernel goes by to its image.
	Kernels map[string]string `json:"kernels"`
	// HostKernel and GuestKernel name those that boot unless a run names others.
	HostKernel  string `json:"host_kernel"`
	GuestKernel string `json:"guest_kernel"`
	// Program is kvmbench built for a lab of another architecture than Machine. It
	// serves only the kvmbench that made the pack, whose digest is Maker.
	Program string `json:"program,omitempty"`
	Maker   string `json:"maker,omitempty"`
}

// Pack is a pack on disk.
type Pack struct {
	Manifest
	path string
	// size and sum are those of the archive, without the seal.
	size int64
	sum  []byte
	// dir is set by [Pack.Unpack].
	dir string
}

// Read reads a pack's manifest, and refuses a pack that cannot run on this machine.
// It is quick, as it leaves the checksum to [Pack.Unpack].
func Read(path string) (*Pack, error) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("there is no file %s; check the path", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	p := &Pack{path: path, size: info.Size() - sealSize}
	seal := make([]byte, sealSize)
	_, _ = f.ReadAt(seal, p.size) // A short file has no seal.
	sum, sealed := bytes.CutPrefix(seal, []byte(sealHeader))
	p.sum = sum
	unread := p.readManifest(f)
	switch {
	case unread != nil && !sealed:
		return nil, fmt.Errorf("%s is not a lab pack, or is only the start of one; make one with \"kvmbench lab pack\"", path)
	case !sealed:
		return nil, p.damaged(errors.New("its end is missing or changed"))
	case unread != nil:
		return nil, p.damaged(errors.New("its manifest cannot be read"))
	case p.Version > formatVersion:
		return nil, fmt.Errorf("%s was made by a newer kvmbench (%s); use that version or a later one", path, p.Tool)
	case p.Machine != runtime.GOARCH || runtime.GOOS != "linux":
		return nil, fmt.Errorf("the emulator in %s runs on linux/%s, and this machine is %s/%s; make the pack on a machine like this one", path, p.Machine, runtime.GOOS, runtime.GOARCH)
	}
	for _, name := range append(slices.Collect(maps.Values(p.Kernels)), p.Program) {
		if name != "" && !filepath.IsLocal(name) {
			return nil, p.damaged(escapes(name))
		}
	}
	if p.Kernels[p.HostKernel] == "" || p.Kernels[p.GuestKernel] == "" {
		return nil, p.damaged(errors.New("its manifest names no kernel"))
	}
	return p, nil
}

func (p *Pack) readManifest(r io.Reader) error {
	data, err := decompress.Zstd(r)
	if err != nil {
		return err
	}
	defer data.Close()
	members := tar.NewReader(data)
	first, err := members.Next()
	if err != nil {
		return err
	}
	if first.Name != manifestName {
		return fs.ErrNotExist
	}
	return json.NewDecoder(io.LimitReader(members, maxManifest)).Decode(&p.Manifest)
}

func (p *Pack) damaged(cause error) error {
	return fmt.Errorf("the lab pack %s is damaged: %w; copy it again, or make it again", p.path, cause)
}

// Folder returns the folder of a Debian package in a pack that has been unpacked.
func (p *Pack) Folder(arch, name string, _ func() (string, error)) (string, error) {
	dir := filepath.Join(p.dir, arch, name)
	if _, err := os.Stat(dir); err != nil {
		return "", fmt.Errorf("the lab pack %s does not hold %s; its kernels are %s, and \"kvmbench lab pack --kernel\" packs others",
			p.path, name, strings.Join(slices.Sorted(maps.Keys(p.Kernels)), ", "))
	}
	return dir, nil
}

// Kernel returns the image of the packed kernel with this name, or else the name.
func (p *Pack) Kernel(name string) string {
	if image := p.Kernels[name]; image != "" {
		return p.File(image)
	}
	return name
}

// File returns where a member of the pack has been unpacked.
func (p *Pack) File(name string) string { return filepath.Join(p.dir, name) }

// Unpack checks every byte of the pack, and unpacks it into the cache unless it is
// there already and refresh is false.
func (p *Pack) Unpack(ctx context.Context, refresh bool, note func(string)) error {
	f, err := os.Open(p.path)
	if err != nil {
		return err
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(f, 0, p.size)); err != nil {
		return err
	}
	if !bytes.Equal(hash.Sum(nil), p.sum) {
		return p.damaged(errors.New("its checksum is wrong"))
	}
	p.dir, err = workdir.Cached(ctx, fmt.Sprintf("packs/%.16x", p.sum), refresh, func(dir string) error {
		note("unpacking " + p.path + " into the cache")
		err := extract(ctx, io.NewSectionReader(f, 0, p.size), dir)
		if errno := syscall.Errno(0); err == nil || ctx.Err() != nil || errors.As(err, &errno) {
			return err
		}
		return p.damaged(err)
	})
	return err
}

func extract(ctx context.Context, r io.Reader, dir string) error {
	links := map[string]bool{}
	return decompress.Untar(ctx, r, maxUnpacked, dir, func(root *os.Root, header *tar.Header, content io.Reader) error {
		if !staysInside(header, links) {
			return escapes(header.Name)
		}
		if err := root.MkdirAll(path.Dir(header.Name), 0o755); err != nil {
			return err
		}
		switch header.Typeflag {
		case tar.TypeSymlink:
			links[header.Name] = true
			return root.Symlink(header.Linkname, header.Name)
		case tar.TypeReg:
			return decompress.WriteFile(root, header.Name, header.Mode, content)
		}
		return fmt.Errorf("%q is neither a file nor a symbolic link", header.Name)
	})
}

// staysInside reports whether a member, and what it links to, lie within the pack.
// The text of a link decides that only if no other link comes before its "..".
func staysInside(header *tar.Header, links map[string]bool) bool {
	if !fs.ValidPath(header.Name) {
		return false
	}
	for name := header.Name; name != "."; name = path.Dir(name) {
		if links[name] {
			return false
		}
	}
	target := header.Linkname
	return header.Typeflag != tar.TypeSymlink ||
		target == path.Clean(target) && !path.IsAbs(target) && filepath.IsLocal(path.Join(path.Dir(header.Name), target))
}

func escapes(name string) error { return fmt.Errorf("%q leads outside it", name) }
