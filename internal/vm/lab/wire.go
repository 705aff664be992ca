package lab

import (
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/s2"

	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/vm/lab/bochs"
)

const initRole self.Role = "/kvmbench-lab-init"

// What the outside leaves in the initramfs for init.
const (
	ordersPath = "/orders.json"
	setupPath  = "/setup.sh"
)

type orders struct {
	Command      []string
	ModuleParams []string
	Emulator     string
}

// EmulatorVariable is set in the lab's environment to the emulator's version.
const EmulatorVariable = "KVMBENCH_LAB"

// Init speaks in frames, one to a console line: the prefix, a kind, a checksum
// and compressed data. Any other line is the kernel's.
const (
	framePrefix = "@kvmbench "
	maxFrame    = 32 << 10

	frameStdout = "out"
	frameStderr = "err"
	frameFailed = "failed"
	frameStatus = "status"
)

func frame(kind string, data []byte) string {
	return fmt.Sprintf("%s%s %08x %s\n", framePrefix, kind, crc32.ChecksumIEEE(data), base64.StdEncoding.EncodeToString(s2.EncodeBest(nil, data)))
}

func unframe(text string) (kind string, data []byte, ok bool) {
	fields := strings.Fields(text)
	if len(fields) != 3 {
		return "", nil, false
	}
	packed, err := base64.StdEncoding.DecodeString(fields[2])
	if size, bad := s2.DecodedLen(packed); err != nil || bad != nil || size > maxFrame {
		return "", nil, false
	}
	data, err = s2.Decode(nil, packed)
	return fields[0], data, err == nil && fields[1] == fmt.Sprintf("%08x", crc32.ChecksumIEEE(data))
}

// chatter matches what QEMU and Bochs print at every start, which explains no failure.
var chatter = regexp.MustCompile(`TCG doesn't support requested feature|^0+i\[`)

// logged matches the time stamp of a kernel's line.
var logged = regexp.MustCompile(`^\[[ \d.]+\](\[ *[TC]\d+\])? `)

// receiver takes the console's lines apart.
type receiver struct {
	stdout, stderr, console io.Writer
	profiler                io.Writer
	// outcome gets the first reason to stop, which is nil for success.
	outcome chan error
	// frames counts them, and delivering is true while the outside keeps one waiting.
	frames     atomic.Int64
	delivering atomic.Bool
	panicked   string
	// fault is the first that the kernel printed. It is often out of sight by its panic.
	fault                string
	damaged, tripleFault bool
	// reset is closed by a triple fault, which does not end every emulator.
	reset chan struct{}
}

// stage says how far the host had come.
func (r *receiver) stage() string {
	if r.frames.Load() == 0 {
		return "while its kernel booted"
	}
	return "after its kernel had booted"
}

func newReceiver(stdout, stderr, console io.Writer) *receiver {
	if console == nil {
		console = io.Discard
	}
	return &receiver{stdout: stdout, stderr: stderr, console: console, outcome: make(chan error, 1), reset: make(chan struct{})}
}

// line handles one line, and returns whether it is the kernel's or QEMU's.
func (r *receiver) line(line string) bool {
	_, text, framed := strings.Cut(line, framePrefix)
	kind, data, ok := unframe(text)
	if !ok {
		// A panic may be what broke a frame, so keep reading to find out.
		r.damaged = r.damaged || framed
		if _, reason, ok := strings.Cut(line, "Kernel panic - not syncing: "); ok {
			r.panicked = reason
		}
		if fault := host.FaultIn(logged.ReplaceAllString(line, "")); r.fault == "" {
			r.fault = fault
		}
		if strings.Contains(line, bochs.TripleFault) && !r.tripleFault {
			r.tripleFault = true
			close(r.reset)
		}
		fmt.Fprintln(r.console, line)
		return !chatter.MatchString(line)
	}
	r.frames.Add(1)
	r.delivering.Store(true)
	defer r.delivering.Store(false)
	var err error
	switch {
	case r.damaged:
		err = errors.New("a kernel message broke into the lab's output; keep the lab's console quiet, and see the messages with --console-log")
	case kind == frameStdout:
		_, err = r.stdout.Write(data)
	case kind == frameStderr:
		_, err = r.stderr.Write(data)
	case kind == frameProfile:
		_, err = r.profiler.Write(data)
	case kind == frameFailed:
		err = errors.New(string(data))
	case string(data) != "0":
		status, _ := strconv.Atoi(string(data))
		err = StatusError(status)
	}
	if (err != nil || kind == frameStatus) && len(r.outcome) == 0 {
		r.outcome <- err
	}
	return false
}

// Stdout reaches the outside's Config.Stdout from any process in a lab. Unlike
// standard output, it has no work left to do when Write returns, and so cannot
// disturb the measurement that follows.
var Stdout io.Writer = stream(frameStdout)

// stream writes frames of one kind to the console.
type stream string

var (
	openConsole = sync.OnceValues(func() (*os.File, error) { return os.OpenFile("/dev/console", os.O_WRONLY, 0) })
	consoleMu   sync.Mutex
)

func (s stream) Write(data []byte) (int, error) {
	consoleMu.Lock()
	defer consoleMu.Unlock()
	console, err := openConsole()
	if err != nil {
		return 0, err
	}
	for chunk := range slices.Chunk(data, maxFrame) {
		if _, err := console.WriteString(frame(string(s), chunk)); err != nil {
			return 0, err
		}
	}
	drain(console)
	return len(data), nil
}
