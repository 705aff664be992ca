package boot

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"gonum.org/v1/gonum/stat"

	"github.com/kvmbench/kvmbench/internal/vm/catalog"
)

// fatalTexts are what QEMU prints when it pauses a guest for good.
var fatalTexts = []string{"KVM internal error", "KVM: entry failed", "KVM: unknown exit", "error: kvm run failed"}

// noVhost ends the line with which QEMU takes a network card back from vhost.
const noVhost = "falling back on userspace virtio"

// console watches a guest's output for its marks, in their order.
type console struct {
	log   io.Writer
	marks []string
	// seen gets the rest of each mark's line, and fatal a line of fatalTexts.
	seen, fatal chan string
	// used is how much of the current line has matched marks already.
	used int
	// lines counts the lines so far.
	lines atomic.Int64
}

func newConsole(log io.Writer, marks ...string) *console {
	marks = slices.DeleteFunc(marks, func(mark string) bool { return mark == "" })
	return &console{log: log, marks: marks, seen: make(chan string, len(marks)), fatal: make(chan string, 1)}
}

// partial looks for marks in a line that may not be whole, such as a prompt.
func (c *console) partial(text string) {
	for len(c.marks) > 0 && c.used < len(text) {
		_, rest, found := strings.Cut(text[c.used:], c.marks[0])
		if !found {
			return
		}
		c.marks, c.used = c.marks[1:], len(text)-len(rest)
		c.seen <- rest
	}
}

func (c *console) line(text string) bool {
	if c.log != nil {
		fmt.Fprintln(c.log, text)
	}
	c.partial(text)
	c.used = 0
	c.lines.Add(1)
	for _, fatal := range fatalTexts {
		if (strings.HasPrefix(text, fatal) || strings.HasSuffix(text, noVhost)) && len(c.fatal) == 0 {
			c.fatal <- text
		}
	}
	return true
}

func parseNumbers(text string, atLeast int) ([]float64, error) {
	var numbers []float64
	for field := range strings.FieldsSeq(text) {
		n, err := strconv.ParseUint(field, 16, 53)
		if err != nil {
			return nil, fmt.Errorf("the guest's report is garbled: %.80q", text)
		}
		numbers = append(numbers, float64(n))
	}
	if len(numbers) < atLeast {
		return nil, fmt.Errorf("the guest's report is cut short: %.80q", text)
	}
	return numbers, nil
}

// roundTrip reads what follows [catalog.Ready], and returns the median
// operation's nanoseconds, or 0 if the guest timed none. It calls hertz when
// the guest does not know its clock's frequency.
func roundTrip(report string, hertz func() (uint64, error)) (float64, error) {
	numbers, err := parseNumbers(report, 2)
	if err != nil || len(numbers) == 2 {
		return 0, err
	}
	frequency, batch, ticks := numbers[0], numbers[1], numbers[2:]
	if frequency == 0 {
		known, err := hertz()
		if err != nil {
			return 0, err
		}
		frequency = float64(known)
	}
	slices.Sort(ticks)
	median := stat.Quantile(0.5, stat.Empirical, ticks, nil)
	if median == 0 || batch == 0 {
		return 0, fmt.Errorf("the guest's clock did not advance while it timed its operations (%s%.80s)", catalog.Ready, report)
	}
	return median / batch * 1e9 / frequency, nil
}
