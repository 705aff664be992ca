//go:build !linux

package vmm

import (
	"errors"
	"os"
	"syscall"
	"time"
)

func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// CPUTime is known only on Linux.
func (p *Process) CPUTime() time.Duration { return 0 }

// LimitCPU works only on Linux.
func (p *Process) LimitCPU(time.Duration) {}

// StandBack works only on Linux.
func StandBack() (undo func()) { return func() {} }

// Favour works only on Linux.
func Favour([]VCPU) error { return errors.ErrUnsupported }

// Pin works only on Linux.
func Pin([]VCPU, []int) ([]int, error) { return nil, errors.ErrUnsupported }

// Visit works only on Linux.
func Visit([]int, time.Duration) {}

// OpenTap works only on Linux.
func OpenTap() (*os.File, error) { return nil, errors.ErrUnsupported }

// Repeat works only on Linux.
func Repeat(time.Duration, func(int) error) (stop func() error) {
	return func() error { return errors.ErrUnsupported }
}

// Confine works only on Linux.
func Confine(int, ...int) error { return errors.ErrUnsupported }

// Invalidate works only on Linux.
func Invalidate(*os.File, int) error { return errors.ErrUnsupported }

func inherit(*Command) (undo func(), err error) { return func() {}, nil }
