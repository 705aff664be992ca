package file

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/decompress"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

const (
	// headSize is how much of a file its format is recognised by.
	headSize   = 4096
	bufferSize = 256 << 10
	// maxSpool bounds the temporary copy of a stream that needs random access.
	maxSpool       = 256 << 30
	maxFormatsSize = 64 << 20
)

// opener turns a path into an Input, and remembers what to close.
type opener struct {
	meter
	closers []io.Closer
	// damage is the error that ended a compressed stream early.
	damage error
}

func (o *opener) close() {
	for _, closer := range o.closers {
		closer.Close()
	}
}

func (o *opener) open(path string, stdin io.Reader) (*pair.Input, error) {
	in := &pair.Input{Context: o.ctx}
	var stream io.Reader
	var whole *io.SectionReader
	var err error
	if path == "-" {
		stream = o.stream(stdin)
	} else {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			in.Parts, err = o.parts(path)
			if err != nil {
				return nil, err
			}
			path = filepath.Join(path, "data")
		}
		stream, whole, err = o.file(path)
		if err != nil {
			return nil, err
		}
	}
	in.Stream = bufio.NewReaderSize(stream, bufferSize)
	if decompress.Packed(in.Stream) {
		unpacked, err := decompress.Reader(in.Stream)
		if err != nil {
			return nil, fmt.Errorf("cannot decompress it: %w; copy the file again", err)
		}
		o.closers = append(o.closers, unpacked)
		in.Stream, whole = bufio.NewReaderSize(&salvage{unpacked, o}, bufferSize), nil
	}
	in.Whole = func() (*io.SectionReader, error) {
		if whole != nil {
			return whole, nil
		}
		return o.spool(in.Stream)
	}
	return in, nil
}

// file opens a file as a stream and, if it is a regular one, for random access.
func (o *opener) file(path string) (io.Reader, *io.SectionReader, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	o.closers = append(o.closers, f)
	info, err := f.Stat()
	// The files of tracefs are regular, but have no size.
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return o.stream(f), nil, err
	}
	o.total += info.Size()
	at := meteredAt{f, &o.meter}
	return io.NewSectionReader(at, 0, info.Size()), io.NewSectionReader(at, 0, info.Size()), nil
}

// parts opens the data.N files of a "perf record --threads" folder.
func (o *opener) parts(folder string) ([]*io.SectionReader, error) {
	if _, err := os.Stat(filepath.Join(folder, "data")); errors.Is(err, os.ErrNotExist) {
		return nil, errors.New(`it is a folder, and not one of "perf record --threads"; name a file`)
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var parts []*io.SectionReader
	for _, entry := range entries {
		if strings.TrimRight(entry.Name(), "0123456789") != "data." {
			continue
		}
		_, part, err := o.file(filepath.Join(folder, entry.Name()))
		if err != nil {
			return nil, err
		} else if part != nil {
			parts = append(parts, part)
		}
	}
	return parts, nil
}

// salvage ends a compressed stream where it is damaged, so that what came
// before is kept.
type salvage struct {
	io.Reader
	opener *opener
}

func (s *salvage) Read(p []byte) (int, error) {
	if s.opener.damage != nil {
		return 0, io.EOF
	}
	n, err := s.Reader.Read(p)
	if cancelled := s.opener.ctx.Err(); cancelled != nil {
		return n, cancelled
	}
	if err != nil && !errors.Is(err, io.EOF) {
		s.opener.damage, err = err, io.EOF
	}
	return n, err
}

// spool copies a stream to a nameless temporary file.
func (o *opener) spool(stream io.Reader) (*io.SectionReader, error) {
	const fix = "this format needs random access, so a compressed or piped copy is unpacked to a temporary file: %w; unpack it yourself, or set TMPDIR"
	f, err := os.CreateTemp("", "kvmbench-")
	if err != nil {
		return nil, fmt.Errorf(fix, err)
	}
	o.closers = append(o.closers, f)
	if err := os.Remove(f.Name()); err != nil {
		return nil, fmt.Errorf(fix, err)
	}
	size, err := io.Copy(f, io.LimitReader(stream, maxSpool))
	switch {
	case o.ctx.Err() != nil:
		return nil, o.ctx.Err()
	case err != nil:
		return nil, fmt.Errorf(fix, err)
	case size == maxSpool:
		return nil, fmt.Errorf(fix, fmt.Errorf("it passes the limit of %d GiB", maxSpool>>30))
	}
	o.done, o.total = 0, size
	return io.NewSectionReader(meteredAt{f, &o.meter}, 0, size), nil
}

// meter counts the bytes read, reports progress and heeds the context.
type meter struct {
	mu          sync.Mutex
	ctx         context.Context
	report      func(done, total int64)
	done, total int64
	next        time.Time
}

func (m *meter) add(n int, err error) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done += int64(n)
	if m.report != nil {
		if now := time.Now(); now.After(m.next) {
			if !m.next.IsZero() {
				m.report(m.done, m.total)
			}
			m.next = now.Add(time.Second)
		}
	}
	if m.total > 0 {
		m.done = min(m.done, m.total)
	}
	if cancelled := m.ctx.Err(); cancelled != nil {
		return 0, cancelled
	}
	return n, err
}

type meteredAt struct {
	file  io.ReaderAt
	meter *meter
}

func (m meteredAt) ReadAt(p []byte, offset int64) (int, error) {
	return m.meter.add(m.file.ReadAt(p, offset))
}

type meteredStream struct {
	stream io.Reader
	meter  *meter
}

func (m meteredStream) Read(p []byte) (int, error) { return m.meter.add(m.stream.Read(p)) }

// stream reads r through a pipe, so that the context can end a read that blocks.
func (o *opener) stream(r io.Reader) io.Reader {
	reader, writer := io.Pipe()
	stop := context.AfterFunc(o.ctx, func() { writer.CloseWithError(o.ctx.Err()) })
	o.closers = append(o.closers, reader)
	go func() {
		defer stop()
		_, err := io.CopyBuffer(writer, struct{ io.Reader }{r}, make([]byte, bufferSize))
		writer.CloseWithError(err)
	}()
	return meteredStream{reader, &o.meter}
}

func isResult(head []byte) bool {
	text, _ := io.ReadAll(plain.NewReader(bytes.NewReader(head))) // A cut character does not matter here.
	rest, ok := strings.CutPrefix(strings.TrimSpace(string(text)), "{")
	rest = strings.TrimSpace(rest)
	return ok && (rest == "" || rest[0] == '"' || rest[0] == '}')
}

// formatSource returns the formats in the named file, or nil if none is named.
func formatSource(path string) func() ([]tracefmt.Format, error) {
	if path == "" {
		return nil
	}
	return func() ([]tracefmt.Format, error) {
		text, err := plain.ReadFile(path, maxFormatsSize)
		if err != nil {
			return nil, err
		}
		formats, err := tracefmt.ParseAll(string(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return formats, nil
	}
}
