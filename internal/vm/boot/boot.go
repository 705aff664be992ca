package boot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/trace/capture"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
	"github.com/kvmbench/kvmbench/result"
	"github.com/kvmbench/kvmbench/tracer"
)

// Observer watches a VM's window. A [tracer.Capture] is one.
type Observer interface {
	// Take returns what was seen so far, and starts afresh.
	Take() (result.Boot, error)
	// Stop returns what was seen since Take, and cleans up.
	Stop() (result.Boot, error)
}

// Observe starts an Observer. It is called while the guest is paused or idle.
type Observe func(tracer.Options) (Observer, error)

// Run boots the guest, which times its round trip unobserved and then does its
// operations under observe. The console goes to log, if that is set. No process
// outlives the call.
func Run(ctx context.Context, s Spec, observe Observe, log io.Writer) (result.Boot, error) {
	if s.OurQEMU() && os.Getpagesize() == 4<<10 { // Only the host itself knows.
		s.Argv = slices.Concat(s.Argv, machine.Own().On4KPages)
	}
	if s.Unprofiled {
		s.Recorder = nil
	}
	if s.ProfileStart && s.Recorder != nil {
		if err := s.recordStart(ctx); err != nil {
			return result.Boot{}, err
		}
		s.Recorder = nil
	}
	if s.Twice && (s.Recorder != nil || len(s.Driver.script().Figures) > 0 || s.Kind == catalog.Program || s.Driver.script().Kept) {
		return runTwice(ctx, s, observe, log)
	}
	return runRetrying(ctx, s, observe, log)
}

func runOnce(ctx context.Context, s Spec, observe Observe, log io.Writer) (result.Boot, error) {
	ctx, limit, stop := withLimit(ctx, s.Timeout)
	defer stop()
	r := &run{Spec: s, limit: limit, script: s.Driver.script(), observe: observe, place: host.This.Placement(), stage: "it was starting"}
	r.printed = newPrinted(&r.script, log)
	r.console = newConsole(r.printed, r.Made, r.Soon, r.Start, r.End, r.Last, r.Functions)
	taken := r.takeOver()
	if !taken {
		if err := r.start(); err != nil {
			return result.Boot{}, err
		}
	}
	defer func() {
		if r.Leaves == nil || r.Leaves.from != r {
			r.vm.Kill()
		}
	}()
	defer r.unhush()
	defer r.calm() //nolint:errcheck // A window that closed has reported it.
	ctx = watchSpin(ctx, r.Spin, r.vm.CPUTime, r.console.lines.Load)
	if s.Recorder != nil && r.MaxProfiled > 0 {
		go r.limitRecording(ctx)
	}
	var err error
	if !taken {
		err = r.connect(ctx)
	}
	if err == nil {
		r.watchContention()
		err = s.Driver.measure(ctx, r)
	}
	if err == nil {
		err = r.printed.addTo(ctx, r)
	}
	if err == nil && r.Functions != "" {
		err = r.nameFunctions(ctx)
	}
	if r.observer != nil {
		_, _ = r.observer.Stop() // Only to clean up after err.
	}
	if errors.Is(err, ErrUnsupported) {
		return result.Boot{}, err
	}
	if spun := spinning(0); err != nil && errors.As(context.Cause(ctx), &spun) {
		return result.Boot{}, r.vm.Failure(spun.explain(r.stage))
	}
	if err != nil {
		return result.Boot{}, r.vm.Failure(r.explain(late(ctx, err)))
	}
	if r.Leaves != nil {
		r.Leaves.from = r
	}
	return r.boot, nil
}

// start starts the VMM.
func (r *run) start() (err error) {
	if len(r.place.CPUs) < r.HostCPUs {
		return ErrUnsupported.Of(fmt.Errorf("it needs a host with %d CPUs", r.HostCPUs))
	} else if r.HostCPUs == 1 {
		r.place.CPUs = r.place.CPUs[:1]
	}
	listener := &atomic.Pointer[console]{}
	listener.Store(r.console)
	r.listener = listener
	command := vmm.Command{Argv: r.Argv, Dir: r.Dir, Monitor: r.OurQEMU(), Held: r.Kind == catalog.Command, SmallPages: r.SmallPages, Node: r.node(),
		Line: func(text string) bool { return listener.Load().line(text) }}
	if r.Prompts {
		command.Partial = r.console.partial
	}
	// A lab has only the folders of the files that were carried into it.
	if err := os.MkdirAll(cmp.Or(r.Dir, "."), 0o755); err != nil {
		return err
	}
	if r.inherited != nil {
		f, err := r.inherited()
		if err != nil {
			return err
		}
		defer f.Close()
		command.Files = []*os.File{f}
	}
	r.began = time.Now()
	r.vm, err = vmm.Start(command)
	if err == nil && r.MostCPU > 0 {
		r.vm.LimitCPU(r.MostCPU)
	}
	return err
}

