package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/render/report"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/result"
)

// reportFormats are those of tables, and the timeline, which is written while the trace is read.
var reportFormats = slices.Concat(report.Formats, doc.Formats[report.Format]{{Name: perfetto}})

// viewFlags are the flags that report and live share.
type viewFlags struct {
	report.Options
	format, duration string
	perf, stdio      bool
	names            []string
}

func (f *viewFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	choice(cmd, &f.Event, "event", "", "", "show one `KIND` of row", report.Kinds)
	flags.IntSliceVarP(&f.VMs, "pid", "p", nil, "only the VMs with these process `IDS`")
	flags.StringArrayVar(&f.names, "vm", nil, "only the VM with this `NAME`, as in QEMU's -name; repeat the flag for more")
	cmd.MarkFlagsMutuallyExclusive("pid", "vm")
	flags.IntSliceVar(&f.VCPUs, "vcpu", nil, "only the vCPUs with these `NUMBERS`")
	choice(cmd, &f.GroupBy, "group-by", "", "", "a table for each `PART`", []string{"vm", "vcpu"})
	choice(cmd, &f.Key, "key", "k", "sample", "sort by `KEY`", report.Keys())
	flags.IntVar(&f.Top, "top", 0, "show the first `N` rows of each kind")
	flags.StringArrayVar(&f.Histograms, "histogram", nil, "draw the histogram of `REASON`, or of all")
	flags.StringVar(&f.duration, "duration", "", "list each non-idle exit longer than `TIME`: microseconds, or such as 2ms")
	flags.BoolVar(&f.perf, "perf", false, "use the table and the intervals of perf kvm stat")
	flags.BoolVar(&f.stdio, "stdio", false, "print plain tables even on a terminal")
}

// parse checks the flags. It returns the output format, and what the engine
// needs to know.
func (f *viewFlags) parse() (report.Format, pair.Options, error) {
	f.Event, f.GroupBy = strings.ToLower(f.Event), strings.ToLower(f.GroupBy)
	if slices.Equal(f.VCPUs, []int{-1}) { // perf's way to say all.
		f.VCPUs = nil
	}
	engine := pair.Options{VCPUs: f.VCPUs, Perf: f.perf}
	format, err := reportFormats.Lookup(f.format)
	if err != nil {
		return nil, engine, err
	}
	if f.perf && f.is("text") {
		format, f.Event = report.PerfTable, cmp.Or(f.Event, result.VMExit)
	}
	if f.duration != "" {
		if engine.Long, err = parseTime("--duration", f.duration, "us"); err != nil {
			return nil, engine, err
		}
	}
	return format, engine, f.Check()
}

func (f *viewFlags) is(format string) bool { return strings.EqualFold(f.format, format) }

var bareNumber = regexp.MustCompile(`^[\d.]+$`)

// parseTime reads a time that has a unit, or else is in the given one, as in perf.
func parseTime(flag, text, unit string) (time.Duration, error) {
	spelled := text
	if bareNumber.MatchString(text) {
		spelled += unit
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%s: %q is not a time; give a number of %s, or one with a unit such as 250ms", flag, text,
			map[string]string{"s": "seconds", "us": "microseconds"}[unit])
	}
	return d, nil
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// longLine spells an exit as "perf kvm stat live --duration" does.
func longLine(e result.Exit) string {
	return plain.Line(fmt.Sprintf("%d VM %d, vcpu %d: %s event took %dusec",
		e.At, e.VM, e.VCPU, strings.TrimSpace(e.Reason+" "+e.Detail), e.Duration/1e3))
}

// longLog keeps the latest exits over --duration. A capture adds to it from
// another goroutine.
type longLog struct {
	mu     sync.Mutex
	latest [1000]result.Exit
	count  uint64
}

func (l *longLog) add(e result.Exit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest[l.count%uint64(len(l.latest))] = e
	l.count++
}

// since returns the exits that are still kept from the given one on, and the
// number of all so far.
func (l *longLog) since(first uint64) (lines []string, count uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	kept := uint64(len(l.latest))
	for i := max(first, l.count-min(l.count, kept)); i < l.count; i++ {
		lines = append(lines, longLine(l.latest[i%kept]))
	}
	return lines, l.count
}

func (l *longLog) all() ([]string, uint64) { return l.since(0) }

// parseRange reads START,END, either of which may be left out.
func parseRange(text string, engine *pair.Options) error {
	if text == "" {
		return nil
	}
	start, end, ok := strings.Cut(strings.ReplaceAll(text, " ", ""), ",")
	engine.Relative = strings.Contains(text, "+")
	for _, side := range []struct {
		text string
		into *uint64
	}{{start, &engine.Start}, {end, &engine.End}} {
		digits, relative := strings.CutPrefix(side.text, "+")
		if side.text == "" {
			continue
		}
		if !relative && isStamp(digits) {
			digits += "ns"
		}
		d, err := parseTime("--time", digits, "s")
		if err != nil {
			return err
		}
		*side.into, ok = uint64(d), ok && (relative == engine.Relative || d == 0)
	}
	if !ok || end != "" && (engine.End < engine.Start || engine.End == 0) {
		return fmt.Errorf("--time %q is not a range; give START,END on the trace's clock (81.5,83) or both from its start (+1,+2.5), and leave out one for no limit", text)
	}
	return nil
}

// isStamp reports whether a whole number is in nanoseconds, as --duration prints them.
// As seconds it would be years of uptime, and no date from 2017 to 2039.
func isStamp(digits string) bool {
	n, err := strconv.ParseUint(digits, 10, 64)
	return err == nil && n >= 3e8 && (n < 1.5e9 || n > 2.2e9)
}
