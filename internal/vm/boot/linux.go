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
	} else if strings.HasPrefix(w.Name, "linux-nested") {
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

// cmdline puts what every Linux guest needs before a guest's own command line.
func (p *Planner) cmdline(own string) string {
	common := strings.TrimSpace("console=" + p.Arch.Console + " " + p.Fragile.Cmdline)
	return strings.TrimSpace(common + " " + own)
}

// Linux spins until QEMU's main thread has answered on the control queue, which a
// favoured vCPU would never let it do.
const noControlQueue = "ctrl_vq=off,ctrl_rx=off,ctrl_rx_extra=off,ctrl_vlan=off,ctrl_mac_addr=off,ctrl_guest_offloads=off,guest_announce=off"

// linuxNet drives a Linux guest whose network card leads to a tap device.
type linuxNet struct {
	linux
	// Vhost is [catalog.Definition.Vhost].
	Vhost bool
}

func (d *linuxNet) script() script {
	s := d.linux.script()
	s.inherited = d.openTap
	return s
}

func (d *linuxNet) plan(ctx context.Context, p *Planner, w *catalog.Workload, s *Spec) error {
	d.Vhost, s.Modules = w.Vhost, []string{"tun"}
	vhost := "off"
	if w.Vhost {
		vhost, s.Modules = "on,vhostforce=on", append(s.Modules, "vhost_net")
	}
	s.Argv = append(s.Argv, "-netdev", "tap,id=tap,fd=4,vhost="+vhost, "-device", "virtio-net-pci,netdev=tap,romfile=,"+noControlQueue)
	return d.linux.plan(ctx, p, w, s)
}

func (d *linuxNet) openTap() (*os.File, error) {
	if d.Vhost { // Without it QEMU would go on by itself.
		vhost, err := os.OpenFile("/dev/vhost-net", os.O_RDWR, 0)
		if err != nil {
			return nil, ErrUnsupported.Of(fmt.Errorf("it needs root and a kernel with VHOST_NET (%w)", err))
		}
		vhost.Close()
	}
	tap, err := vmm.OpenTap()
	return tap, ErrUnsupported.Of(err)
}
