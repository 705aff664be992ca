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
type linux struct{}

func (*linux) script() script {
	return script{Soon: guest.Soon, Start: guest.Ready, End: guest.Done, Functions: guest.Functions}
}

func (*linux) plan(ctx context.Context, p *Planner, w *catalog.Workload, s *Spec) error {
	return p.linux(ctx, w, s)
}

// linux plans a guest that has these modules besides the usual ones.
func (p *Planner) linux(ctx context.Context, w *catalog.Workload, s *Spec, modules ...string) error {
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
	var steady string
	if w.Kind == catalog.LinuxBoot && p.Counted && p.Arch.Name == "amd64" {
		// The drivers of /dev/hpet and the RTC read the HPET in rounds whose number is left to chance.
		steady = "initcall_blacklist=hpet_late_init,hpet_init,cmos_init "
	}
	initrd := filepath.Join(p.Dir, strings.Join(append(modules, "guest.cpio"), "-"))
	s.Files = []string{k.Image, initrd}
	s.Argv = slices.Concat(s.Argv, p.Arch.Linux, []string{"-kernel", k.Image, "-initrd", initrd, "-append", p.cmdline(steady + guest.Cmdline(p.Arch, s.Name))})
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

// linuxBoot drives the same guest from its first instruction to its init.
type linuxBoot struct{ linux }

func (*linuxBoot) script() script { return script{End: guest.Ready, Functions: guest.Functions} }

func (*linuxBoot) measure(ctx context.Context, r *run) error { return r.betweenMarks(ctx) }

// protect guards a guest that may be Linux against a fragile lab. With room for a
// second vCPU, Linux halts on a deadlocked spinlock and does not spin, so a hang
// times out at once.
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
