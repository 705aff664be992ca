package boot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/trace/capture"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/profiler"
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

func runRetrying(ctx context.Context, s Spec, observe Observe, log io.Writer) (result.Boot, error) {
	var warnings []string
	for try := 0; ; try++ {
		one := s
		if try < s.Retries {
			one.Timeout = cmp.Or(s.Usual, s.Timeout)
		}
		b, err := runOnce(ctx, one, observe, log)
		if try == s.Retries || !errors.Is(err, errGuest) {
			b.Warnings = append(b.Warnings, slices.Compact(warnings)...)
			return b, err
		}
		cause, _, _ := strings.Cut(err.Error(), "\n")
		cause, _, _ = strings.Cut(cause, ";")
		warnings = append(warnings, "a boot was repeated, as the emulator sometimes breaks one: "+cause)
	}
}

// errGuest is wrapped by failures of the guest itself, and not of its VMM.
var errGuest = errors.New("the guest")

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

// awaitReady runs a shipped guest until it has timed its round trip, and returns its report.
func (r *run) awaitReady(ctx context.Context) (report string, err error) {
	if r.Soon == "" {
		err = errors.Join(r.startRecording(), r.resume(ctx))
	} else { // The profile's recording leaves out the guest's boot.
		err = r.resume(ctx)
		if err == nil {
			_, err = r.awaitUnlessLacking(ctx, r.Soon)
		}
		if err == nil {
			err = r.startRecording()
		}
	}
	if err != nil {
		return "", err
	}
	return r.await(ctx, r.Start)
}

// awaitUnlessLacking waits for a mark after which a guest or its VMM may say that it cannot run here.
func (r *run) awaitUnlessLacking(ctx context.Context, mark string) (string, error) {
	rest, err := r.await(ctx, mark)
	if why, lacks := strings.CutPrefix(rest, catalog.Lacks); lacks {
		err = ErrUnsupported.Of(errors.New(why))
	}
	return rest, err
}

// request reads a ready guest's report, opens the window, and asks for the operations.
func (r *run) request(ctx context.Context, report string, afresh bool, words []byte) (err error) {
	r.boot.RoundTrip, err = roundTrip(report, func() (uint64, error) { return r.vm.Monitor.TSCFrequency(ctx, r.vcpus[0]) })
	if err != nil {
		return err
	}
	if err := r.stopRecording(report); err != nil {
		return err
	}
	if err := r.startObserving(); err != nil {
		return err
	}
	if err := r.open(afresh); err != nil {
		return err
	}
	if _, err := r.vm.Input.Write(words); err != nil {
		return vmm.ErrGone
	}
	return nil
}

// awaitDone closes the window once a shipped guest has done all that was asked.
func (r *run) awaitDone(ctx context.Context) error {
	report, err := r.await(ctx, r.End)
	if err != nil {
		return err
	}
	if done, err := parseNumbers(report, 1); err != nil {
		return err
	} else if uint64(done[0]) != r.Ops {
		return fmt.Errorf("the guest did %.0f operations, not the %d asked of it", done[0], r.Ops)
	}
	return r.close()
}

// beginWithVM opens the window, and then lets the VM run.
func (r *run) beginWithVM(ctx context.Context) error {
	if err := r.startRecording(); err != nil {
		return err
	}
	if err := r.startObserving(); err != nil {
		return err
	}
	if err := r.open(false); err != nil {
		return err
	}
	profiler.BeginLap()
	return r.resume(ctx)
}

// betweenMarks measures from one console text to another. Without the first it
// starts with the VM, and without the second it ends with the command.
func (r *run) betweenMarks(ctx context.Context) error {
	if err := r.beginWithVM(ctx); err != nil {
		return err
	}
	if r.Start != "" {
		if _, err := r.await(ctx, r.Start); err != nil {
			return err
		}
		if err := r.open(true); err != nil {
			return err
		}
		profiler.BeginLap()
	}
	if _, err := r.await(ctx, r.End); err != nil && (r.End != "" || !errors.Is(err, vmm.ErrGone) || !r.vm.State().Success()) {
		return err
	}
	profiler.EndLap()
	if err := r.close(); err != nil {
		return err
	}
	return r.endRecording()
}

