package boot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/result"
)

// retries say how often to repeat a boot that the emulator may have broken. Usual and MostCPU, if
// set, are more than a sound boot takes. The last of several tries has neither limit.
type retries struct {
	Retries        int
	Usual, MostCPU time.Duration
}

// spun reports whether a VMM that has gone was killed for its CPU time, which the kernel counts roughly.
func (r *run) spun() bool {
	return r.MostCPU > 0 && !r.vm.State().Exited() && r.vm.CPUTime() > r.MostCPU*3/4
}

// protect guards a guest against a fragile lab.
func (p *Planner) protect(s *Spec, w *catalog.Workload) {
	switch {
	case p.Fragile.QEMUArgs == nil, w.Kind == catalog.Migration:
	case w.Kind == catalog.Bare, w.Kind == catalog.Small:
		if !p.Counted { // Where the lab's CPUs run at once, a vCPU that halts can miss its wake-up.
			s.Retries = 4
		}
	default:
		// With room for a second vCPU, Linux halts on a deadlocked spinlock, so a hang times out at once.
		// A user's guest is given few tries, since each takes its whole timeout.
		s.Argv, s.Retries = slices.Concat(s.Argv, p.Fragile.QEMUArgs, []string{"-smp", fmt.Sprint("maxcpus=", max(2, w.VCPUs))}), 2
		if w.User == nil && p.Counted && p.Timeout == 0 { // Up to one boot in three hangs where a device interrupts a thousand times.
			s.Retries, s.Usual = 7, 15*time.Second
		}
		if s.Usual > 0 && w.Spins {
			s.MostCPU = 2 * time.Second
		}
	}
}

// errGuest is wrapped by failures of the guest itself, and not of its VMM.
var errGuest = errors.New("the guest")

func runRetrying(ctx context.Context, s Spec, observe Observe, log io.Writer) (result.Boot, error) {
	var warnings []string
	for try := 0; ; try++ {
		one := s
		if try == s.Retries && try > 0 {
			one.retries = retries{}
		}
		one.Timeout = cmp.Or(one.Usual, s.Timeout)
		b, err := runOnce(ctx, one, observe, log)
		if try == s.Retries || !errors.Is(err, errGuest) {
			b.Warnings = append(b.Warnings, slices.Compact(warnings)...)
			return b, err
		}
		cause, _, _ := strings.Cut(err.Error(), "\n")
		cause, _, _ = strings.Cut(cause, ";")
		warnings = append(warnings, "a boot was repeated, as the emulator sometimes breaks one: "+cause)
	}
}
