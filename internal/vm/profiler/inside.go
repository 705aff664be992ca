package profiler

import (
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/vm/profiler/symbols"
)

// A lab whose emulator has the plug-in holds its orders in a file: whether to send the
// kernel's symbols, and whether to make one endless recording for a [Coverage].
const ordersPath, ordersFormat = "/kvmbench-profile", "symbols=%t coverage=%t"

// note is what the inside tells the outside, as a line of JSON. One field is set.
type note struct {
	// Host comes once, first.
	Host *hostNote `json:",omitempty"`
	// Programs comes before a recording, and Laps after it.
	Programs []mapping `json:",omitempty"`
	Laps     *Laps     `json:",omitempty"`
}

type hostNote struct {
	Kallsyms string
	// Notes holds the kernel's build ID.
	Notes []byte
	// Modules has the address of each section of each module.
	Modules map[string]map[string]uint64
}

// mapping is code that a process has mapped from a file.
type mapping struct {
	Start, End, Offset uint64
	Path               string
}

// Laps says how to turn a recording's laps into one operation.
type Laps struct {
	// Ops is the number of operations in a lap.
	Ops uint64
	// From and To are quantiles. They choose the laps that the round trip was taken
	// from, with the laps in order of length.
	From, To float64
	// RoundTrip is 0 for a workload that has none, whose one lap is its window.
	RoundTrip float64
	// Contended is true if chance decides how the threads took turns. As in a window, only KVM's work then counts.
	Contended bool
	// Traced is true if exits were traced meanwhile.
	Traced bool
}

// Recorder is the part of the profiler that runs in the lab. A nil one does nothing.
type Recorder struct{ notes *json.Encoder }

// NewRecorder describes this host to the outside, which reads what is written to
// out. It returns nil anywhere but in a lab that is being profiled.
func NewRecorder(out io.Writer) (*Recorder, error) {
	orders, _ := os.ReadFile(ordersPath) // It is missing in any other place.
	var withSymbols, coverage bool
	if _, err := fmt.Sscanf(string(orders), ordersFormat, &withSymbols, &coverage); err != nil {
		return nil, nil
	}
	host := &hostNote{Modules: map[string]map[string]uint64{}}
	host.Notes, _ = os.ReadFile("/sys/kernel/notes") // Without it there are no source lines.
	if withSymbols {
		all, _ := os.ReadFile("/proc/kallsyms") // The outside says what the kernel lacks.
		host.Kallsyms = coreFunctions(string(all))
	}
	sections, _ := filepath.Glob("/sys/module/*/sections/.*")
	for _, path := range sections {
		module, section := filepath.Base(filepath.Dir(filepath.Dir(path))), filepath.Base(path)
		text, _ := os.ReadFile(path) // Its code then stays unnamed.
		if host.Modules[module] == nil {
			host.Modules[module] = map[string]uint64{}
		}
		host.Modules[module][section], _ = strconv.ParseUint(strings.TrimSpace(string(text)), 0, 64)
	}
	r := &Recorder{json.NewEncoder(out)}
	err := r.notes.Encode(note{Host: host})
	if err == nil && coverage {
		return nil, r.Start()
	}
	return r, err
}

// coreFunctions keeps the lines of /proc/kallsyms that name code outside modules.
func coreFunctions(kallsyms string) string {
	var kept strings.Builder
	for line := range strings.Lines(kallsyms) {
		_, rest, _ := strings.Cut(line, " ")
		kind, name, _ := strings.Cut(rest, " ")
		if strings.ContainsAny(kind, "tTwW") && symbols.IsFunctionName(name) && !strings.Contains(name, "\t") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// Start begins a recording. The code of the given processes gets names, as does
// that of the caller. The laps are marked by [mark.Begin] and [mark.End], in the
// host or in a guest.
func (r *Recorder) Start(pids ...int) error {
	if r == nil {
		return nil
	}
	return r.start(nil, pids)
}

// StartPrograms is Start for processes that do not exist yet. The programs among some
// files and folders get names, since a lab always loads one at the same address.
func (r *Recorder) StartPrograms(files []string) error {
	if r == nil {
		return nil
	}
	var programs []mapping
	for _, top := range files {
		// What cannot be read stays unnamed.
		_ = filepath.WalkDir(top, func(path string, _ fs.DirEntry, _ error) error {
			programs = append(programs, loaded(path, instruction.For(runtime.GOARCH).Programs)...)
			return nil
		})
	}
	return r.start(programs, nil)
}

// loaded returns where the code of a program will lie. One that can lie anywhere is put at base.
func loaded(path string, base uint64) (code []mapping) {
	f, err := elf.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	if f.Type == elf.ET_EXEC {
		base = 0
	} else if !slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return nil
	}
	for _, p := range f.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 {
			start := base&^(max(1, p.Align)-1) + p.Vaddr
			code = append(code, mapping{start, start + p.Filesz, p.Off, path})
		}
	}
	return code
}

func (r *Recorder) start(programs []mapping, pids []int) error {
	StopCounting() // A boot that failed may have left its recording open.
	for _, pid := range append(pids, os.Getpid()) {
		maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid)) // A process that has ended runs no code.
		programs = append(programs, codeIn(string(maps))...)
	}
	if len(programs) == 0 {
		return errors.New("cannot read /proc/self/maps, which the profile needs")
	}
	err := r.notes.Encode(note{Programs: programs})
	if err == nil {
		StartCounting()
	}
	return err
}

// codeIn returns the executable mappings in the text of /proc/PID/maps.
func codeIn(maps string) (found []mapping) {
	for line := range strings.Lines(maps) {
		fields := strings.SplitN(line, " ", 6)
		if len(fields) < 6 || !strings.Contains(fields[1], "x") {
			continue
		}
		m := mapping{Path: strings.TrimSpace(fields[5])}
		if _, err := fmt.Sscanf(fields[0]+" "+fields[2], "%x-%x %x", &m.Start, &m.End, &m.Offset); err == nil && m.Path != "" {
			found = append(found, m)
		}
	}
	return found
}

// Stop ends the recording. The outside's [Profiler.Take] then returns its profile.
func (r *Recorder) Stop(laps Laps) error {
	if r == nil {
		return nil
	}
	StopCounting()
	return r.notes.Encode(note{Laps: &laps})
}

// The functions below run the instructions that tell the lab's profiler what to count. They do nothing
// else, so they are safe on hardware and in a guest. Their bytes are those of package instruction.

// StartCounting makes the plug-in record. Only the host may call it.
func StartCounting() { start() }

// StopCounting ends the recording.
func StopCounting() { stop() }

// BeginLap begins a lap, which is some operations that are timed together.
func BeginLap() { begin() }

// EndLap ends the lap.
func EndLap() { end() }
