// Package decompress undoes gzip, xz and zstd, told apart by content, and unpacks
// tar archives.
package decompress

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const (
	gzipMagic = "\x1f\x8b"
	xzMagic   = "\xfd7zXZ\x00"
	zstdMagic = "\x28\xb5\x2f\xfd"
	// maxWindow is the largest window that zstd's own levels use.
	maxWindow = 128 << 20
)

// format returns the magic number that r starts with, or "".
func format(r *bufio.Reader) string {
	head, _ := r.Peek(len(xzMagic)) // A failed read comes back on the next Read.
	for _, magic := range []string{gzipMagic, xzMagic, zstdMagic} {
		if strings.HasPrefix(string(head), magic) {
			return magic
		}
	}
	return ""
}

// Packed reports whether what r holds is compressed.
func Packed(r *bufio.Reader) bool { return format(r) != "" }

// Zstd returns a decoder of bounded memory that reads only when it is read.
func Zstd(r io.Reader) (*zstd.Decoder, error) {
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderMaxMemory(maxWindow))
}

// Reader returns what r holds, decompressed if it is compressed.
func Reader(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(r, 1<<16) // The xz decoder reads a byte at a time.
	switch format(buffered) {
	case gzipMagic:
		return gzip.NewReader(buffered)
	case xzMagic:
		decoder, err := xz.NewReader(buffered)
		return io.NopCloser(decoder), err
	case zstdMagic:
		decoder, err := Zstd(buffered)
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(buffered), nil
}

// ReadFile returns up to limit bytes of what a file holds, as [Reader] gives it.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	r, err := Reader(f)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.LimitReader(r, limit))
}

// Unpack gives extract up to limit bytes of an archive, decompressed, and the folder dir, which nothing can lead out of.
func Unpack(r io.Reader, limit int64, dir string, extract func(root *os.Root, archive io.Reader) error) error {
	data, err := Reader(r)
	if err != nil {
		return err
	}
	defer data.Close()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return extract(root, io.LimitReader(data, limit))
}

// Untar is [Unpack] for a tar archive, of which place is given each member.
func Untar(ctx context.Context, r io.Reader, limit int64, dir string, place func(*os.Root, *tar.Header, io.Reader) error) error {
	return Unpack(r, limit, dir, func(root *os.Root, archive io.Reader) error {
		for members := tar.NewReader(archive); ctx.Err() == nil; {
			header, err := members.Next()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if err := place(root, header, members); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}

// WriteFile writes a member's content. Of its mode it keeps only whether it can be run.
func WriteFile(root *os.Root, name string, mode int64, content io.Reader) error {
	f, err := root.OpenFile(name, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, os.FileMode(mode)&0o755|0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}
