package vmm

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// OpenTap makes a tap device in a network namespace of its own. Nothing of the host's
// network can reach it, and both go away when the file is closed.
func OpenTap() (tap *os.File, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // The thread has left the host's network, so it ends with the goroutine.
		err = unix.Unshare(unix.CLONE_NEWNET)
		if err != nil {
			err = fmt.Errorf("it needs a network namespace, and so root and a kernel with NET_NS (%w)", err)
			return
		}
		tap, err = newTap()
	}()
	<-done
	return tap, err
}

func newTap() (*os.File, error) {
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("it needs /dev/net/tun, and so a kernel with TUN (%w)", err)
	}
	tap := os.NewFile(uintptr(fd), "tap")
	link, _ := unix.NewIfreq("tap0") // The name is short enough.
	link.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI | unix.IFF_VNET_HDR)
	err = unix.IoctlIfreq(fd, unix.TUNSETIFF, link)
	if err == nil {
		_, err = BringUp("tap0", hostAddress)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot make the guest's tap device: %w", err), tap.Close())
	}
	return tap, nil
}

// hostAddress is that of the host's end of a tap device.
var hostAddress = []byte{192, 0, 2, 1}

// Question is a frame that asks the host's kernel for its hardware address. It is answered with one frame, and by no program.
var Question = func() []byte {
	own := []byte{0x52, 0x54, 0, 0x12, 0x34, 0x56} // QEMU's first card
	return slices.Concat([]byte("\xff\xff\xff\xff\xff\xff"), own, []byte{8, 6, 0, 1, 8, 0, 6, 4, 0, 1}, own, []byte{192, 0, 2, 2}, make([]byte, 6), hostAddress)
}()

// BringUp starts a network interface, with an IPv4 address if one is given, and returns its index.
func BringUp(name string, address []byte) (int, error) {
	// IPv6 would send frames of its own. A kernel may not have it.
	_ = os.WriteFile("/proc/sys/net/ipv6/conf/"+name+"/disable_ipv6", []byte("1"), 0)
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(socket)
	link, err := unix.NewIfreq(name)
	if err != nil {
		return 0, err
	}
	if address != nil {
		err = errors.Join(link.SetInet4Addr(address), unix.IoctlIfreq(socket, unix.SIOCSIFADDR, link))
	}
	link.SetUint16(unix.IFF_UP | unix.IFF_BROADCAST)
	err = errors.Join(err, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, link), unix.IoctlIfreq(socket, unix.SIOCGIFINDEX, link))
	return int(link.Uint32()), err
}
