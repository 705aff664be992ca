package bisect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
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
	s.varied = slices.DeleteFunc(slices.Clone(subjects), func(subject Subject) bool { return *subject.Value(&s.Options) == "" })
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

// The exit statuses that git bisect run acts on. It takes fault.Failure for "bad".
const (
	gitBad  fault.Status = 1
	gitSkip fault.Status = 125
	// GitStop ends the bisection without marking the commit.
	GitStop fault.Status = 128
)

// Status returns the answer as git bisect run takes it.
func (a Answer) Status() error {
	switch a {
	case Good:
		return nil
	case Bad:
		return gitBad
	}
	return gitSkip
}

// InGitBisect reports whether the current folder is in a repository that is
// being bisected.
func InGitBisect() bool {
	path, err := exec.Command("git", "rev-parse", "--git-path", "BISECT_START").Output()
	if err == nil {
		_, err = os.Stat(strings.TrimSpace(string(path)))
	}
	return err == nil
}

// Step builds the tree in the current folder, unless command is empty, and judges
// it. It uses no cache, since git keeps the answers.
func (s *Session) Step(ctx context.Context, command string, log io.Writer) (Finding, error) {
	if len(s.varied) == 0 { // Measuring what no commit changes would call them all bad.
		return Finding{}, errors.New(`say what the tree makes, with --kernel, --qemu, --guest-kernel or --setup, as in "--kernel ."`)
	}
	if command != "" {
		if err := series.Build(ctx, command, "", log); errors.Is(err, series.ErrBuild) {
			return Finding{Answer: Skipped, Why: err.Error()}, nil
		} else if err != nil {
			return Finding{}, err
		}
	}
	// A build that leaves no kernel is a mistake in the command, not in the commit.
	if _, err := s.fingerprint(ctx, s.Options); err != nil {
		return Finding{}, err
	}
	return s.place(s.measure(ctx, "this commit", s.Options))
}
