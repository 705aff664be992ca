//go:build !linux

package qemu

import (
	"errors"
	"syscall"
	"time"
)

func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// CPUTime is known only on Linux.
func (p *Process) CPUTime() time.Duration { return 0 }

// Pin works only on Linux.
func Pin([]VCPU) error { return errors.ErrUnsupported }
