package boot

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/fault"
)

// limit is a boot's timeout. It does not count the time in which a lab's console waits for
// the outside. The host idles then, and the instruction clock jumps to the next timer.
type limit struct {
	timer *time.Timer
	ends  time.Time
}

// withLimit returns a context that ends after the timeout, or when stop is called.
func withLimit(ctx context.Context, timeout time.Duration) (_ context.Context, l *limit, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	l = &limit{time.AfterFunc(timeout, func() { cancel(context.DeadlineExceeded) }), time.Now().Add(timeout)}
	return ctx, l, func() {
		l.timer.Stop()
		cancel(nil)
	}
}

// aside runs something that writes to the outside, and does not count its time.
func (l *limit) aside(write func() error) error {
	l.timer.Stop()
	left := time.Until(l.ends)
	err := write()
	l.ends = time.Now().Add(left)
	l.timer.Reset(left)
	return err
}

// late returns [context.DeadlineExceeded] in place of an error that the limit caused.
func late(ctx context.Context, err error) error {
	if errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return err
}

// spinLimit is the default of Spin. A timeout must leave room for a guest's
// sleeps, which cost the emulator nothing, so it would let a guest spin for half an hour.
const spinLimit = 20 * time.Second

// watchSpin returns a context that ends once the VMM has used the limit's CPU time
// with no new line on its console. It looks seldom, so as not to disturb the window.
func watchSpin(ctx context.Context, limit time.Duration, cpuTime func() time.Duration, lines func() int64) context.Context {
	if limit == 0 {
		return ctx
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		ticker := time.NewTicker(limit / 4)
		defer ticker.Stop()
		var heard int64
		var since time.Duration
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-ticker.C:
				used, printed := cpuTime(), lines()
				if printed != heard {
					heard, since = printed, used
				}
				if used-since >= limit {
					cancel(spinning(limit))
				}
			}
		}
		cancel(nil)
	}()
	return ctx
}

// spinning is the CPU time after which a silent guest was given up.
type spinning time.Duration

func (s spinning) Error() string {
	return fmt.Sprintf("it ran %g billion instructions and printed nothing", time.Duration(s).Seconds())
}

// explain does not wrap errGuest, since a guest that spins would do so in every try.
func (s spinning) explain(stage string) error {
	return fault.GuestHung.Of(fmt.Errorf("the guest hung: %w while %s; if it is only busy, give it a timeout, or use --timeout", s, stage))
}
