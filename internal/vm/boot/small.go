package boot

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/smallvmm"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
	"github.com/kvmbench/kvmbench/result"
)

// ErrUnsupported is the kind of error whose text says why the host cannot run a workload.
const ErrUnsupported fault.Kind = "this host cannot run the workload"

// smallUnit is what a guest of the small VMM multiplies the host's answer by.
const smallUnit = 10

// small drives an assembly guest in the small VMM.
type small struct {
	exitMarks
	// Paced is [catalog.Definition.Paced].
	Paced bool
}

func (d *small) script() script {
	return script{Made: smallvmm.Made, Start: catalog.Ready, End: catalog.Finished, Last: smallvmm.Figures, exitMarks: d.exitMarks}
}

func (d *small) plan(_ context.Context, p *Planner, w *catalog.Workload, s *Spec) (err error) {
	program := self.Path
	if !p.Lab {
		program, err = os.Executable()
	}
	s.Argv = []string{program, smallvmm.Word, s.Name}
	if w.Vhost {
		s.Modules = []string{"tun", "vhost_net"}
	}
	d.From, d.Until, d.Paced = p.Arch.From, p.Arch.Until, w.Paced
	s.Ops, s.Favour, s.Timeout = min(s.Ops, math.MaxUint8)*smallUnit, p.Lab, time.Minute
	return err
}

// connectSmall waits until the small VMM has made its VM.
func (r *run) connectSmall(ctx context.Context) ([]vmm.VCPU, error) {
	others, err := r.awaitUnlessLacking(ctx, r.Made)
	vcpus := []vmm.VCPU{{Thread: r.vm.PID()}}
	for id := range strings.FieldsSeq(others) {
		thread, _ := strconv.Atoi(id) // Pinning fails for one that is garbled.
		vcpus = append(vcpus, vmm.VCPU{Index: len(vcpus), Thread: thread})
	}
	return vcpus, err
}

func (d *small) measure(ctx context.Context, r *run) error {
	if r.Favour && r.HostCPUs != 1 { // No vCPU then spins for one that it keeps from running, so the round trip can be steadied too.
		if err := vmm.Favour(r.vcpus); err != nil {
			return err
		}
	}
	r.warm()
	report, err := r.awaitReady(ctx)
	if err != nil {
		return err
	}
	if err := r.request(ctx, report, false, []byte{byte(r.Ops / smallUnit)}); err != nil {
		return err
	}
	if err := r.awaitDone(ctx); err != nil {
		return err
	}
	if d.Paced {
		r.boot.RoundTrip = 0
		for i, row := range r.boot.Rows {
			r.boot.Rows[i].Idle, r.boot.Rows[i].Stalls = row.Event != result.Counter, 0
		}
	}
	if err := r.resume(ctx); err != nil {
		return err
	}
	figures, err := r.await(ctx, r.Last)
	if err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(figures), &r.boot.Figures); err != nil {
		return fmt.Errorf("the small VMM's figures are garbled: %.80q", figures)
	}
	r.boot.Warnings = append(r.boot.Warnings, missedPath(r.Name, r.boot.Figures)...)
	return nil
}

// missedPath warns when KVM's statistics show that a workload did not run the code that
// it is for. That is no error, since a comparison must be able to fail on the figure.
func missedPath(workload string, figures []result.Figure) []string {
	path := map[string]struct{ figure, otherwise string }{
		"halt-polled": {"polls-won", "no halt ended while KVM polled; check kvm.halt_poll_ns, and that nothing else runs on the vCPU's CPU"},
		"huge-anon":   {"huge-pages", "KVM mapped no huge page"},
		"huge-shared": {"huge-pages", "KVM mapped no huge page"},
	}[workload]
	if slices.ContainsFunc(figures, func(f result.Figure) bool { return f.Name == path.figure && f.Value == 0 }) {
		return []string{workload + " missed its path: " + path.otherwise}
	}
	return nil
}
