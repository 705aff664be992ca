package guest

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/internal/vm/profiler"
)

const warmUp = 64

// During package initialization the goroutine is locked to the first thread,
// which the operations rely on.
func init() {
	if !role.Playing() || os.Getpid() != 1 {
		return
	}
	if err := serve(os.Args[len(os.Args)-1]); err != nil {
		fmt.Println("kvmbench: the guest failed:", err)
		_ = unix.IoctlSetInt(1, unix.TCSBRK, 1) // Let the message out before the panic.
		os.Exit(1)
	}
	nameFunctions()
	for {
		time.Sleep(time.Hour)
	}
}

// quieten keeps all but the operations from causing exits. It puts off the timers
// of the Go runtime's threads, and waits for the work that follows a boot.
func quieten() error {
	return errors.Join(self.DelayTimers(time.Hour), unix.Nanosleep(&unix.Timespec{Sec: 2}, nil))
}

func serve(workload string) error {
	if workload == ProgramWorkload {
		return runProgram()
	}
	prepare, ok := operations[workload]
	if !ok { // The boot itself is the operation.
		fmt.Println(Ready, 0, 0)
		return nil
	}
	if err := kernel.Boot(); err != nil {
		return err
	}
	// An echo of the host's request would be exits in the window.
	if modes, err := unix.IoctlGetTermios(0, unix.TCGETS); err == nil {
		modes.Lflag &^= unix.ECHO
		_ = unix.IoctlSetTermios(0, unix.TCSETS, modes)
	}
	operation, err := prepare()
	if err != nil {
		return err
	}
	fmt.Println(Soon)
	if err := quieten(); err != nil {
		return err
	}
	repeat := func(n int) (done int) {
		for ; done < n && err == nil; done++ {
			err = operation()
		}
		return done
	}
	repeat(warmUp)
	times := make([]time.Duration, 1000)
	if workload == "linux-idle" {
		times = times[:200] // Its operations are long.
	}
	for i := range times {
		profiler.BeginLap()
		began := time.Now()
		repeat(1)
		times[i] = time.Since(began)
		profiler.EndLap()
	}
	if err != nil {
		return err
	}
	// Ticks, refills and missed wake-ups only add time, to a share of the operations
	// that differs between boots by enough to move a median or a mean.
	slices.Sort(times)
	times = times[int(TypicalFrom*float64(len(times))):int(TypicalTo*float64(len(times)))]
	var sum time.Duration
	for _, took := range times {
		sum += took
	}
	fmt.Printf("%s %x %x %x\n", Ready, int(time.Second), len(times), int(sum))
	var asked int
	if _, err := fmt.Fscanln(bufio.NewReader(os.Stdin), &asked); err != nil {
		return err
	}
	if done := repeat(asked); err == nil {
		fmt.Printf("%s %x\n", Done, done)
	}
	return err
}
