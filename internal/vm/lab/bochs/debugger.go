package bochs

import (
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
)

// Bochs has no plug-ins, but its debugger can print each instruction that runs, at about
// 100,000 a second. That is too slow for a whole recording, and enough for a few laps.
// Each of the profiler's marks follows an instruction at which the debugger stops.
const (
	// tracedInstructions is about how many a recording traces, in at most tracedLaps.
	tracedInstructions, tracedLaps = 600_000, 5
	// longestLap is traced at all.
	longestLap = 1_000_000
	// A lap was interrupted if it is longer than another by one part in so many.
	interrupted = 1000

	// ordersFile is a named pipe, from which the debugger takes its commands once the host runs.
	ordersFile = "orders"
	proceed    = "continue\nshow \"cpu0.icount\"\nshow \"cpu0.VMX.in_vmx_guest\"\nshow \"cpu0.VMX.VMCS_CACHE.HOST_STATE.RIP\"\n"

	vmlaunch, vmresume = "\x0f\x01\xc2", "\x0f\x01\xc3"
)

// Step is told of an instruction that ran.
type Step func(address uint64, code string, inGuest bool)

// Debugger keeps Bochs going, and traces some laps of each recording for a Step.
type Debugger struct {
	orders io.WriteCloser
	step   Step
	// These describe the latest stop. A VM exit leads to exitAt.
	marked, inGuest bool
	next            string
	count, exitAt   uint64
	// laps counts those of the recording that have begun. The first is only counted,
	// from began on, and the second shows the profiler the callers. last ends the tracing.
	laps, last int
	// shortest is the length of the shortest lap so far.
	began, shortest uint64
	// broken is the start of a line of the console.
	broken string
}

// NewDebugger serves the Bochs that has been set up in dir. Step may be nil.
func NewDebugger(dir string, step Step) (*Debugger, error) {
	path := filepath.Join(dir, ordersFile)
	_ = os.Remove(path) // An earlier run in this folder may have left one.
	if err := unix.Mkfifo(path, 0o600); err != nil {
		return nil, err
	}
	// Opened for reading too, it does not wait for Bochs.
	orders, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	d := &Debugger{orders: orders, step: step}
	d.order(proceed)
	return d, nil
}

// Close ends the service.
func (d *Debugger) Close() { d.orders.Close() }

func (d *Debugger) order(commands string) { _, _ = io.WriteString(d.orders, commands) } // Bochs has read all earlier ones.

// Sift is given each line of output, and returns it if it is the console's. The debugger
// can break into such a line, whose rest then comes after the debugger's own.
func (d *Debugger) Sift(line string) (_ string, console bool) {
	if at := max(strings.Index(line, "(0).["), strings.Index(line, "(0) Magic breakpoint")); at > 0 {
		d.broken, line = d.broken+line[:at], line[at:]
	}
	if d.take(line) {
		return "", false
	}
	line, d.broken = d.broken+line, ""
	return line, true
}

// take reports whether a line was the debugger's.
func (d *Debugger) take(line string) bool {
	if strings.HasPrefix(line, "(0).[") {
		d.ran(line)
		return true
	}
	switch name, value, _ := strings.Cut(line, " = "); {
	case strings.HasPrefix(line, "(0) Magic breakpoint"):
		d.marked = true
	case strings.HasPrefix(line, "(0) ["):
		_, d.next = parseInstruction(line)
	case name == "icount":
		d.count, _ = strconv.ParseUint(value, 0, 64) // Without it, a lap has no length and five are traced.
	case name == "in_vmx_guest":
		d.inGuest = value == "true"
	case name == "RIP":
		d.exitAt, _ = strconv.ParseUint(value, 0, 64) // It is a number.
		d.order(d.atStop())
	default:
		return IsDebugger(line)
	}
	return true
}

// atStop returns the commands with which Bochs goes on.
func (d *Debugger) atStop() string {
	if !d.marked {
		return "quit\n"
	}
	d.marked = false
	if d.step == nil {
		return proceed
	}
	switch mark := markOf(d.next); {
	case mark == instruction.Start || mark == instruction.Stop:
		d.step(0, d.next, false)
		d.laps, d.last = 0, 0
		return "trace off\n" + proceed
	case !d.inGuest: // Its lap is a whole window.
	case mark == instruction.Begin:
		return d.begin() + proceed
	case mark == instruction.End:
		return d.end() + proceed
	}
	return proceed
}

func (d *Debugger) begin() (commands string) {
	d.laps++
	d.began = d.count
	switch {
	case d.laps > d.last:
	case d.laps == 2:
		d.step(d.exitAt, vmresume, false) // The trace begins in the guest.
		return "trace on\n"
	default:
		d.step(0, d.next, true)
	}
	return ""
}

func (d *Debugger) end() (commands string) {
	length := max(1, d.count-d.began)
	if d.laps == 1 || length < d.shortest {
		d.shortest = length
	}
	switch {
	case d.laps == 1 && length <= longestLap:
		d.last = 2 + int(min(tracedLaps, max(1, tracedInstructions/length)))
	case d.laps <= 2 || d.laps > d.last:
	case length > d.shortest+d.shortest/interrupted && d.last < 2+tracedLaps:
		d.last++ // Among so few laps, it could be taken for the typical one. Without its end it is dropped.
	default:
		d.step(0, d.next, true)
	}
	if d.laps == d.last {
		return "trace off\n"
	}
	return ""
}

// ran passes on a traced instruction, unless it is a mark, which its stop has told of.
// Bochs also prints one as it ends, although nothing traces.
func (d *Debugger) ran(line string) {
	address, code := parseInstruction(line)
	if d.step == nil || code == "" || markOf(code) != 0 {
		return
	}
	d.inGuest = d.inGuest && address != d.exitAt
	d.step(address, code, d.inGuest)
	d.inGuest = d.inGuest || code == vmlaunch || code == vmresume
}

// parseInstruction reads "... [PHYSICAL] SEGMENT:ADDRESS (SYMBOL): TEXT ; BYTES".
func parseInstruction(line string) (address uint64, code string) {
	_, rest, _ := strings.Cut(line, ":")
	digits, _, _ := strings.Cut(rest, " ")
	address, _ = strconv.ParseUint(digits, 16, 64) // A line of another shape has no bytes either.
	bytes, _ := hex.DecodeString(line[strings.LastIndexByte(line, ' ')+1:])
	return address, string(bytes)
}

func markOf(code string) instruction.Mark {
	if len(code) != 7 { // Most instructions can be told at once.
		return 0
	}
	return instruction.For("amd64").Decode([]byte(code)).Mark
}