// run is one boot in progress.
type run struct {
	Spec
	script
	limit   *limit
	observe Observe
	vm      *vmm.Process
	vcpus   []vmm.VCPU
	place   host.Placement
	// cpus are the host's CPUs that the vCPUs run on, and pinned says that each has its own.
	cpus   []int
	pinned bool
	// hushed, if set, gives kvmbench its timers back.
	hushed func()
	// calmed, if set, ends the disturbances.
	calmed  func() error
	console *console
	// listener is the console that the VM's lines go to.
	listener *atomic.Pointer[console]
	observer Observer
	printed  *printed
	// statistics are KVM's own since the window opened, where they can be read.
	statistics *capture.Statistics
	// stage says what the guest was doing, for errors.
	stage         string
	began, opened time.Time
	cpuUsed       time.Duration
	boot          result.Boot
	// contention, if set, says how the vCPUs have fared against other work.
	contention func() host.Contention
	// unprofiled is set once the profile has been given up.
	unprofiled atomic.Bool
}

func (r *run) connect(ctx context.Context) (err error) {
	switch {
	case r.Kind == catalog.Command:
		return nil
	case r.Made != "": // Its start is mostly kvmbench's own, and so is no figure.
		r.vcpus, err = r.connectSmall(ctx)
	default:
		r.vcpus, err = r.vm.Monitor.Connect(ctx)
		if r.Follows == "" { // One that follows another has no start of its own, unless it runs alone.
			r.boot.Start = uint64(time.Since(r.began))
		}
	}
	if err != nil {
		return err
	}
	r.cpus, err = vmm.Pin(r.vcpus, r.place.CPUs)
	r.pinned = len(r.place.CPUs) > 1 && len(r.cpus) == len(r.vcpus)
	if err != nil {
		r.Buffer = 0 // It would have to be on every CPU.
		r.boot.Warnings = append(r.boot.Warnings, fmt.Sprintf("the vCPUs are not pinned: %v", err))
	}
	return nil
}

// node returns the NUMA node of the vCPUs, or nil if there is no choice or they may be anywhere.
func (r *run) node() *int {
	if r.place.Node < 0 || r.Kind == catalog.Command {
		return nil
	}
	return &r.place.Node
}

// cpuTime returns the VMM's. The kernel adds to that of a running thread only at each tick.
func (r *run) cpuTime() time.Duration {
	if r.pinned {
		vmm.Visit(r.cpus, 0)
	}
	return r.vm.CPUTime()
}

func (r *run) unhush() {
	if r.hushed != nil {
		r.hushed()
		r.hushed = nil
	}
}

// watchContention begins to measure how long the vCPUs wait for a CPU.
func (r *run) watchContention() {
	if r.Emulated {
		return
	}
	c := host.Contenders{Threads: r.threads, CPUs: r.cpus, Used: r.vm.CPUTime}
	if len(c.CPUs) == 0 {
		c.CPUs = r.place.CPUs
	}
	r.contention = host.This.Watch(c)
}

// threads returns those of the vCPUs. Which of a command's they are is not known, so all of them count.
func (r *run) threads() (ids []int) {
	if len(r.vcpus) == 0 {
		return r.vm.Threads()
	}
	for _, vcpu := range r.vcpus {
		ids = append(ids, vcpu.Thread)
	}
	return ids
}

// numbers maps each vCPU's thread to its number.
func (r *run) numbers() map[int]int {
	numbers := map[int]int{}
	for _, vcpu := range r.vcpus {
		numbers[vcpu.Thread] = vcpu.Index
	}
	return numbers
}

// explain says what a lost or late VMM means.
func (r *run) explain(err error) error {
	switch {
	case errors.Is(err, context.DeadlineExceeded) && r.vm.Stopped():
		return fmt.Errorf("the VMM was stopped by a signal while %s", r.stage)
	case errors.Is(err, context.DeadlineExceeded):
		return fault.GuestHung.Of(fmt.Errorf("%w hung: %v passed while %s; if it is only slow, raise --timeout", errGuest, r.Timeout, r.stage))
	case !errors.Is(err, vmm.ErrGone):
		return err
	case r.spun():
		return fault.GuestHung.Of(fmt.Errorf("%w hung: it spun while %s", errGuest, r.stage))
	case r.vm.State().Success():
		return fmt.Errorf("%w shut down or reset itself, as after a panic or triple fault, while %s", errGuest, r.stage)
	}
	return fmt.Errorf("the VMM died (%s) while %s", r.vm.State(), r.stage)
}
