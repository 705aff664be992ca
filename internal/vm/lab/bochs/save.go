package bochs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/s2"
	"golang.org/x/sys/unix"
)

// Bochs saves its state only from a window's button. Its debugger, though, prints each
// device in the form that it restores, and copies memory to files. A saved state is a
// folder of those texts, the list of the RAM's blocks that were in use, and their contents.

// CanBeSaved reports whether Bochs numbers the blocks of the host's RAM by their addresses.
func (h Host) CanBeSaved() bool { return h.Version < APICv || h.top() <= holeStart }

// The inbox is memory that the host's kernel does not use. The host is saved when it
// first reads there, and finds its input there when it is restored.
const (
	InboxAt   = 1 << 30
	InboxSize = 256 << 20
)

const ramFile, blocksFile = "ram.s2", "blocks"

// directMap is where a kernel without KASLR maps all RAM.
const directMap = 0xffff888000000000

// devices are those that hold state which Linux relies on. Their buffers, which the
// debugger does not print, are empty when the host waits.
var devices = []string{"pc_system", "cpu0", "pic", "pit", "keyboard", "serial", "virt_timer"}

var (
	usedBlock = regexp.MustCompile(`^ +blk(\d+) = \d`)
	// debuggerText is what the debugger prints apart from the devices' state.
	debuggerText = regexp.MustCompile(`^(show param name|restoring param|Next at t=|\(0\)|read watchpoint|\[bochs\]:|0x[0-9a-f]+ <bogus|Tracing |CPU 0: |VMEXIT)`)
)

// IsDebugger reports whether a line of output is the debugger's, and not the host's.
func IsDebugger(line string) bool { return debuggerText.MatchString(line) }

// Saver takes a host's state from the output of its Bochs.
type Saver struct {
	dir string
	// dumps is a named pipe, from which the debugger reads which memory to copy.
	dumps   string
	texts   map[string]*strings.Builder
	current *strings.Builder
	blocks  []uint64
	reached bool
}

// NewSaver makes the Bochs that [Host.Prepare] has set up in dir end when the host
// first reads its inbox, after it has given its state.
func NewSaver(dir string) (*Saver, error) {
	s := &Saver{dir: dir, dumps: filepath.Join(dir, "dumps"), texts: map[string]*strings.Builder{}}
	commands := loadRAM + fmt.Sprintf("watch read %#x\ncontinue\n", InboxAt)
	for _, name := range append(slices.Clone(devices), "memory") {
		commands += fmt.Sprintf("show %q\n", name)
	}
	return s, errors.Join(unix.Mkfifo(s.dumps, 0o600), os.WriteFile(filepath.Join(dir, commandsFile), []byte(commands+"source dumps\nquit\n"), 0o644))
}

// Take is given each line of output, and reports whether it was the debugger's.
func (s *Saver) Take(line string) bool {
	if name, ok := strings.CutSuffix(line, " = {"); ok && (name == "memory" || slices.Contains(devices, name)) {
		s.current = &strings.Builder{}
		s.texts[name] = s.current
	}
	if s.current == nil {
		return IsDebugger(line)
	}
	if !strings.Contains(line, "'binary data") {
		s.current.WriteString(line + "\n")
	}
	if match := usedBlock.FindStringSubmatch(line); match != nil {
		index, _ := strconv.ParseUint(match[1], 10, 32) // It is digits.
		if at := index * blockSize; at != InboxAt {
			s.blocks = append(s.blocks, at)
		}
	}
	if line == "}" {
		if s.current == s.texts["memory"] {
			s.askForMemory()
		}
		s.current = nil
	}
	return true
}

func (s *Saver) askForMemory() {
	var commands strings.Builder
	for i, at := range s.blocks {
		fmt.Fprintf(&commands, "writemem \"block%d\" %#x %d\n", i, directMap+at, blockSize)
	}
	s.reached = true
	// It waits for the debugger to read. If it fails, Write finds no copies.
	go func() { _ = os.WriteFile(s.dumps, []byte(commands.String()), 0) }()
}

// Reached reports whether the host got as far as its inbox. Call it once Bochs has ended.
func (s *Saver) Reached() bool { return s.reached }

// Write puts the state in a folder.
func (s *Saver) Write(state string) error {
	for _, name := range devices {
		if s.texts[name] == nil {
			return fmt.Errorf("the debugger did not print the state of %s", name)
		}
		if err := os.WriteFile(filepath.Join(state, name), []byte(s.texts[name].String()), 0o644); err != nil {
			return err
		}
	}
	f, err := os.Create(filepath.Join(state, ramFile))
	if err != nil {
		return err
	}
	defer f.Close()
	ram := s2.NewWriter(f)
	var list []byte
	for i, at := range s.blocks {
		path := filepath.Join(s.dir, fmt.Sprint("block", i))
		block, err := os.ReadFile(path)
		if len(block) != blockSize {
			return errors.Join(fmt.Errorf("the debugger did not copy the RAM at %#x", at), err)
		}
		if _, err := ram.Write(block); err != nil {
			return err
		}
		list = fmt.Appendf(list, "%#x\n", at)
		os.Remove(path)
	}
	return errors.Join(ram.Close(), f.Close(), os.WriteFile(filepath.Join(state, blocksFile), list, 0o644))
}
