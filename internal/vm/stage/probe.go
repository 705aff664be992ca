package stage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/vm/boot"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/result"
	"github.com/kvmbench/kvmbench/tracer"
)

// Probe says why this host cannot measure natively, or returns nil if it can.
// An empty qemu means the one on the PATH.
func Probe(ctx context.Context, qemu string, status io.Writer) error {
	arch, err := machine.Find(runtime.GOARCH)
	if err != nil {
		return err
	}
	s := &Stage{Arch: arch, Options: config.Options{QEMU: qemu}, Progress: progress.New(status)}
	s.scratch, err = workdir.NewScratch()
	if err != nil {
		return err
	}
	err = s.goNative(ctx)
	s.Failed = err != nil
	s.Close()
	return err
}

// lockKVM waits until no other native run is measuring. The lock is an advisory
// one on /dev/kvm, which every such run can open and none leaves behind.
func lockKVM(ctx context.Context, status *progress.Line) (*os.File, error) {
	kvm, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	switch {
	case runtime.GOOS != "linux":
		return nil, errors.New("KVM needs Linux")
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("there is no /dev/kvm; enable virtualization in the firmware and load the KVM module")
	case errors.Is(err, fs.ErrPermission):
		return nil, errors.New("no permission to open /dev/kvm; run as root, or join the kvm group")
	case err != nil:
		return nil, err
	}
	return kvm, lock(ctx, kvm, status)
}

// lock takes f's lock, and says so if it has to wait for it.
func lock(ctx context.Context, f *os.File, status *progress.Line) error {
	waiting := time.AfterFunc(200*time.Millisecond, func() { status.Note("Another native kvmbench run is using this host; waiting for it.") })
	defer waiting.Stop()
	return workdir.Lock(ctx, f)
}

// probe boots a guest that makes a known number of exits, and checks that the
// trace holds them. Nothing less tells: a software KVM can run guests and have
// the tracepoints, yet never fire them.
func probe(ctx context.Context, arch machine.Arch, qemu, dir string) error {
	if _, err := exec.LookPath(qemu); err != nil {
		return fmt.Errorf("%s is not on the PATH; %s", qemu, host.This.InstallQEMU(arch.QEMUPackage))
	}
	all, kvm := catalog.All(), host.This.KVM()
	simplest := all[slices.IndexFunc(all, func(w *catalog.Workload) bool { return w.Unsupported(arch.Name, kvm.Lacks...) == "" })]
	planner := boot.Planner{Arch: arch, QEMU: qemu, Host: kvm, Lab: true, Timeout: 30 * time.Second, Dir: dir}
	spec, err := planner.Plan(ctx, simplest)
	if err != nil {
		return err
	}
	spec.Favour = false
	var cannotTrace error
	b, err := boot.Run(ctx, spec, func(options tracer.Options) (boot.Observer, error) {
		// The marks are exits too, so without them a silent KVM gives an empty
		// trace and not an error.
		options.From, options.Until = result.Key{}, result.Key{}
		var capture *tracer.Capture
		capture, cannotTrace = tracer.Start(options)
		return capture, cannotTrace
	}, nil)
	switch {
	case cannotTrace != nil:
		return cannotTrace
	case err != nil:
		return fmt.Errorf("KVM cannot run a small test guest: %w", err)
	case !slices.ContainsFunc(b.Rows, func(row result.Row) bool { return row.Event != result.Counter }):
		return errors.New("KVM ran a test guest but emitted no exit events, as a software back end such as PVM does")
	}
	declared, err := spec.Check(&b)
	if len(declared.Mismatches) > 0 {
		return errors.New(declared.Mismatches[0])
	}
	return err
}

// noteConditions records how the guests run, where that changes what hardware
// measures. Results store these names, and package likeness explains them.
func (s *Stage) noteConditions(ctx context.Context, planner *boot.Planner) error {
	if s.Lab || s.QEMUToAsk() == "" {
		return nil
	}
	s.conditions = map[string]string{}
	note := func(holds bool, name, value string) {
		if holds {
			s.conditions[name] = value
		}
	}
	maps.Copy(s.conditions, s.Arch.Conditions)
	note(s.host.HugeShared, "huge pages in page-fault and linux-memory", "withheld")
	note(len(planner.Arch.Linux) < len(s.Arch.Linux), "firmware", "QEMU's default")
	if !s.host.APICv && !s.host.AVIC {
		return nil
	}
	state, err := planner.APICAcceleration(ctx)
	if err != nil {
		return fmt.Errorf("cannot tell whether APICv or AVIC is active: %w", err)
	}
	note(true, "APIC acceleration", state)
	return nil
}
