package boot

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/result"
)

// figureGrace is how long after its end mark a guest may take to print a figure.
const figureGrace = 5 * time.Second

// printed reads a workload's figures from its console, which is written to it line
// by line. A figure is its pattern's last match up to the line of the last mark, or
// else the first match after that.
type printed struct {
	log io.Writer
	// complete is closed once no later line can matter.
	complete chan struct{}

	mu      sync.Mutex
	figures []reading
	// marks are those still to come. A command with no end mark never runs out of them.
	marks []string
	done  bool
	// kept is the text so far, if that is wanted.
	kept *strings.Builder
}

type reading struct {
	catalog.Figure
	pattern *regexp.Regexp
	// line is the one that matched, and at gives where the match and its group lie.
	line string
	at   []int
}

func newPrinted(s *script, log io.Writer) *printed {
	p := &printed{log: cmp.Or(log, io.Discard), complete: make(chan struct{}), marks: []string{s.Start, cmp.Or(s.Last, s.End, "\n")}}
	if s.Kept {
		p.kept = &strings.Builder{}
	}
	for _, f := range s.Figures {
		p.figures = append(p.figures, reading{Figure: f, pattern: regexp.MustCompile(f.Match)}) // The catalog has checked it.
	}
	return p
}

// colour matches the escape sequences with which programs colour their output.
var colour = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")

func (p *printed) Write(text []byte) (int, error) {
	if len(p.figures) > 0 {
		p.read(strings.TrimSuffix(string(text), "\n"))
	}
	if p.kept != nil {
		p.keep(text)
	}
	return p.log.Write(text)
}

// keep drops the middle of a flood, since a test ends with its outcome.
func (p *printed) keep(text []byte) {
	const most = 4 << 20
	p.mu.Lock()
	defer p.mu.Unlock()
	if all := p.kept.String(); len(all) > most {
		p.kept = &strings.Builder{}
		p.kept.WriteString(all[:most/4] + "\n" + all[len(all)-most/4:])
	}
	p.kept.Write(text)
}

func (p *printed) text() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return colour.ReplaceAllString(p.kept.String(), "")
}

func (p *printed) read(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	bare := colour.ReplaceAllString(line, "")
	for i, f := range p.figures {
		if matches := f.pattern.FindAllStringSubmatchIndex(bare, -1); matches != nil && (len(p.marks) > 0 || f.at == nil) {
			p.figures[i].line, p.figures[i].at = bare, matches[len(matches)-1]
		}
	}
	for len(p.marks) > 0 && strings.Contains(line, p.marks[0]) {
		_, line, _ = strings.Cut(line, p.marks[0])
		p.marks = p.marks[1:]
	}
	if !p.done && len(p.marks) == 0 && !slices.ContainsFunc(p.figures, func(f reading) bool { return f.at == nil }) {
		p.done = true
		close(p.complete)
	}
}

// addTo gives the figures to a boot whose window has closed.
func (p *printed) addTo(ctx context.Context, r *run) error {
	if len(p.figures) == 0 {
		return nil
	}
	select {
	case <-p.complete:
	case <-r.vm.Ended():
	case <-time.After(figureGrace):
	case <-ctx.Done():
	}
	figures, err := p.values()
	r.boot.Figures = append(r.boot.Figures, figures...)
	return err
}

func (p *printed) values() (figures []result.Figure, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.figures {
		value, err := f.value()
		if err != nil {
			return nil, fmt.Errorf("the figure %s %w", f.Name, err)
		}
		figures = append(figures, result.Figure{Name: f.Name, Value: value, Unit: f.Unit, Higher: f.Higher})
	}
	return figures, nil
}

var (
	number = regexp.MustCompile(`^\+?([1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\.? ?([kKMG]?)$`)
	// These find more of a number just before and just after a match.
	digitBefore  = regexp.MustCompile(`\d\.?$`)
	numberBefore = regexp.MustCompile(`(\d,|\d[eE][-+]?|(^|[\s=])-)$`)
	numberAfter  = regexp.MustCompile(`^([,.]?\d|[eE][-+]?\d|[kKMG]\b)`)
	multiples    = map[string]float64{"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}
)

// value returns the number, or an error that reads on from the figure's name.
func (f reading) value() (float64, error) {
	if f.at == nil || f.at[2] < 0 {
		return 0, fmt.Errorf("never appeared: no line matches '%s'; check the pattern against the output", f.Match)
	}
	from, to := f.at[2], f.at[3]
	text := strings.TrimSpace(f.line[from:to])
	from += strings.Index(f.line[from:], text)
	// What the pattern itself matches beside the group may be a separator, but not more digits.
	cutBefore := digitBefore.MatchString(f.line[:from]) || from == f.at[0] && numberBefore.MatchString(f.line[:from])
	if cutBefore || to == f.at[1] && numberAfter.MatchString(f.line[to:]) {
		return 0, fmt.Errorf("is %q, which is only part of the number in %.200q; let the parentheses take all of it", text, f.line)
	}
	parts := number.FindStringSubmatch(text)
	if parts == nil {
		return 0, fmt.Errorf("is %q, in %.200q; it must be a number that is not negative, such as 12.5, 1,200, 3e6 or 40k", text, f.line)
	}
	value, err := strconv.ParseFloat(strings.ReplaceAll(parts[1], ",", ""), 64)
	if err != nil || value > 1e24 {
		return 0, fmt.Errorf("is %q, which is too large", text)
	}
	return value * multiples[parts[2]], nil
}
