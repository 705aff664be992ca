package capture

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
	"github.com/kvmbench/kvmbench/internal/trace/tracefs"
	"github.com/kvmbench/kvmbench/result"
)

// maxHeld is how many events may wait to be sorted.
const maxHeld = 4 << 20

// Session is a running capture. It is safe for concurrent use.
type Session struct {
	plan   *plan
	name   string
	method method
	// refusals say why the methods that were tried first did not work.
	refusals []error
	// wake is a pipe that ends the reading goroutine, which closes done.
	wake         [2]*os.File
	done, failed chan struct{}
	stopping     sync.Once

	mu      sync.Mutex
	err     error
	decoder *tracefmt.Decoder
	engine  *pair.Engine
	sorter  *pair.Sorter
	tasks   map[int32]task
	// names has each VM's name, by process.
	names      map[int]string
	lastThread int32
	samples    uint64
	// since is when the window began, and swept when ended threads were last looked for.
	since, swept time.Time
	// end is when a watching capture was stopped, on the clock of its events.
	end uint64
}

var errStopped = errors.New("the capture has been stopped")

// Start begins a capture.
func Start(options Options) (*Session, error) {
	if ids := slices.Concat(options.Processes, options.Threads); len(ids) > 0 && !slices.ContainsFunc(ids, processAlive) {
		return nil, noProcess(ids[0])
	}
	fault.AfterTidying()
	t, err := tracefs.Open()
	if err != nil {
		return nil, err
	}
	s := &Session{done: make(chan struct{}), failed: make(chan struct{}), tasks: map[int32]task{}, names: map[int]string{}}
	s.plan, err = newPlan(&options, t)
	if err == nil {
		err = s.choose()
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	if err := s.start(); err != nil {
		return nil, errors.Join(err, s.release())
	}
	if !options.Paused {
		if err := s.Resume(); err != nil {
			_, _ = s.Stop() // The first error says more.
			return nil, err
		}
	}
	return s, nil
}

func (s *Session) start() (err error) {
	p := s.plan
	p.Identify = s.identify
	s.decoder = tracefmt.NewDecoder(tracefmt.Native, p.metadata.Formats)
	s.engine = pair.New(p.Options.Options)
	s.engine.Arch = s.decoder.Arch
	if caveat := host.This.TracingCaveat(); caveat != "" {
		s.engine.Warn(caveat)
	}
	s.sorter = pair.NewSorter(s.engine, maxHeld)
	if p.Sink != nil {
		p.Sink.Begin(&p.metadata)
	}
	for _, process := range p.Processes {
		s.learnName(process)
	}
	if !p.Watch {
		// These threads may be gone by the time their events are read.
		for _, thread := range p.threads() {
			s.task(int32(thread))
		}
	}
	s.wake[0], s.wake[1], err = os.Pipe()
	if err != nil {
		return err
	}
	started := make(chan error)
	go s.read(started)
	return <-started
}

func (s *Session) release() error {
	defer s.plan.fs.Close()
	s.wake[0].Close()
	s.wake[1].Close()
	return s.method.Close()
}

// Method returns one of Methods.
func (s *Session) Method() string { return s.name }

// Refusals says why each method that was tried before it did not work.
func (s *Session) Refusals() []error { return s.refusals }

// Origin describes this host and the method.
func (s *Session) Origin() result.Origin {
	origin := host.This.Origin()
	origin.Capture = s.name
	// These events add to the times of the exits that they lie in.
	if s.plan.Faults {
		origin.Capture += "+faults"
	}
	if s.plan.Sched {
		origin.Capture += "+sched"
	}
	return origin
}

// Describe says what is traced and how.
func (s *Session) Describe() string {
	var names []string
	for _, format := range s.plan.metadata.Formats {
		names = append(names, format.Name)
	}
	return fmt.Sprintf("%s, %d KiB on each of %d CPUs: %s", s.name, s.plan.pages*os.Getpagesize()>>10, len(s.plan.cpus), strings.Join(names, " "))
}

// Failed is closed when the capture meets an error, which Stop then returns.
func (s *Session) Failed() <-chan struct{} { return s.failed }

// Resume turns tracing on.
func (s *Session) Resume() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	s.since = time.Now()
	return s.method.enable(true)
}

