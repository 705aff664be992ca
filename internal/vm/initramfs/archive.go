// Package initramfs builds the root file system of a lab host or Linux guest.
package initramfs

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
)

// File types, as cpio and stat spell them.
const (
	typeDevice = 0o020000
	typeDir    = 0o040000
	typeFile   = 0o100000
	typeLink   = 0o120000
)

// merged maps the folders where distributions keep programs and libraries onto
// one of each, so that any loader finds its libraries.
var merged = map[string]string{
	"/bin": "/usr/bin", "/sbin": "/usr/bin", "/usr/sbin": "/usr/bin",
	"/lib": "/usr/lib", "/lib64": "/usr/lib", "/usr/lib64": "/usr/lib",
}

type entry struct {
	mode   uint32
	size   int64
	data   []byte
	source string // read when the archive is written, unless data is set
}

// contents returns all that a file holds.
func (e entry) contents() ([]byte, error) {
	if e.source != "" {
		return os.ReadFile(e.source)
	}
	return e.data, nil
}

// Archive is a set of files. A later file replaces an earlier one of its name.
type Archive struct{ entries map[string]entry }

// New returns an archive with a console and the usual folders.
func New() *Archive {
	a := &Archive{map[string]entry{}}
	for _, dir := range []string{"/proc", "/sys", "/tmp", "/var/tmp", "/run/lock", "/usr/bin", "/usr/lib"} {
		a.AddDir(dir)
	}
	a.add("/dev/console", entry{mode: typeDevice | 0o600})
	for link, target := range merged {
		a.entries[link] = entry{mode: typeLink | 0o777, size: int64(len(target)), data: []byte(target)}
	}
	return a
}

func (a *Archive) add(name string, e entry) {
	name = path.Join("/", name)
	for link, target := range merged {
		if rest, ok := strings.CutPrefix(name+"/", link+"/"); ok {
			name = path.Join(target, rest)
		}
	}
	a.entries[name] = e
	for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
		a.entries[dir] = entry{mode: typeDir | 0o777}
	}
}

// AddDir adds an empty folder.
func (a *Archive) AddDir(name string) { a.add(name, entry{mode: typeDir | 0o777}) }

// AddData adds an executable file with the given contents.
func (a *Archive) AddData(name string, data []byte) {
	a.add(name, entry{mode: typeFile | 0o755, size: int64(len(data)), data: data})
}

// AddLink adds a symbolic link.
func (a *Archive) AddLink(name, target string) {
	a.add(name, entry{mode: typeLink | 0o777, size: int64(len(target)), data: []byte(target)})
}

// AddFile adds the file or the whole folder at source under the given name.
func (a *Archive) AddFile(name, source string) error {
	source, err := filepath.EvalSymlinks(source)
	if err != nil {
		return err
	}
	return filepath.WalkDir(source, func(file string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			a.add(name+strings.TrimPrefix(file, source), entry{mode: typeFile | 0o755, size: info.Size(), source: file})
		}
		return nil
	})
}

// Edit replaces each file in a folder that was added with [Archive.AddData].
func (a *Archive) Edit(dir string, change func([]byte) []byte) {
	for name, e := range a.entries {
		if path.Dir(name) == dir && e.mode&typeLink == typeFile && e.source == "" {
			a.AddData(name, change(e.data))
		}
	}
}

// Size returns the bytes that the files hold.
func (a *Archive) Size() (size int64) {
	for _, e := range a.entries {
		size += e.size
	}
	return size
}

// WriteFile writes the archive in cpio's "newc" form. The same files give the
// same bytes.
func (a *Archive) WriteFile(name string) error { return atomicfile.Write(name, a.write) }

// WriteFileWithin is WriteFile for a loader that takes only so many bytes, if that is not 0.
// It compresses an archive that would not fit, which costs the kernel seconds.
func (a *Archive) WriteFileWithin(name string, most int64) error {
	const headers = 1 << 20
	if most == 0 || a.Size()+headers <= most {
		return a.WriteFile(name)
	}
	var packed bytes.Buffer
	encoder, _ := zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false)) // These options are valid.
	if err := errors.Join(a.write(encoder), encoder.Close()); err != nil {
		return err
	}
	if int64(packed.Len()) > most {
		return fmt.Errorf("this lab loads at most %d MiB of files, and these take %d even when compressed; use smaller images, or another lab", most>>20, packed.Len()>>20)
	}
	return atomicfile.WriteBytes(name, packed.Bytes())
}

func (a *Archive) write(w io.Writer) error {
	for i, name := range slices.Sorted(maps.Keys(a.entries)) { // A folder sorts before its files.
		if err := a.entries[name].write(w, i+1, name[1:]); err != nil {
			return err
		}
	}
	return entry{}.write(w, 0, "TRAILER!!!")
}

func (e entry) write(w io.Writer, inode int, name string) error {
	const headerSize, consoleMajor, consoleMinor = 110, 5, 1
	padding := func(n int64) string { return strings.Repeat("\x00", int(-n&3)) }
	var content io.Reader = bytes.NewReader(e.data)
	if e.source != "" {
		f, err := os.Open(e.source)
		if err != nil {
			return fmt.Errorf("packing %s: %s", name, err.Error()) // Not the archive's own path error.
		}
		defer f.Close()
		content = f
	}
	header := "070701"
	for _, field := range []int64{int64(inode), int64(e.mode), 0, 0, 1, 0, e.size, 0, 0, consoleMajor, consoleMinor, int64(len(name) + 1), 0} {
		header += fmt.Sprintf("%08x", field)
	}
	_, err := io.Copy(w, io.MultiReader(
		strings.NewReader(header+name+"\x00"+padding(headerSize+int64(len(name))+1)),
		io.LimitReader(content, e.size),
		strings.NewReader(padding(e.size))))
	return err
}

// Source returns the path on this machine of a file that was added from one, or "".
// The name must hold no link.
func (a *Archive) Source(name string) string { return a.entries[name].source }

// Data returns the contents of a file that was added with [Archive.AddData] and
// whose name matches a pattern, or nil.
func (a *Archive) Data(pattern string) []byte {
	for name, e := range a.entries {
		if matched, _ := path.Match(pattern, name); matched {
			return e.data
		}
	}
	return nil
}

// Named returns the names of the files that have one of the prefixes, in order.
func (a *Archive) Named(prefixes ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.entries)), func(name string) bool {
		return a.entries[name].mode&typeLink != typeFile || !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
}

// Digest returns a short hash of the contents of the named files, or "" if there are none.
func (a *Archive) Digest(names []string) (string, error) {
	if len(names) == 0 {
		return "", nil
	}
	all := sha256.New()
	for _, name := range names {
		data, err := a.entries[name].contents()
		if err != nil {
			return "", err
		}
		sum := sha256.Sum256(data)
		all.Write(sum[:])
	}
	return fmt.Sprintf("%.8x", all.Sum(nil)), nil
}
