package bisect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/study/series"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/measure"
	"github.com/kvmbench/kvmbench/result"
)

// Session measures versions and judges them.
type Session struct {
	// Options are what all versions have in common.
	Options  config.Options
	Progress *progress.Line
	Run      measure.Func
	// Fresh measures again what the cache has.
	Fresh bool

	judge *Judge
	// varied are the options in which versions differ.
	varied []Subject
}

// brokenError is a version's own failure to run, which the search can go around.
type brokenError struct{ error }

// Aim narrows the session to what regressed from good to bad.
func (s *Session) Aim(good, bad *result.Result, options compare.Options, cut float64) (err error) {
	s.judge, err = NewJudge(good, bad, options, cut)
	if err != nil {
		return err
	}
	s.Options.Workloads, s.Options.Suite = s.judge.Workloads(), ""
	if s.Options.Boots == 0 && s.judge.Repeats() {
		s.Options.Boots = 1
	}
	return nil
}

// AimAtFiles is Aim for two stored results. The session's options go on top of
// those that the bad one was measured with, and listed names the flag that a list gives.
func (s *Session) AimAtFiles(good, bad string, options compare.Options, cut float64, listed ...string) (err error) {
	var ends [2]*result.Result
	for i, path := range []string{good, bad} {
		ends[i], err = result.ReadFile(path)
		if err != nil {
			return err
		}
	}
	s.varied = slices.DeleteFunc(slices.Clone(Subjects), func(subject Subject) bool { return *subject.Value(&s.Options) == "" })
	s.Options, err = config.Repeat(ends[1], s.Options, listed...)
	if err != nil {
		return fmt.Errorf("%s: %w", bad, err)
	}
	return s.Aim(ends[0], ends[1], options, cut)
}

// measure returns a brokenError if the version is at fault, and any other error
// if every version would fail alike.
func (s *Session) measure(ctx context.Context, label string, o config.Options) (*result.Result, error) {
	defer s.Progress.Clear()
	o.Progress = s.Progress.Under(label)
	r, err := s.Run(ctx, o)
	if failedToBoot(err) && ctx.Err() == nil {
		err = s.blame(ctx, o, err)
	}
	if ctx.Err() != nil {
		return nil, errors.New("interrupted")
	} else if err != nil {
		return nil, err
	}
	return r, nil
}

func failedToBoot(err error) bool {
	return errors.Is(err, fault.GuestFailed) || errors.Is(err, fault.LabFailed)
}

// blame finds out whether a failed boot is the version's fault. It is not if a
// boot without the version fails too, as with a mistyped --qemu-arg.
func (s *Session) blame(ctx context.Context, o config.Options, failure error) error {
	var flags []string
	for _, subject := range s.varied {
		*subject.Value(&o), flags = "", append(flags, "--"+subject.Flag)
	}
	without := "without " + strings.Join(flags, " and ")
	o.Boots, o.Progress = 1, s.Progress.Under("trying "+without)
	if _, err := s.Run(ctx, o); failedToBoot(err) {
		return fmt.Errorf("the run also fails %s, so the version is not at fault; check the other flags and this machine: %w", without, err)
	}
	return brokenError{failure}
}

// fingerprint identifies a version's measurement. An error means that the options name something that is not there.
func (s *Session) fingerprint(ctx context.Context, o config.Options) (string, error) {
	o, err := o.Checked()
	if err != nil {
		return "", err
	}
	return series.Fingerprint(ctx, o, s.Progress.Note)
}

// recall is measure with the cache before it.
func (s *Session) recall(ctx context.Context, label string, o config.Options) (r *result.Result, cached bool, err error) {
	fingerprint, err := s.fingerprint(ctx, o)
	if err != nil {
		return nil, false, err
	}
	path, cacheErr := series.CachePath(fingerprint + ".json")
	if r, err := result.ReadFile(path); err == nil && !s.Fresh {
		return r, true, nil
	}
	r, err = s.measure(ctx, label, o)
	if err != nil {
		return nil, false, err
	}
	if cacheErr == nil {
		cacheErr = r.WriteFile(path)
	}
	if cacheErr != nil {
		s.Progress.Note(fmt.Sprintf("The measurement of %s is not cached: %v.", label, cacheErr))
	}
	return r, false, nil
}

func (s *Session) place(r *result.Result, err error) (Finding, error) {
	if errors.As(err, new(brokenError)) {
		s.Progress.Note(err.Error())
		return Finding{Answer: Skipped, Why: "it could not be measured: " + fault.Summary(err)}, nil
	} else if err != nil {
		return Finding{}, err
	}
	return s.judge.Place(r)
}
