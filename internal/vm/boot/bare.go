package boot

import (
	"context"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

// bareUnit is what a bare-metal guest multiplies the host's one-byte answer by.
const bareUnit = 100

// settle lets QEMU's RCU thread finish what the start left it, which would
// otherwise count as the window's CPU time in some boots.
const settle = 200 * time.Millisecond

// bare drives an assembly guest.
type bare struct{ exitMarks }

func (d *bare) script() script {
	return script{Start: catalog.Ready, End: catalog.Finished, exitMarks: d.exitMarks}
}

func (d *bare) plan(_ context.Context, p *Planner, w *catalog.Workload, s *Spec) error {
	image, err := catalog.Image(p.Arch.Name, w.Base())
	if err != nil {
		return err
	}
	path := filepath.Join(p.Dir, s.Name+".bin")
	s.Argv, s.Files, s.Uniform = slices.Concat(s.Argv, p.Arch.Bare, []string{path}), []string{path}, true
	d.From, d.Until = p.Arch.From, p.Arch.Until
	s.Ops, s.Favour, s.Timeout = min(s.Ops, math.MaxUint8)*bareUnit, p.Lab, time.Minute
	if p.Counted {
		s.Timeout = 10 * time.Second
	}
	return atomicfile.WriteBytes(path, image)
}

func (*bare) measure(ctx context.Context, r *run) error {
	if err := r.askBare(ctx, byte(r.Ops/bareUnit)); err != nil {
		return err
	}
	if why := slowDeadline(host.This); r.Name == "timer" && why != "" {
		r.boot.Warnings = append(r.boot.Warnings, "timer measured the ordinary path: "+why+"; use --lab=intel with Debian's kernel, or an Intel host")
	}
	return r.awaitDone(ctx)
}

// askBare lets the guest time its round trip, and sets it going on so many bareUnits of operations.
func (r *run) askBare(ctx context.Context, units byte) error {
	report, err := r.awaitQuietly(ctx)
	if err != nil {
		return err
	}
	// It waits by polling, which would fill the trace.
	if err := r.vm.Monitor.Do(ctx, "stop"); err != nil {
		return err
	}
	if !r.warm() {
		time.Sleep(settle)
	}
	if err := r.request(ctx, report, false, []byte{units}); err != nil {
		return err
	}
	return r.resume(ctx)
}

// awaitQuietly keeps kvmbench's own threads out of the round trip in a lab.
// The vCPU cannot be favoured yet, since it polls once it is ready.
func (r *run) awaitQuietly(ctx context.Context) (report string, err error) {
	if r.Favour {
		defer hush()()
	}
	r.warm()
	return r.awaitReady(ctx)
}

// hush puts off kvmbench's own timers, until the function that it returns is called.
func hush() (undo func()) {
	_ = self.DelayTimers(10 * time.Millisecond) // In a lab it fails only for a thread that has just ended.
	return func() { _ = self.DelayTimers(0) }
}

// warm keeps the vCPUs' own CPUs busy while the guest is paused, and reports whether it did.
// Its operations take a millisecond or so, which is too soon for an idle CPU to reach its speed.
func (r *run) warm() bool {
	if r.Emulated || !r.pinned {
		return false
	}
	vmm.Visit(r.cpus, settle)
	return true
}

// slowDeadline says why a host's KVM has no fast path for the TSC deadline, or "".
func slowDeadline(h host.Host) string {
	switch {
	case runtime.GOARCH != "amd64":
	case h.Read("sys/module/kvm_amd/parameters/nrips") == "0":
		return "KVM's fast path needs kvm_amd.nrips, which is off"
	case h.OlderThan(6, 18) && h.Read("sys/module/kvm_intel/parameters/preemption_timer") != "Y":
		return "before Linux 6.18, KVM's fast path needs kvm_intel.preemption_timer, which this host lacks"
	}
	return ""
}
