package source

import (
	"io"

	"github.com/klauspost/compress/zstd"
)

// maxWindow is the largest window that zstd's own levels use.
const maxWindow = 128 << 20

// Zstd returns a decoder of bounded memory that reads only when it is read.
func Zstd(r io.Reader) (*zstd.Decoder, error) {
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderMaxMemory(maxWindow))
}
