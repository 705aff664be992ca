package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/render/report"
	"github.com/kvmbench/kvmbench/internal/trace/file"
)

const perfetto = "perfetto"

// writeTimeline writes the exits of a trace as it reads them.
func (f *reportFlags) writeTimeline(cmd *cobra.Command, in input, out io.Writer) error {
	margin, err := parseTime("--around", f.around, "us")
	if err != nil {
		return err
	}
	options := file.TimelineOptions{Event: f.Event, Margin: uint64(margin), Function: in.symbols.Name}
	if given := cmd.Flags().Changed; given("slowest") || given("around") {
		if info, err := os.Stat(in.path); in.path == "-" || err == nil && !info.Mode().IsRegular() && !info.IsDir() {
			return errors.New("a timeline of the slowest exits reads the trace twice, which a pipe does not allow; name a file")
		}
		first, err := f.readTimed(cmd, in)
		if err != nil {
			return err
		}
		options.Around = first.Sections[0].Slowest(f.Slowest)
		if len(options.Around) == 0 {
			return errors.New("there are no slowest exits to go around; leave out --slowest and --around, or --event")
		}
	}
	buffered := bufio.NewWriter(out)
	w := file.NewTimeline(buffered, options)
	in.engine.OnExit = w.Add
	shown, err := f.readTimed(cmd, in)
	if err != nil {
		return err
	}
	if w.Exits == 0 {
		return errors.New("the trace has no timed exits of the chosen kind; see what it has without --format")
	}
	if err := errors.Join(w.Close(), buffered.Flush()); err != nil {
		return err
	}
	shown.Warn(cmd.ErrOrStderr())
	if losses := report.DescribeLosses(shown.Sections[0].Losses()); losses != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "Events left out:", losses)
	}
	return nil
}

// readTimed reads an input that must have single events.
func (f *reportFlags) readTimed(cmd *cobra.Command, in input) (*report.Report, error) {
	trace, err := f.read(cmd, in)
	if err != nil {
		return nil, err
	}
	if !f.Narrowed {
		return nil, errors.New(`a timeline needs single events, and this input holds only distributions; record with "kvmbench record --raw FILE"`)
	}
	return report.New(trace.Result, report.Options{Event: f.Event})
}

// checkTimeline refuses the flags that a timeline would ignore, or that only it has a use for.
func (f *reportFlags) checkTimeline(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	tables := []string{"perf", "duration", "group-by", "histogram", "workload", "top", "sites"}
	switch i := slices.IndexFunc(tables, given); {
	case !f.is(perfetto) && given("around"):
		return errors.New("--around applies to a timeline; add --format perfetto")
	case f.is(perfetto) && i >= 0:
		return fmt.Errorf("--%s does not apply to a timeline; leave it out", tables[i])
	}
	return nil
}
