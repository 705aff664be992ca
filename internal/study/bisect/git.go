package bisect

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/study/series"
)

// The exit statuses that git bisect run acts on. It takes exit.Error for "bad".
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
