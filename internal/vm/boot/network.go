package boot

import (
	"context"
	"fmt"
	"os"

	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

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
