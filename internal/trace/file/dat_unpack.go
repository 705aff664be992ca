package file

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/kvmbench/kvmbench/internal/base/decompress"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

const maxSection = 64 << 20

// unpacker decompresses the blocks of a version 7 file.
type unpacker struct {
	algorithm string
	zstd      *zstd.Decoder
}

// unpack reads a block of at most limit bytes, reusing the memory of into.
func (u *unpacker) unpack(s *tracefmt.Scanner, into []byte, limit uint64) []byte {
	packedSize, size := s.Number(4), s.Number(4)
	if size > limit {
		s.Fail(fmt.Errorf("a compressed block claims %d bytes, and the limit is %d", size, limit))
	}
	packed := s.Bytes(packedSize)
	if s.Err != nil {
		return nil
	}
	r, err := u.reader(bytes.NewReader(packed))
	if err == nil {
		into = slices.Grow(into[:0], int(size))[:size]
		_, err = io.ReadFull(r, into)
	}
	s.Fail(err)
	if err != nil {
		return nil
	}
	return into
}

func (u *unpacker) reader(packed io.Reader) (r io.Reader, err error) {
	switch {
	case u.algorithm == "zlib":
		return zlib.NewReader(packed)
	case u.algorithm != "zstd":
		return nil, fmt.Errorf("its compression, %.20q, is neither zstd nor zlib", u.algorithm)
	case u.zstd == nil:
		u.zstd, err = decompress.Zstd(packed)
		return u.zstd, err
	}
	return u.zstd, u.zstd.Reset(packed)
}
