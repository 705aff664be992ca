// Package plain reads text as people save it, and makes names from traces and
// users harmless to print.
package plain

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/text/encoding/unicode"
)

// NewReader returns r as UTF-8 with no byte-order mark. It decodes UTF-16, as a
// Windows redirect writes it, with or without the mark.
func NewReader(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	head, _ := buffered.Peek(4) // A failed read comes back on the next Read.
	unmarked := func(zero int) bool {
		return len(head) == 4 && head[zero] == 0 && head[zero+2] == 0 && head[1-zero] != 0 && head[3-zero] != 0
	}
	switch {
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		_, _ = buffered.Discard(3)
	case bytes.HasPrefix(head, []byte("\xff\xfe")) || unmarked(1):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(buffered)
	case bytes.HasPrefix(head, []byte("\xfe\xff")) || unmarked(0):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Reader(buffered)
	}
	return buffered
}

// Sized is a stream that is known to hold at least Size bytes.
type Sized struct {
	io.Reader
	Size int64
}

// knownSize returns the least that r holds.
func knownSize(r io.Reader) int64 {
	switch r := r.(type) {
	case Sized:
		return r.Size
	case *os.File:
		if info, err := r.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	}
	return 0
}

// ReadAll reads up to limit bytes of text through [NewReader], and makes every
// line end in a line feed alone. It refuses a larger file unread, and a larger
// stream before it has copied any of it.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	tooLarge := fmt.Errorf("larger than the limit of %d MiB; check that it is the right file", limit>>20)
	size := knownSize(r)
	if size > limit {
		return nil, tooLarge
	}
	var chunks [][]byte
	text, total := NewReader(r), int64(0)
	for room := size + 4096; total <= limit; room = min(2*room, 4<<20) {
		chunk := bytes.NewBuffer(make([]byte, 0, room+bytes.MinRead))
		n, err := chunk.ReadFrom(io.LimitReader(text, room))
		if err != nil {
			return nil, err
		}
		chunks, total = append(chunks, chunk.Bytes()), total+n
		if n < room {
			break
		}
	}
	if total > limit {
		return nil, tooLarge
	}
	data := chunks[0]
	if len(chunks) > 1 {
		data = slices.Concat(chunks...)
	}
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	return data, nil
}

// ReadFile is [ReadAll] for a named file.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := ReadAll(f, limit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// Limit returns a writer that refuses the write that would take it past limit bytes.
func Limit(w io.Writer, limit int64) io.Writer { return &limited{to: w, limit: limit} }

type limited struct {
	to             io.Writer
	limit, written int64
}

func (l *limited) Write(data []byte) (int, error) {
	l.written += int64(len(data))
	if l.written > l.limit {
		return 0, fmt.Errorf("it would be larger than the %d MiB that kvmbench reads; put less into one file", l.limit>>20)
	}
	return l.to.Write(data)
}
