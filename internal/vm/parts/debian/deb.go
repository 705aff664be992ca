package debian

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/decompress"
)

// MaxUnpacked is well above a kernel with debug symbols.
const MaxUnpacked = 16 << 30

// unneeded matches bulky files that neither a lab nor a guest reads.
var unneeded = regexp.MustCompile(`^usr/share/(doc|man|info|locale|perl)/|/gconv/|/perl(-base)?/|/kernel/(sound|drivers/(gpu|media|infiniband|usb|scsi|net/(ethernet|wireless)))/`)

// Unpack writes a package's files below dir, and nowhere else.
func Unpack(ctx context.Context, deb, dir string) error {
	f, err := os.Open(deb)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := unpack(ctx, f, dir); err != nil {
		return fmt.Errorf("cannot unpack %s: %w", deb, err)
	}
	return nil
}

func unpack(ctx context.Context, deb io.Reader, dir string) error {
	member, err := dataMember(bufio.NewReader(deb))
	if err != nil {
		return err
	}
	return decompress.Untar(ctx, member, MaxUnpacked, dir, Place)
}

// dataMember finds the files' tar archive in a .deb, which is an ar archive:
// a magic line, then members that each have a 60-byte header and even length.
func dataMember(deb *bufio.Reader) (io.Reader, error) {
	errNotDeb := errors.New("it is not a whole Debian package; fetch it again")
	if magic, _ := deb.ReadSlice('\n'); string(magic) != "!<arch>\n" {
		return nil, errNotDeb
	}
	for {
		var header [60]byte
		if _, err := io.ReadFull(deb, header[:]); err != nil {
			return nil, errNotDeb
		}
		size, err := strconv.ParseUint(strings.TrimSpace(string(header[48:58])), 10, 40)
		if err != nil {
			return nil, errNotDeb
		}
		if strings.HasPrefix(string(header[:16]), "data.tar") {
			return io.LimitReader(deb, int64(size)), nil
		}
		if _, err := io.CopyN(io.Discard, deb, int64(size+size%2)); err != nil {
			return nil, errNotDeb
		}
	}
}

// Place writes one of a package's files below root, unless it is of no use here.
func Place(root *os.Root, header *tar.Header, content io.Reader) error {
	name := path.Clean(header.Name)
	if !filepath.IsLocal(name) {
		return fmt.Errorf("it holds %q, which lies outside its own tree", header.Name)
	}
	if header.Typeflag == tar.TypeDir || unneeded.MatchString(name) {
		return nil
	}
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeReg:
		return decompress.WriteFile(root, name, header.Mode, content)
	case tar.TypeLink:
		return ignoreExisting(root.Link(path.Clean(header.Linkname), name))
	case tar.TypeSymlink:
		// Links are made relative, so that they lead to the tree's own files.
		from, to := path.Join("/", path.Dir(name)), path.Join("/", header.Linkname)
		if !path.IsAbs(header.Linkname) {
			to = path.Join(from, header.Linkname)
		}
		target, err := filepath.Rel(from, to)
		if err != nil {
			return err
		}
		return ignoreExisting(root.Symlink(target, name))
	}
	return nil
}

func ignoreExisting(err error) error {
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	return err
}
