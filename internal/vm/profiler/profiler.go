// Package profiler counts every instruction of a lab's timed operations, from
// outside the emulator and at no cost to what runs in it.
//
// The emulator's plug-in streams the blocks that run between two marks. A
// [Recorder] in the lab sets those marks, and sends notes over the console that
// say what code lies where. A [Profiler] outside follows the stream with the
// notes' help, and makes a [result.Profile] of each recording.
package profiler

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/result"
)

// patience is how long the end of a recording may lag behind the note that says so.
const patience = 2 * time.Minute

// Profiler profiles one run of a lab. The zero value is ready for Attach, and
// without that gives no profiles.
type Profiler struct {
	// Coverage, if set, is what it works for.
	Coverage *Coverage

	host   *host
	stream *os.File
	// sampled is true if the emulator leaves out laps that are too long.
	sampled bool
	// spaces gives the stream's reader the code of each recording, and finished
	// gets the recordings back. closed ends the reader's wait for a space.
	spaces   chan *space
	finished chan *recording
	closed   chan struct{}
	// partial is the start of a note, and latest is the space that was announced last.
	partial []byte
	latest  *space

	mu    sync.Mutex
	taken Taken
	lack  error
}

// Attach returns the arguments that make QEMU, started by the given command, load
// the plug-in, and tells the lab so in its files. If that is not possible it returns none, and Take says why.
func (p *Profiler) Attach(ctx context.Context, qemu []string, lab Lab) []string {
	args, err := p.attach(ctx, qemu, lab)
	p.fail(err)
	return args
}

func (p *Profiler) attach(ctx context.Context, qemu []string, lab Lab) ([]string, error) {
	set := instruction.For(lab.Arch)
	if set == nil {
		return nil, fmt.Errorf("kvmbench does not know the instructions of %s", lab.Arch)
	}
	fifo := filepath.Join(lab.Scratch, "plugin.fifo")
	stop := set.Marks[instruction.Stop]
	if p.Coverage != nil {
		stop = strings.Repeat("\xff", 16) // No instruction is so long, so nothing ends the recording. One that is never fetched is empty.
	}
	args, err := installPlugin(ctx, qemu, set.Marks[instruction.Start], stop, lab.Scratch, fifo)
	if err != nil {
		return nil, err
	}
	_ = os.Remove(fifo) // An earlier run in this folder may have left one.
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		return nil, fmt.Errorf("cannot make a named pipe in %s: %w", lab.Scratch, err)
	}
	// Opened for writing too, it neither waits for the emulator nor ends before it.
	stream, err := os.OpenFile(fifo, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	p.stream = stream
	follower := p.follow(ctx, lab, set)
	go func() {
		err := readBlocks(stream, follower)
		if !errors.Is(err, os.ErrClosed) {
			p.fail(err)
			_, _ = io.Copy(io.Discard, stream) // The emulator must never wait.
		}
	}()
	return args, nil
}

// follow tells the lab in its files that it is profiled, and returns what takes its instructions.
func (p *Profiler) follow(ctx context.Context, lab Lab, set *instruction.Set) *follower {
	p.host = newHost(ctx, lab, set)
	lab.Files.AddData(ordersPath, fmt.Appendf(nil, ordersFormat, p.host.kallsyms == "", p.Coverage != nil))
	p.spaces, p.finished, p.closed = make(chan *space, 16), make(chan *recording, 1), make(chan struct{})
	return &follower{set: set, next: p.nextSpace, done: p.finish, coverage: p.Coverage}
}

// AttachSteps is Attach for an emulator that tells of single instructions, and only of
// some laps. It returns the function to give them to, or nil if that would not do.
func (p *Profiler) AttachSteps(ctx context.Context, lab Lab) func(address uint64, code string, inGuest bool) {
	if p.Coverage != nil {
		return nil
	}
	p.sampled = true
	type step struct {
		address, memory uint64
		code            string
	}
	follower, numbers, blocks := p.follow(ctx, lab, instruction.For(lab.Arch)), map[step]int{}, []Block(nil)
	return func(address uint64, code string, inGuest bool) {
		s := step{address, address, code}
		if inGuest { // The follower knows a guest by its memory.
			s.memory++
		}
		number, known := numbers[s]
		if !known {
			number, numbers[s] = len(blocks), len(blocks)
			blocks = append(blocks, OneInstruction(s.address, s.memory, code))
		}
		follower.Ran(number, blocks[number])
	}
}

// Close ends the profiler's work, once the emulator has ended.
func (p *Profiler) Close() {
	if p.stream != nil {
		close(p.closed)
		p.stream.Close()
	}
}

func (p *Profiler) nextSpace() *space {
	select {
	case s := <-p.spaces:
		return s
	case <-p.closed:
		return nil
	case <-time.After(patience): // Something other than the Recorder ran the mark.
		return nil
	}
}

// finish replaces a recording that nobody asked for, as after a boot that failed.
func (p *Profiler) finish(r *recording) {
	select {
	case <-p.finished:
	default:
	}
	p.finished <- r
}

// Write takes what the lab's [Recorder] wrote.
func (p *Profiler) Write(data []byte) (int, error) {
	p.partial = append(p.partial, data...)
	if !bytes.HasSuffix(data, []byte("\n")) {
		return len(data), nil
	}
	var n note
	err := json.Unmarshal(p.partial, &n)
	p.partial = nil
	switch {
	case err != nil:
	case n.Host != nil:
		p.fail(p.host.learn(n.Host))
		if p.Coverage != nil {
			p.Coverage.list(p.host)
		}
	case n.Programs != nil:
		p.latest = &space{host: p.host, programs: n.Programs}
		select {
		case p.spaces <- p.latest:
		default: // The stream's reader has failed.
		}
	case n.Laps != nil && p.lacks() == nil:
		taken, err := p.await(*n.Laps)
		p.fail(err)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.taken = taken
	}
	return len(data), err
}

func (p *Profiler) await(laps Laps) (Taken, error) {
	for {
		select {
		case r := <-p.finished:
			if r.space == p.latest && p.sampled && len(r.laps) == 0 {
				return Taken{}, nil
			}
			if r.space == p.latest {
				return r.summarize(laps)
			}
		case <-time.After(patience):
			return Taken{}, errors.New("the emulator's plug-in recorded nothing")
		}
	}
}

func (p *Profiler) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lack == nil {
		p.lack = err
	}
	if p.Coverage != nil {
		p.Coverage.fail(err)
	}
}

func (p *Profiler) lacks() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lack
}

// Taken is what a recording gave.
type Taken struct {
	Profile *result.Profile
	// Steady is false if another boot may well give another profile: the operations
	// differ among themselves, or kvmbench's runtime ran in a typical one.
	Steady bool

	laps []lap
}

// Lines returns, by file, the source lines that ran in any timed operation. A line at
// which a function was inlined ran if that function did.
func (t Taken) Lines() map[string][]int {
	files, seen := map[string][]int{}, map[*site]bool{}
	for _, l := range t.laps {
		for _, ran := range l {
			if spot := ran.block.spot; !seen[ran.site] && spot.Function != nil && ran.frame.Function != instruction.Guest {
				for _, offset := range ran.block.offsets[:ran.instructions] {
					for _, place := range spot.Object.Places(spot.Address + uint64(offset)) {
						files[place.File] = append(files[place.File], place.Line)
					}
				}
			}
			seen[ran.site] = true
		}
	}
	return files
}

// Take returns the profile of the recording that was stopped last, once. With no
// profile, it says why if the profiler was attached and failed.
func (p *Profiler) Take() (Taken, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := p.taken
	p.taken = Taken{}
	return taken, p.lack
}
