// Package ab measures two configurations so that they can be compared.
package ab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"sync"

	"github.com/kballard/go-shellquote"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/stage"
)

// Names are what the two sides are called.
var Names = [2]string{"base", "new"}

// Pair is the stages of the base and the new configuration, both in the lab or
// both on this host, since results from different places cannot be compared.
type Pair struct {
	Stages   [2]*stage.Stage
	Progress *progress.Line
}

// Place opens both sides, and so refuses bad options before any long work. On
// this host it probes KVM once, and other native runs wait until Close.
func Place(ctx context.Context, base, next config.Options, status *progress.Line) (*Pair, error) {
	native, otherKernel := base.Native || next.Native, base.Kernel != next.Kernel
	if native && otherKernel {
		return nil, fault.BadOptions.Of(errors.New("a native run cannot change the host's kernel; leave out --native, or boot each kernel in turn and use \"kvmbench run\" and \"kvmbench compare\""))
	}
	next.Native = native
	checked, err := next.Checked() // Before the base side waits for the host, or fetches a kernel.
	if err != nil {
		return nil, fmt.Errorf("new: %w", fault.BadOptions.Of(err))
	}
	if _, needed := next.NeedsLab(); needed || otherKernel {
		base.Lab = cmp.Or(base.Lab, checked.Lab, runtime.GOARCH)
	}
	// A refresh replaces files in the cache that both sides read.
	base.Native, base.Refresh = native, base.Refresh || next.Refresh
	base.Progress, next.Progress = status, status
	first, err := stage.Open(ctx, base)
	if err != nil {
		return nil, fmt.Errorf("base: %w", err)
	}
	second, err := first.Beside(ctx, next)
	if err != nil {
		first.Close()
		return nil, fmt.Errorf("new: %w", err)
	}
	p := &Pair{Stages: [2]*stage.Stage{first, second}, Progress: status}
	if first.Machine.Name != second.Machine.Name || first.Counted != second.Counted {
		p.Close()
		return nil, fault.BadOptions.Of(errors.New("the two sides differ in lab or clock, so they cannot be compared; give --lab and --clock once, outside --base and --new"))
	}
	return p, nil
}

// Close releases the host.
func (p *Pair) Close() {
	p.Stages[1].Close()
	p.Stages[0].Close()
}

// Each calls do for each side: for both at once where two labs can run, and
// otherwise in turn. A failure cancels the other side.
func (p *Pair) Each(ctx context.Context, do func(ctx context.Context, side int, s *stage.Stage) error) error {
	defer p.Progress.Clear()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		running sync.WaitGroup
		failed  sync.Once
		failure error
	)
	p.Stages[0].Allotted, p.Stages[1].Allotted = 0, 0
	each := min(p.Stages[0].Labs(), p.Stages[1].Labs()) / 2
	for i, s := range p.Stages {
		s.Progress, s.Allotted = p.Progress.Under(Names[i]), each
		running.Go(func() {
			if err := do(ctx, i, s); err != nil {
				s.Failed = ctx.Err() == nil
				failed.Do(func() { failure = fmt.Errorf("%s: %w", Names[i], err) })
				cancel()
			}
		})
		if each == 0 {
			running.Wait()
			if failure != nil {
				break
			}
		}
	}
	running.Wait()
	return failure
}

// tilde matches a path from the home folder, alone or as a flag's value.
var tilde = regexp.MustCompile(`^(--[\w-]+=)?~/`)

// Parse reads the flags of "kvmbench run" from one quoted argument. It expands
// "~/", which the shell leaves alone between quotes.
func Parse(text string) (config.Options, error) {
	words, err := shellquote.Split(text)
	if err != nil {
		return config.Options{}, fmt.Errorf("%w; quote FLAGS as a shell would", err)
	}
	if home, err := os.UserHomeDir(); err == nil {
		for i, word := range words {
			if match := tilde.FindStringSubmatch(word); match != nil {
				words[i] = match[1] + home + word[len(match[0])-1:]
			}
		}
	}
	o, err := config.Parse(words)
	switch {
	case err != nil:
	case len(o.Workloads) > 0:
		err = fmt.Errorf("%q is not a flag; give flags of \"kvmbench run\", such as '--kernel %[1]s', and name workloads outside the quotes", o.Workloads[0])
	case o.Suite != "" || o.Boots != 0:
		err = fmt.Errorf("--suite and --boots hold for both sides; give them outside the quotes")
	}
	return o, err
}
