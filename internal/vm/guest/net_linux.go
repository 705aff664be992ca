package guest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

// network sends some frames, and then reads their answers.
func network(frames int) (func() error, error) {
	socket, err := packetSocket()
	reply := make([]byte, 128)
	return func() (err error) {
		for range frames {
			err = errors.Join(err, raw(unix.SYS_WRITE, uintptr(socket), vmm.Question))
		}
		for range frames {
			err = errors.Join(err, raw(unix.SYS_READ, uintptr(socket), reply))
		}
		return err
	}, err
}

// packetSocket is made once, since a second would get a copy of each answer.
var packetSocket = sync.OnceValues(func() (int, error) {
	arp := binary.NativeEndian.Uint16([]byte{8, 6})
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW, int(arp))
	if err != nil {
		return 0, fmt.Errorf("cannot open a packet socket: %w; the guest kernel needs PACKET", err)
	}
	link, err := vmm.BringUp("eth0", nil)
	if err != nil {
		return 0, fmt.Errorf("cannot use the network card: %w; the guest kernel needs VIRTIO_PCI and VIRTIO_NET", err)
	}
	if err := unix.Bind(socket, &unix.SockaddrLinklayer{Protocol: arp, Ifindex: link}); err != nil {
		return 0, err
	}
	for range 20 { // Frames are dropped until the link is up.
		_, _ = unix.Write(socket, vmm.Question)
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(socket), Events: unix.POLLIN}}, 100); n > 0 {
			return socket, drain(socket, make([]byte, 128))
		}
	}
	return 0, errors.New("the host does not answer on the network")
})

// drain drops the answers so far, so that each operation waits for its own.
func drain(socket int, buffer []byte) error {
	time.Sleep(100 * time.Millisecond)
	for {
		_, _, err := unix.Recvfrom(socket, buffer, unix.MSG_DONTWAIT)
		if errors.Is(err, unix.EAGAIN) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