func (r *run) resume(ctx context.Context) error {
	if !r.OurQEMU() {
		_, err := io.WriteString(r.vm.Input, "\n")
		return err
	}
	return r.vm.Monitor.Do(ctx, "cont")
}

func (r *run) await(ctx context.Context, mark string) (rest string, err error) {
	r.stage = fmt.Sprintf("kvmbench waited for %q on the console", mark)
	if mark == "" {
		r.stage = "kvmbench waited for the command to succeed"
	}
	select {
	case rest := <-r.console.seen:
		return rest, nil
	case line := <-r.console.fatal:
		return "", fmt.Errorf("KVM could not run the guest: %s", line)
	case <-ctx.Done():
		return "", late(ctx, ctx.Err())
	case <-r.vm.Ended():
		if len(r.console.seen) > 0 {
			return <-r.console.seen, nil
		}
		return "", vmm.ErrGone
	}
}

func (r *run) startObserving() error {
	options := tracer.Options{PIDs: []int{r.vm.PID()}, VCPUs: r.numbers(), From: r.From, Until: r.Until, BufferSize: r.Buffer, BufferCPUs: r.cpus}
	observer, err := r.observe(options)
	if err == nil {
		r.observer = observer
	}
	return err
}

// open starts the window, dropping what was seen before it if afresh is set.
func (r *run) open(afresh bool) (err error) {
	if _, untraced := r.observer.(blind); !untraced {
		r.statistics, _ = capture.OpenStatistics(&capture.Options{Processes: r.processes()}) // Without debugfs they are unknown.
	}
	if afresh {
		_, err = r.observer.Take()
	}
	if r.Favour {
		err = errors.Join(err, vmm.Favour(r.vcpus))
	}
	if r.Favour && len(r.place.CPUs) > 1 { // A lab's CPUs share one clock, so what runs on another counts too.
		r.hushed = hush()
	}
	err = errors.Join(err, r.disturb())
	r.cpuUsed = r.cpuTime()
	r.opened = time.Now()
	return err
}

// processes returns the VMM's, or all that a command has started.
func (r *run) processes() []int {
	if r.Kind == catalog.Command {
		return vmm.Family(r.vm.PID())
	}
	return []int{r.vm.PID()}
}

func (r *run) close() error {
	window, cpu := time.Since(r.opened), r.cpuTime()-r.cpuUsed
	r.unhush()
	uncalmed := r.calm()
	seen, err := r.observer.Stop()
	r.observer = nil
	b := &r.boot
	b.Ops, b.Window, b.HostCPU = r.Ops, uint64(window), uint64(max(0, cpu))
	vms := r.processes()
	if r.Kind == catalog.Command {
		vms = capture.VMsOf(seen.Rows)
	}
	counters := result.Merge(r.statistics.Kept(vms))
	b.Rows, b.Losses, b.Warnings = append(byVCPU(seen.Rows), counters...), seen.Losses, append(b.Warnings, seen.Warnings...)
	r.keepListings(&seen)
	if r.From != (result.Key{}) { // The guest's own exits cut the window.
		b.Window = seen.Window
	}
	b.Losses.Unfinished = 0 // Any vCPU may be in an exit when the window ends, and the rows hold those.
	if r.contention != nil {
		c := r.contention()
		b.Waited, b.Disturbed = uint64(c.Waited), c.Disturbed()
	}
	return errors.Join(err, uncalmed)
}

// byVCPU returns one row for each key and vCPU. Process ids and times of day mean nothing after a run.
func byVCPU(rows []result.Row) (merged []result.Row) {
	of := map[int][]result.Row{}
	for _, row := range rows {
		of[row.VCPU] = append(of[row.VCPU], row)
	}
	for _, vcpu := range slices.Sorted(maps.Keys(of)) {
		for _, row := range result.Merge(of[vcpu]) {
			row.VCPU = vcpu
			merged = append(merged, row)
		}
	}
	return merged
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
	case r.vm.State().Success():
		return fmt.Errorf("%w shut down or reset itself, as after a panic or triple fault, while %s", errGuest, r.stage)
	}
	return fmt.Errorf("the VMM died (%s) while %s", r.vm.State(), r.stage)
}
