package boot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/trace/capture"
	"github.com/kvmbench/kvmbench/internal/trace/guestsym"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/profiler"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
	"github.com/kvmbench/kvmbench/result"
	"github.com/kvmbench/kvmbench/tracer"
)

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

// A boot keeps few of each kind of row, so that results stay small.
const keptSites, keptExits = 5, 3

// keepListings takes the busiest addresses and the slowest exits from what was seen.
// Process and thread ids mean nothing after a run, and times count from its first event.
func (r *run) keepListings(seen *result.Boot) {
	b := &r.boot
	b.Sites, b.Pages, b.Slowest = pair.FirstSites(seen.Sites, keptSites), pair.FirstSites(seen.Pages, keptSites), pair.FirstExits(seen.Slowest, keptExits)
	b.Pages = slices.DeleteFunc(b.Pages, func(page result.Site) bool { return page.Count == 1 })
	for _, sites := range [][]result.Site{b.Sites, b.Pages} {
		for i := range sites {
			sites[i].VM = 0
		}
	}
	for i := range b.Slowest {
		exit := &b.Slowest[i]
		exit.VM, exit.Thread, exit.At = 0, 0, exit.At-min(exit.At, seen.Steps.Start)
	}
}

// nameFunctions asks a shipped Linux guest which of its kernel's functions the listed addresses are in.
func (r *run) nameFunctions(ctx context.Context) error {
	var question []string
	var places []*string
	guestsym.Each(&r.boot, func(address uint64, function *string) {
		const kernelHalf, mostInLine = 1 << 63, 200
		if address >= kernelHalf && len(places) < mostInLine {
			question, places = append(question, fmt.Sprintf("%x", address)), append(places, function)
		}
	})
	if len(places) == 0 {
		return nil
	}
	if _, err := fmt.Fprintln(r.vm.Input, strings.Join(question, " ")); err != nil {
		return err
	}
	answer, err := r.await(ctx, r.Functions)
	if names := strings.Split(answer, ","); len(names) == len(places) {
		for i, name := range names {
			*places[i] = strings.TrimSpace(name)
		}
	}
	return err
}
