package kernel

import (
	"archive/tar"
	"bufio"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/decompress"
	"github.com/kvmbench/kvmbench/internal/vm/parts/debian"
)

const maxPath = 4096

var errNotRPM = errors.New("it is not a whole RPM package; fetch it again")

// unpackRPM writes a package's files below dir, and nowhere else.
func unpackRPM(ctx context.Context, path, dir string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	err = unpack(ctx, bufio.NewReader(f), dir)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errNotRPM
	}
	if err != nil {
		return fmt.Errorf("cannot unpack %s: %w", path, err)
	}
	return nil
}

func unpack(ctx context.Context, r *bufio.Reader, dir string) error {
	if err := skipHeaders(r); err != nil {
		return err
	}
	return decompress.Unpack(r, debian.MaxUnpacked, dir, func(root *os.Root, payload io.Reader) error { return extract(ctx, root, bufio.NewReader(payload)) })
}

func extract(ctx context.Context, root *os.Root, archive *bufio.Reader) error {
	// Of a file's several names, only the last comes with its contents.
	aliases := map[uint32][]string{}
	for ctx.Err() == nil {
		e, err := nextEntry(archive)
		if err != nil {
			return err
		}
		if e.name == "TRAILER!!!" {
			_, err := io.Copy(io.Discard, archive) // The compressor's checksum comes last.
			return err
		}
		if err := e.place(root, archive, aliases); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// skipHeaders passes a 96-byte lead, the signatures and the description. Each of
// the last two is a count of 16-byte entries and a count of bytes, and then those.
func skipHeaders(r *bufio.Reader) error {
	if magic, _ := r.Peek(4); string(magic) != "\xed\xab\xee\xdb" {
		return errNotRPM
	}
	if _, err := r.Discard(96); err != nil {
		return err
	}
	for _, alignment := range []int64{8, 1} {
		var header struct{ Magic, _, Entries, Bytes uint32 }
		if binary.Read(r, binary.BigEndian, &header) != nil || header.Magic != 0x8eade801 {
			return errNotRPM
		}
		size := 16*int64(header.Entries) + int64(header.Bytes)
		if _, err := io.CopyN(io.Discard, r, size+(-size&(alignment-1))); err != nil {
			return err
		}
	}
	return nil
}

// cpioEntry is a file in a cpio archive of the "newc" form.
type cpioEntry struct {
	name                     string
	inode, mode, links, size uint32
}

func nextEntry(r *bufio.Reader) (cpioEntry, error) {
	var header [110]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return cpioEntry{}, err
	}
	numbers, err := hex.DecodeString(string(header[6:]))
	if magic := string(header[:6]); err != nil || magic != "070701" && magic != "070702" {
		return cpioEntry{}, errors.New("its files are not in a cpio archive compressed with zstd, xz or gzip; unpack it with rpm2archive, and name the vmlinuz in it")
	}
	field := func(i int) uint32 { return binary.BigEndian.Uint32(numbers[4*i:]) }
	length := int(field(11))
	if length < 1 || length > maxPath {
		return cpioEntry{}, errNotRPM
	}
	name := make([]byte, length+(-(len(header)+length)&3))
	_, err = io.ReadFull(r, name)
	return cpioEntry{strings.TrimLeft(string(name[:length-1]), "/"), field(0), field(1), field(4), field(6)}, err
}

// place writes the entry below root, and reads r up to the next one.
func (e cpioEntry) place(root *os.Root, r io.Reader, aliases map[uint32][]string) error {
	const typeBits, regular, symlink = 0o170000, 0o100000, 0o120000
	content := &io.LimitedReader{R: r, N: int64(e.size)}
	header := &tar.Header{Name: e.name, Mode: int64(e.mode), Typeflag: tar.TypeDir}
	switch e.mode & typeBits {
	case regular:
		header.Typeflag = tar.TypeReg
	case symlink:
		target, err := io.ReadAll(io.LimitReader(content, maxPath))
		if err != nil {
			return err
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(target)
	}
	if header.Typeflag == tar.TypeReg && e.links > 1 && e.size == 0 {
		aliases[e.inode] = append(aliases[e.inode], e.name)
		return nil
	}
	err := debian.Place(root, header, content)
	for _, name := range aliases[e.inode] {
		err = errors.Join(err, debian.Place(root, &tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: "/" + e.name}, nil))
	}
	delete(aliases, e.inode)
	if err == nil {
		_, err = io.CopyN(io.Discard, r, content.N+(-int64(e.size)&3))
	}
	return err
}
