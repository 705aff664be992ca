package bisect

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/stage"
	"github.com/kvmbench/kvmbench/result"
)

// Subject is a flag of "kvmbench run" whose value a search can vary.
type Subject struct {
	Flag  string
	Value func(*config.Options) *string
}

// subjects lists them.
var subjects = []Subject{
	{"kernel", func(o *config.Options) *string { return &o.Kernel }},
	{"qemu", func(o *config.Options) *string { return &o.QEMU }},
	{"guest-kernel", func(o *config.Options) *string { return &o.GuestKernel }},
	{"setup", func(o *config.Options) *string { return &o.Setup }},
}

// List is a search over versions in order, from good to bad.
type List struct {
	*Session
	Subject  Subject
	Versions []string
	// Out gets each answer as it comes, and the outcome.
	Out io.Writer

	results map[int]*result.Result
	// anchored is true when the first and last versions are the good and the bad.
	anchored bool
	partial  bool
}

func (l *List) options(version int) config.Options {
	o := l.Options
	*l.Subject.Value(&o) = l.Versions[version]
	return o
}

// Prepare refuses a mistyped path before any long work, and puts every version
// in the same place, this host or the lab.
func (l *List) Prepare(ctx context.Context) error {
	l.results, l.varied = map[int]*result.Result{}, []Subject{l.Subject}
	for _, version := range l.Versions {
		if _, err := os.Stat(version); err != nil && (strings.Contains(version, "/") || l.Subject.Flag == "setup") {
			return fmt.Errorf("there is no version %s; check the list", version)
		}
	}
	if l.Options.Native || l.Options.Lab != "" {
		return nil
	}
	lab, err := l.Options.Machine()
	if err != nil {
		return err
	}
	if l.Subject.Flag != "kernel" {
		place, err := stage.Open(ctx, l.options(0))
		if err != nil {
			return err
		}
		place.Close()
		l.Options.Native = !place.Lab
	}
	if !l.Options.Native {
		l.Options.Lab = lab.Name
	}
	return nil
}

// AimAtEnds takes the first and last versions as the good and the bad.
func (l *List) AimAtEnds(ctx context.Context, options compare.Options, cut float64) error {
	last := len(l.Versions) - 1
	for _, version := range []int{0, last} {
		r, _, err := l.recall(ctx, l.Versions[version], l.options(version))
		if err != nil {
			return fmt.Errorf("%s: %w", l.Versions[version], err)
		}
		l.results[version] = r
	}
	l.anchored = true
	return l.Aim(l.results[0], l.results[last], options, cut)
}

// Find searches, and returns nil only if it names the first bad version.
func (l *List) Find(ctx context.Context) error {
	first, n := 0, len(l.Versions)
	if l.anchored {
		first, n = 1, n-2
		for _, end := range []int{0, n + 1} {
			if _, err := l.try(ctx, end); err != nil {
				return err
			}
		}
	}
	good, bad, err := Search(n, func(i int) (Answer, error) { return l.try(ctx, first+i) })
	if err != nil {
		return err
	}
	return l.conclude(first+good, first+bad)
}

func (l *List) try(ctx context.Context, version int) (Answer, error) {
	var (
		name   = l.Versions[version]
		cached bool
		err    error
	)
	if l.results[version] == nil {
		l.results[version], cached, err = l.recall(ctx, name, l.options(version))
	}
	found, err := l.place(l.results[version], err)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	l.partial = l.partial || found.Partial
	if cached {
		found.Why += " (cached)"
	}
	return found.Answer, l.say("%-4s  %s: %s", found.Answer, name, found.Why)
}

func (l *List) say(format string, args ...any) error {
	_, err := fmt.Fprintln(l.Out, plain.Lines(fmt.Sprintf(format, args...)))
	return err
}

func (l *List) conclude(good, bad int) error {
	var text string
	status := error(fault.Inconclusive)
	switch suspects := l.Versions[good+1 : min(bad+1, len(l.Versions))]; {
	case bad == len(l.Versions) && len(suspects) == 0:
		text = "No version in the list is bad; add later ones."
	case bad == len(l.Versions):
		text = "No version that could be judged is bad. Skipped after the last good one: " + strings.Join(suspects, ", ")
	case len(suspects) > 1:
		text = "Versions were skipped, so the first bad one could be any of: " + strings.Join(suspects, ", ")
	case good < 0:
		text, status = "The first bad version is "+suspects[0]+", which is also the first in the list; add earlier ones to narrow it down.", nil
	default:
		text, status = "The first bad version is "+suspects[0], nil
		if c, err := compare.Results(l.results[good], l.results[bad], compare.Options{Workloads: l.judge.Workloads()}); err == nil && output.ExplainCommand(c) != "" {
			text += "\nTo see where the time went:\n  " + output.ExplainCommand(c)
		}
	}
	if l.partial {
		text += "\n" + PartialAdvice
	}
	if err := l.say("\n%s", text); err != nil {
		return err
	}
	return status
}

// PartialAdvice is what to tell the user of a Partial finding.
const PartialAdvice = "The slowdown seems to come in more than one step; a lower or higher --cut finds the others."

// FindSubject returns the subject with a flag's name.
func FindSubject(flag string) (Subject, error) {
	var flags []string
	for _, s := range subjects {
		flags = append(flags, s.Flag)
	}
	if i := slices.Index(flags, strings.ToLower(strings.TrimLeft(flag, "-"))); i >= 0 {
		return subjects[i], nil
	}
	return Subject{}, fmt.Errorf("cannot vary %q; choose among %s", flag, strings.Join(flags, ", "))
}

// Search finds the first bad one of n versions, given that the one before the
// first is good and the one after the last is bad. It returns the last version
// known to be good, or -1, and the first known to be bad, or n. Any between
// them were skipped.
func Search(n int, try func(version int) (Answer, error)) (good, bad int, err error) {
	good, bad = -1, n
	skipped := map[int]bool{}
	for {
		next := nearestMiddle(good, bad, skipped)
		if next < 0 {
			return good, bad, nil
		}
		answer, err := try(next)
		switch {
		case err != nil:
			return good, bad, err
		case answer == Good:
			good = next
		case answer == Bad:
			bad = next
		default:
			skipped[next] = true
		}
	}
}

// nearestMiddle returns the version to try between two others, or -1.
func nearestMiddle(good, bad int, skipped map[int]bool) int {
	middle := good + (bad-good)/2
	for distance := range bad - good {
		for _, version := range []int{middle - distance, middle + distance} {
			if good < version && version < bad && !skipped[version] {
				return version
			}
		}
	}
	return -1
}
