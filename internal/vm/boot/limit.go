package boot

import (
	"context"
	"errors"
	"time"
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
