package boot

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/trace/file/table"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/profiler"
	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

const (
	// testTimeout is that of the kernel's own runner. On the instruction clock a sleep is cheap and a
	// second of work takes half a minute, so there a test has a limit of each kind.
	testTimeout, countedTestTimeout, countedTestCPU = 2 * time.Minute, 10 * time.Second, time.Second
	// The statuses of a selftest that skips, and of one of kvm-unit-tests that passes or skips.
	selftestSkipped, unitPassed, unitSkipped = 4, 1, 77
)

// planTest completes the plan of a command that is a test.
func (d *ownCommand) planTest(p *Planner, u *catalog.User, s *Spec) error {
	d.Test, d.Spin, s.Twice, s.Unprofiled = u.Test, 0, u.Test.Benchmark, !u.Test.Profiled
	s.Timeout = cmp.Or(u.Timeout, testTimeout)
	if p.Counted && p.Timeout == 0 {
		s.Timeout, s.MostCPU, s.Retries = countedTestTimeout, countedTestCPU, 0
	}
	if u.Test.Unit {
		s.Argv = slices.Concat([]string{p.QEMU, "-machine", "accel=kvm"}, vmm.Common, u.Command, p.QEMUArgs) // Some add -enable-kvm, which -accel refuses.
		if p.Counted && u.Test.Benchmark {
			return s.shortenLoops(filepath.Join(p.Dir, filepath.Base(u.Files[0])))
		}
		return nil
	}
	s.Argv = []string{u.Files[0]}
	if p.Lab {
		s.Argv = append(s.Argv, u.Test.Small...)
	}
	return nil
}

// shortenLoops boots a copy of vmexit.flat that repeats each operation for 2^26 cycles. Its own 2^30
// would take the emulator minutes. At 2^22, what QEMU still does after its start adds up to 40% to a figure.
func (s *Spec) shortenLoops(copied string) error {
	const goal, shorter = "\xff\xff\xff\x3f", "\xff\xff\xff\x03"
	code, err := os.ReadFile(s.Files[0])
	// The compiler chooses the register, and so the form of the 64-bit CMP.
	for _, form := range []string{"\x48\x3d", "\x48\x81\xf9", "\x48\x81\xfa", "\x48\x81\xfb", "\x48\x81\xfe", "\x48\x81\xff"} {
		if bytes.Count(code, []byte(form+goal)) == 1 {
			s.Files[0], s.Argv[slices.Index(s.Argv, "-kernel")+1] = copied, copied
			s.MostCPU = 0 // It may be asked for dozens of operations.
			return os.WriteFile(copied, bytes.Replace(code, []byte(form+goal), []byte(form+shorter), 1), 0o644)
		}
	}
	return err
}

func (d *ownCommand) script() script {
	s := d.ownGuest.script()
	s.Kept = d.Test != nil
	return s
}

func (d *ownCommand) measure(ctx context.Context, r *run) error {
	if d.Test == nil {
		return r.betweenMarks(ctx)
	}
	for _, need := range d.Test.Needs {
		if path, value, _ := strings.Cut(need, "="); host.This.Read(path) != value {
			return ErrUnsupported.Of(fmt.Errorf("it needs %s", need))
		}
	}
	if err := r.beginWithVM(ctx); err != nil {
		return err
	}
	_, ending := r.await(ctx, "")
	profiler.EndLap()
	if err := errors.Join(r.close(), r.endRecording()); err != nil {
		return err
	}
	output := r.printed.text()
	switch {
	case errors.Is(ending, context.Canceled):
		return ending
	case errors.Is(ending, context.DeadlineExceeded):
		r.boot.TimedOut, r.boot.Failure = true, fmt.Sprintf("it had not ended after %v", r.Timeout)
	case !errors.Is(ending, vmm.ErrGone):
		r.boot.Failure = ending.Error()
	case r.spun():
		r.boot.TimedOut, r.boot.Failure = true, "it had not ended after a billion instructions; --timeout lifts that limit"
	case !r.vm.State().Exited() && !failureLine.MatchString(output):
		r.boot.Failure = fmt.Sprintf("it died (%s)", r.vm.State())
	default:
		var err error
		r.boot.Failure, err = outcome(d.Test.Unit, r.vm.State().ExitCode(), output)
		if err != nil {
			return err
		}
	}
	if runs := table.Figures(output); d.Test.Benchmark && r.boot.Failure == "" && len(runs) > 0 {
		r.boot.Figures = runs[0]
	}
	for i, f := range r.boot.Figures {
		if f.Unit == "cycles" { // They are printed whole, so 8 and 9 may be nearly the same.
			r.boot.Figures[i].Slack = 2
		}
	}
	return nil
}

var (
	printedStatus = regexp.MustCompile(`(?m)^EXIT: STATUS=(\d+)`)
	unitBegan     = regexp.MustCompile(`(?m)^(?:enabling apic|PASS|SUMMARY|EXIT: STATUS)`)
	failureLine   = regexp.MustCompile(`(?m)^(?:X?FAIL|XPASS|ABORT|Unhandled|not ok)\b.*|Test Assertion Failure ====\s+(.*)`)
	unitFailed    = regexp.MustCompile(`(?m)^(?:FAIL|XPASS|ABORT)\b`)
	skipLine      = regexp.MustCompile(`(?mi)^.*\bskip.*`)
)

// outcome says why a test that has ended failed, or returns "" if it passed. One that skipped is unsupported.
func outcome(unit bool, status int, output string) (failure string, err error) {
	output = strings.TrimSpace(strings.ReplaceAll(output, "\r", ""))
	last := output[strings.LastIndexByte(output, '\n')+1:]
	if match := printedStatus.FindStringSubmatch(output); unit && match != nil {
		status, _ = strconv.Atoi(match[1])
	}
	switch {
	case unit && status == unitSkipped, !unit && status == selftestSkipped:
		return "", ErrUnsupported.Of(fmt.Errorf("it skipped: %.200s", cmp.Or(skipLine.FindString(output), last)))
	case unit && status == unitPassed && !unitBegan.MatchString(output): // That is also QEMU's own status for an error.
		return "", ErrUnsupported.Of(fmt.Errorf("QEMU would not start it: %.200s", last))
	case unit && status == unitPassed && !unitFailed.MatchString(output), !unit && status == 0:
		return "", nil
	}
	for _, match := range failureLine.FindAllStringSubmatch(output, -1) {
		if !strings.HasPrefix(match[0], "XFAIL") {
			return fmt.Sprintf("%.200s", cmp.Or(match[1], match[0])), nil
		}
	}
	return fmt.Sprintf("it ended with the status %d, after %.200q", status, last), nil
}