// Take returns what has been gathered since Start or the last Take.
func (s *Session) Take() (result.Boot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if kernel, ok := s.method.(inKernel); ok {
		kernel.Renew()
	}
	s.catchUp()
	if s.err != nil {
		return result.Boot{}, s.err
	}
	return s.complete(s.engine.Take(), time.Now()), nil
}

// Stop ends the capture and returns what has been gathered since Start or the
// last Take. What it returns with an error may be incomplete.
func (s *Session) Stop() (boot result.Boot, err error) {
	err = errStopped
	s.stopping.Do(func() { boot, err = s.stop() })
	return boot, err
}

func (s *Session) stop() (result.Boot, error) {
	var end uint64
	if s.plan.Watch { // Nothing else would tell for how long a lone vCPU has hung.
		end = s.method.now(s.plan)
	}
	disabled, now := s.method.enable(false), time.Now()
	_, _ = s.wake[1].WriteString("stop") // The pipe is open and empty.
	<-s.done

	s.mu.Lock()
	defer s.mu.Unlock()
	s.end = end
	s.fail(disabled)
	s.round()
	s.fail(s.method.settle(s))
	s.sorter.Flush()
	s.engine.End(s.ended())
	missing := s.engine.CheckMarks()
	boot := s.complete(s.engine.FinishAt(end), now)
	if missing != nil && boot.Losses.Lost > 0 {
		missing = fmt.Errorf("%w; it may be among the %d events that were lost", missing, boot.Losses.Lost)
	}
	err := errors.Join(s.err, missing, s.release())
	s.err = errStopped
	return boot, err
}

func (s *Session) complete(boot result.Boot, now time.Time) result.Boot {
	if none := (result.Key{}); s.plan.From == none && s.plan.Until == none && !s.since.IsZero() {
		boot.Window, s.since = uint64(now.Sub(s.since)), now
	}
	boot.Names = s.takeNames(boot.Rows)
	boot.Losses.Lost += s.decoder.Damaged
	s.decoder.Damaged = 0
	return boot
}

const (
	// maxTasks is how many threads are remembered at a time.
	maxTasks   = 1 << 16
	sweepEvery = time.Second
)

func (s *Session) task(thread int32) task {
	t, ok := s.tasks[thread]
	if !ok {
		t = readTask(int(thread))
		s.remember(thread, t)
		s.learnName(t.process)
		if s.plan.Sink != nil && t.process != 0 {
			s.plan.Sink.Thread(int32(t.process), thread, t.name)
		}
	}
	return t
}

func (s *Session) remember(thread int32, t task) {
	if len(s.tasks) >= maxTasks {
		clear(s.tasks)
	}
	s.tasks[thread] = t
}

func (s *Session) identify(thread int) (process, vcpu int) {
	t := s.task(int32(thread))
	if number, ok := s.plan.Numbers[thread]; ok {
		return t.process, number
	}
	return t.process, arch.VCPUOf(t.name)
}

func (s *Session) ended() map[int32]bool {
	ended := map[int32]bool{}
	for thread, t := range s.tasks {
		if !t.foreign && !Exists(int(thread)) {
			ended[thread] = true
		}
	}
	return ended
}

// sweep forgets the threads that have ended, before the kernel reuses their ids.
func (s *Session) sweep() {
	s.swept = time.Now()
	ended := s.ended()
	if len(ended) == 0 {
		return
	}
	s.catchUp()
	s.engine.End(ended)
	for thread := range ended {
		delete(s.tasks, thread)
	}
	s.lastThread = 0
}
