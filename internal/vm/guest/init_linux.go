package guest

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/trace/guestsym"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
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
	err := serve(os.Args[len(os.Args)-1])
	for err == nil { // After a window, the host asks for the functions at some addresses, or for another workload.
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		if name := strings.TrimSpace(line); operations[name].prepare != nil {
			err = serve(name)
		} else if name != "" {
			nameFunctions(line)
		}
	}
	fmt.Println("kvmbench: the guest failed:", err)
	_ = unix.IoctlSetInt(1, unix.TCSBRK, 1) // Let the message out before the panic.
	os.Exit(1)
}

var boot = sync.OnceValue(kernel.Boot)

// quieten keeps all but the operations from causing exits. It puts off the timers
// of the Go runtime's threads, and waits for the work that follows a boot.
func quieten() error {
	return errors.Join(self.DelayTimers(time.Hour), unix.Nanosleep(&unix.Timespec{Sec: 2}, nil))
}

func serve(workload string) error {
	if workload == ProgramWorkload {
		return runProgram()
	}
	work, ok := operations[workload]
	if !ok { // The boot itself is the operation.
		fmt.Println(catalog.Ready, 0, 0)
		return nil
	}
	// An echo of the host's request would be exits in the window.
	if modes, err := unix.IoctlGetTermios(0, unix.TCGETS); err == nil {
		modes.Lflag &^= unix.ECHO
		_ = unix.IoctlSetTermios(0, unix.TCSETS, modes)
	}
	batch := max(1, catalog.Shipped(workload).Batch)
	var operation func() error
	err := boot()
	if err == nil {
		operation, err = work.prepare(batch)
	}
	if err != nil && work.needs != "" {
		fmt.Printf("%s%sit needs %s (%v)\n", Soon, catalog.Lacks, work.needs, err)
		return nil
	} else if err != nil {
		return err
	}
	fmt.Println(Soon)
	if err := quieten(); err != nil {
		return err
	}
	repeat := func(n int) (done int) {
		for ; done < n && err == nil; done += batch {
			err = operation()
		}
		return done
	}
	repeat(max(warmUp, 4*batch))
	times := make([]time.Duration, work.laps)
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
	fmt.Printf("%s %x %x %x\n", catalog.Ready, int(time.Second), batch*len(times), int(sum))
	var asked int
	if _, err := fmt.Fscanln(bufio.NewReader(os.Stdin), &asked); err != nil {
		return err
	}
	if done := repeat(asked); err == nil {
		fmt.Printf("%s %x\n", catalog.Finished, done)
	}
	return err
}

// nameFunctions answers a line of addresses with [Functions].
func nameFunctions(question string) {
	var addresses []uint64
	for word := range strings.FieldsSeq(question) {
		address, _ := strconv.ParseUint(word, 16, 64)
		addresses = append(addresses, address)
	}
	_ = unix.Mount("proc", "/proc", "proc", 0, "") // A guest that only boots has not mounted it.
	kallsyms, _ := os.Open("/proc/kallsyms")       // Without it, no address has a name.
	defer kallsyms.Close()
	table, _ := guestsym.Near(kallsyms, addresses)
	var names []string
	for _, address := range addresses {
		names = append(names, table.Name(address))
	}
	fmt.Println(Functions, strings.Join(names, ","))
}
