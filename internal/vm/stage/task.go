package stage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/trace/tracefs"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

// Task is work for a KVM host. The same Do runs natively and in a lab, where
// its request and events travel as JSON.
type Task[Request, Event any] struct {
	// Role names the task. Its package must call ServeIfAsked from init.
	Role self.Role
	Do   func(ctx context.Context, request Request, emit func(Event)) error
}

type message[Event any] struct {
	Event *Event       `json:",omitempty"`
	Error *fault.Error `json:",omitempty"`
}

// Run does the task on the stage's host, and gives take each event in order.
func (t Task[Request, Event]) Run(ctx context.Context, s *Stage, request Request, take func(Event)) error {
	if !s.Lab {
		return t.Do(ctx, request, take)
	}
	config := s.labConfig()
	config.Scratch = cmp.Or(s.labDir, s.scratch.Dir)
	path := filepath.Join(config.Scratch, string(t.Role)+".json")
	if err := atomicfile.Write(path, func(w io.Writer) error { return json.NewEncoder(w).Encode(request) }); err != nil {
		return err
	}
	received, sent := io.Pipe()
	config.Command, config.Files, config.Stdout = []string{string(t.Role), path}, append(config.Files, path), sent
	s.Progress.Status("starting the " + s.Machine.Name + " lab")
	// The lab and take may write to the same console or progress, so they take turns.
	var turn sync.Mutex
	config.Stderr = inTurn{&turn, s.Progress.Under("lab")}
	if config.Console != nil {
		config.Console = inTurn{&turn, config.Console}
	}
	config.Started = func(emulator *vmm.Process) {
		turn.Lock()
		defer turn.Unlock()
		s.emulator = emulator
	}
	ended := make(chan error, 1)
	go func() {
		ended <- runLab(ctx, config)
		sent.Close()
	}()
	var failure error
	for decoder := json.NewDecoder(received); ; {
		var m message[Event]
		if err := decoder.Decode(&m); err != nil {
			received.CloseWithError(fmt.Errorf("the lab's output is garbled: %w", err))
			break
		}
		if m.Event != nil {
			turn.Lock()
			take(*m.Event)
			turn.Unlock()
		} else if m.Error != nil {
			failure = m.Error
		}
	}
	return errors.Join(failure, <-ended)
}

// runLab is replaced by tests.
var runLab = lab.Run

type inTurn struct {
	turn *sync.Mutex
	to   io.Writer
}

func (w inTurn) Write(data []byte) (int, error) {
	w.turn.Lock()
	defer w.turn.Unlock()
	return w.to.Write(data)
}

func (s *Stage) labConfig() lab.Config {
	o := &s.Options
	config := lab.Config{
		Lab: s.Machine, Kernel: s.parts.kernel, Append: o.Append, ModuleParams: o.ModuleParams, Wall: !s.Counted, CPUs: o.LabCPUs, Setup: o.Setup, QEMU: o.QEMU,
		Release: o.LabRelease, Pack: s.parts.archive.Pack, Digests: func(digests map[string]string) { s.parts.digests = digests },
		Refresh: o.Refresh, Program: s.program, Profiler: s.Profiler,
		Console: o.Console, Note: s.Progress.Note, Silence: 20 * time.Minute,
	}
	config.Files = slices.DeleteFunc(o.QEMUFiles(), func(path string) bool { return !filepath.IsAbs(path) })
	for _, spec := range s.Specs {
		config.Files = append(config.Files, spec.Files...)
		config.GuestModules = append(config.GuestModules, spec.Modules...)
		config.GuestMemory = max(config.GuestMemory, spec.Memory)
		// A boot is silent, and a counted second takes many real ones.
		config.Silence = max(config.Silence, 2*spec.Timeout)
		if s.Counted {
			config.Silence = max(config.Silence, 30*spec.Timeout)
		}
	}
	return config
}

// ServeIfAsked does the task and exits, if a lab started this process for it.
func (t Task[Request, Event]) ServeIfAsked() {
	if !t.Role.Playing() || len(os.Args) != 2 || os.Getenv(lab.EmulatorVariable) == "" {
		return
	}
	// The lab has one CPU, so collect garbage between boots and not during them.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(384 << 20)
	tracefs.ReuseInstances()
	encoder := json.NewEncoder(lab.Stdout)
	var request Request
	var sendErr error
	data, err := os.ReadFile(os.Args[1])
	if err == nil {
		err = json.Unmarshal(data, &request)
	}
	if err == nil {
		err = t.Do(context.Background(), request, func(e Event) {
			sendErr = errors.Join(sendErr, encoder.Encode(message[Event]{Event: &e}))
			debug.FreeOSMemory()
		})
	}
	err = errors.Join(err, sendErr)
	if err != nil && encoder.Encode(message[Event]{Error: fault.Portable(err)}) != nil {
		os.Exit(2)
	}
	os.Exit(0)
}
