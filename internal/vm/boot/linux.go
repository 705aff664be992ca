package boot

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/guest"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

// linux drives a stock kernel with kvmbench as its init.
type linux struct{ Batch uint64 }

func (d *linux) script() script {
	return script{Batch: d.Batch, Soon: guest.Soon, Start: catalog.Ready, End: catalog.Finished, Functions: guest.Functions}
}

func (d *linux) plan(ctx context.Context, p *Planner, w *catalog.Workload, s *Spec) error {
	var modules []string
	if w.Kind == catalog.LinuxNet {
		modules = []string{"virtio_net"}
	} else if w.Base() == "linux-nested" {
		modules = p.KVMModules
	}
	d.Batch = uint64(w.Batch)
	if len(w.Extras) == 0 {
		s.Follows = w.Guest
	}
	k, err := p.Kernel()
	if err != nil {
		return err
	}
	s.Favour, s.Timeout = p.Lab, 10*time.Minute
	if p.Counted {
		s.Timeout = time.Minute
	}
	if s.Favour {
		// Nothing reads the trace while a favoured vCPU runs, so an exit storm must fit.
		s.Buffer = 32 << 20
	}
	p.protect(s, w)
	if s.Retries > 0 && p.Counted && p.Timeout == 0 { // Up to one boot in three hangs where a device interrupts a thousand times.
		s.Retries, s.Usual = 7, 15*time.Second
	}
	var steady string
	if w.Kind == catalog.LinuxBoot && p.Counted {
		steady = p.Arch.BootCmdline
	}
	initrd := filepath.Join(p.Dir, strings.Join(modules, "-")+"guest.cpio")
	s.Files = []string{k.Image, initrd}
	s.Argv = slices.Concat(s.Argv, p.Arch.Linux, []string{"-kernel", k.Image, "-initrd", initrd, "-append", p.cmdline(steady + guest.Cmdline(p.Arch, w.Base()))})
	if _, err := os.Stat(initrd); err == nil {
		return nil
	}
	program, err := self.For(ctx, p.Arch.Name, p.Dir)
	if err != nil {
		return err
	}
	return guest.WriteInitramfs(initrd, k, program, modules...)
}

func (*linux) measure(ctx context.Context, r *run) error {
	if r.Favour && len(r.vcpus) == 1 { // It never spins, so its round trip can be steadied too.
		if err := vmm.Favour(r.vcpus); err != nil {
			return err
		}
	}
	report, err := r.awaitReady(ctx)
	if err != nil {
		return err
	}
	if err := r.request(ctx, report, true, fmt.Appendf(nil, "%d\n", r.Ops)); err != nil {
		return err
	}
	return r.awaitDone(ctx)
}

// Handover holds a Linux guest that has done one workload, for the one that follows it.
// That saves a boot, which takes longer than most workloads.
type Handover struct{ from *run }

// Close ends a guest that was not taken.
func (h *Handover) Close() {
	if h != nil && h.from != nil {
		h.from.vm.Kill()
	}
}

// takeOver gives a run the guest that was left for it, and reports whether there was one.
func (r *run) takeOver() bool {
	if r.Takes == nil || r.Takes.from == nil {
		return false
	}
	from := r.Takes.from
	r.Takes.from = nil
	r.vm, r.vcpus, r.cpus, r.pinned, r.listener = from.vm, from.vcpus, from.cpus, from.pinned, from.listener
	r.listener.Store(r.console)
	_, _ = fmt.Fprintln(r.vm.Input, r.Name) // The wait tells of a VMM that has gone.
	return true
}

// linuxBoot drives the same guest from its first instruction to its init.
type linuxBoot struct{ linux }

func (*linuxBoot) script() script { return script{End: catalog.Ready, Functions: guest.Functions} }

func (*linuxBoot) measure(ctx context.Context, r *run) error { return r.betweenMarks(ctx) }

// protect guards a guest that may be Linux against a fragile lab. With room for a
// second vCPU, Linux halts on a deadlocked spinlock and does not spin, so a hang
// times out at once. A user's guest is given fewer tries, since each takes its whole timeout.
func (p *Planner) protect(s *Spec, w *catalog.Workload) {
	if p.Fragile.QEMUArgs != nil {
		s.Argv, s.Retries = slices.Concat(s.Argv, p.Fragile.QEMUArgs, []string{"-smp", fmt.Sprint("maxcpus=", max(2, w.VCPUs))}), 2
	}
}

// cmdline puts what every Linux guest needs before a guest's own command line.
func (p *Planner) cmdline(own string) string {
	common := strings.TrimSpace("console=" + p.Arch.Console + " " + p.Fragile.Cmdline)
	return strings.TrimSpace(common + " " + own)
}
