package lab

import (
	"fmt"
	"io"
	"os"

	"github.com/kvmbench/kvmbench/internal/vm/initramfs"
	"github.com/kvmbench/kvmbench/internal/vm/lab/bochs"
)

// emptyInbox lets the host be saved. Each restored one goes on from here, and unpacks its files.
func emptyInbox() error {
	memory, err := os.Open("/dev/mem")
	if err != nil {
		return err
	}
	defer memory.Close()
	// Bochs saves the host during this read.
	if _, err := memory.ReadAt(make([]byte, 1), bochs.InboxAt); err != nil {
		return err
	}
	fmt.Print(frame(frameStderr, nil)) // The host is up again.
	return initramfs.Extract(io.NewSectionReader(memory, bochs.InboxAt, inboxSize), "/")
}
