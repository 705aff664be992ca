package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/render/report"
	"github.com/kvmbench/kvmbench/internal/render/tui"
	"github.com/kvmbench/kvmbench/internal/trace/file"
	"github.com/kvmbench/kvmbench/internal/trace/guestsym"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/result"
)

type reportFlags struct {
	viewFlags
	input, output, formats, time, symbols, around string
	window                                        file.Window
	tui                                           bool
}

func reportCommand() *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use:   "report [FILE]",
		Short: "Show the distributions in a result or a trace",
		Long: `Show how often each exit happened and how long it took.

FILE is a result, a perf.data, a trace.dat, trace text, a pasted table of perf kvm stat,
or the counts of kvm_stat, perf stat, kvmexit or bpftrace. It may be compressed, and "-" is
standard input. With no FILE, report reads what is piped to it,
or else the newer of ` + file.DefaultOutput + ` and ` + perfOutput + `.`,
		Example: `  kvmbench report result.json
  kvmbench report perf.data.guest --event mmio -k p99
  kvmbench report trace.dat --group-by vcpu --time +1,+2.5
  kvmbench report perf.data.guest --format perfetto --slowest 3 -o timeline.json
  perf script --ns | kvmbench report - --histogram EPT_VIOLATION`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.input, "input", "i", "", "read `FILE`")
	choice(cmd, &f.format, "format", "", "text", "output `FORMAT`", reportFormats.Names())
	flags.StringVarP(&f.output, "output", "o", "", "write to `FILE` instead of standard output")
	f.add(cmd)
	flags.BoolVar(&f.tui, "tui", false, "browse on a full screen")
	flags.StringSliceVar(&f.Workloads, "workload", nil, "only the workloads with these `NAMES`")
	flags.StringVar(&f.time, "time", "", "only exits in the range `START,END`: seconds on the trace's clock, or after + from its start")
	flags.Var(&f.window, "window", "how long a pasted table took, as `TIME`: seconds, or such as 2m")
	flags.IntVar(&f.Sites, "sites", 5, "list the `N` guest addresses and pages that exit most, up to 20 a VM")
	flags.IntVar(&f.Slowest, "slowest", 5, "list the `N` slowest exits, up to 20 a VM")
	flags.StringVar(&f.symbols, "guest-symbols", "", "name the guest's functions from `FILE`: its kallsyms, System.map or vmlinux")
	flags.StringVar(&f.around, "around", "1ms", "in a timeline, keep only this `TIME` on each side of the slowest exits")
	flags.StringVar(&f.formats, "formats", "", "take event formats from `FILE`, for a killed perf recording")
	flags.BoolP("force", "f", false, "does nothing: a file is read whoever owns it")
	return cmd
}

// input is what report reads, and how.
type input struct {
	path    string
	stdin   io.Reader
	engine  pair.Options
	symbols guestsym.Table
}

func (f *reportFlags) run(cmd *cobra.Command, args []string) error {
	format, engine, err := f.parse()
	if err != nil {
		return err
	}
	if err := cmp.Or(parseRange(f.time, &engine), f.checkTimeline(cmd)); err != nil {
		return err
	}
	if f.tui && (!f.is("text") || f.output != "") {
		return errors.New("--tui shows a screen, and --format and -o write a file; give one of them")
	}
	in := input{engine: engine}
	in.path, in.stdin, err = chooseInput(cmd, args, f.input)
	if err != nil {
		return err
	}
	if err := atomicfile.Check(f.output, in.path, f.formats, f.symbols); err != nil {
		return err
	}
	if f.symbols != "" {
		in.symbols, err = guestsym.ReadFile(f.symbols)
		if err != nil {
			return fmt.Errorf("--guest-symbols: %w", err)
		}
	}
	f.tui = f.tui && !f.stdio && isTerminal(cmd.OutOrStdout())
	f.defaultListings(cmd, f.perf || f.Event != "" && f.symbols == "" || f.GroupBy != "" || len(f.Histograms) > 0)
	in.engine.PIDs, in.engine.Outliers = f.VMs, f.tui || f.Sites+f.Slowest > 0
	return emit(cmd, f.output, func(out io.Writer) (err error) {
		if f.is(perfetto) {
			err = f.writeTimeline(cmd, in, out)
		} else {
			err = f.show(cmd, in, out, format)
		}
		if f.output == "" || f.output == "-" {
			return err
		}
		return cmp.Or(err, cmd.Context().Err()) // Ctrl-C also ends the writer of a pipe, which looks like the trace's end.
	})
}

// read reads the input, and applies the flags that depend on what it holds.
func (f *reportFlags) read(cmd *cobra.Command, in input) (file.Trace, error) {
	status := progress.New(cmd.ErrOrStderr())
	trace, err := file.ReadFile(cmd.Context(), in.path, file.Options{
		Options: in.engine, Formats: f.formats, Window: f.window, Stdin: in.stdin, Results: true,
		Progress: status.Reading(in.path),
	})
	status.Clear()
	if err != nil {
		return trace, err
	}
	f.Narrowed = !trace.Stored && trace.Origin.Capture != "table"
	if len(f.names) > 0 {
		f.VMs, err = report.ProcessesNamed(trace.Result, f.names)
	}
	return trace, err
}

// show writes the tables, or shows them on the screen.
func (f *reportFlags) show(cmd *cobra.Command, in input, out io.Writer, format report.Format) error {
	// Long exits are data only in text. Beside other formats they would break it.
	longOut := bufio.NewWriter(cmd.ErrOrStderr())
	if f.is("text") {
		longOut.Reset(out)
	}
	var log longLog
	if in.engine.Long > 0 {
		in.engine.OnLong = func(e result.Exit) { fmt.Fprintln(longOut, longLine(e)) }
		if f.tui {
			in.engine.OnLong = log.add
		}
	}
	trace, err := f.read(cmd, in)
	if err != nil {
		return err
	}
	status := progress.New(cmd.ErrOrStderr())
	if !f.Narrowed {
		if err := f.adapt(trace, &in.engine, status); err != nil {
			return err
		}
	}
	if err := longOut.Flush(); err != nil {
		return err
	}
	if in.symbols != nil && in.symbols.Apply(trace.Result) == 0 && in.engine.Outliers {
		status.Note("warning: no guest address is in a function of " + f.symbols + "; a guest's kernel moves at each boot unless it has nokaslr, so give its /proc/kallsyms of the same boot")
	}
	// The tables of a whole suite are long enough without these.
	suite := f.is("text") && len(trace.Workloads) > 1 && len(f.Workloads) != 1
	f.Causes = !suite && len(f.Histograms) == 0
	f.defaultListings(cmd, suite && f.symbols == "")
	shown, err := report.New(trace.Result, f.Options)
	if err != nil {
		return err
	}
	if !f.tui {
		return shown.Write(out, cmd.ErrOrStderr(), format)
	}
	view := tui.Screen{Title: in.path, Result: trace.Result, Options: f.Options}
	if in.path == "-" {
		view.Title = "standard input"
	}
	if in.engine.Long > 0 {
		view.Long = log.all
	}
	return tui.Run(cmd.Context(), out, view)
}

// defaultListings leaves the listings out, unless they are asked for, where the
// user wants brevity or the format has no place for them.
func (f *reportFlags) defaultListings(cmd *cobra.Command, brief bool) {
	for name, n := range map[string]*int{"sites": &f.Sites, "slowest": &f.Slowest} {
		if cmd.Flags().Changed(name) {
			f.MustList = f.MustList || *n > 0 && report.HasListings(f.format)
		} else if (brief || !report.HasListings(f.format)) && !f.is(perfetto) {
			*n = 0
		}
	}
}

// adapt does what it can of the engine's options for an input that holds
// distributions and no events.
func (f *reportFlags) adapt(trace file.Trace, engine *pair.Options, status *progress.Line) error {
	if f.time != "" {
		return errors.New(`--time needs single events, and this input holds only distributions; record with "kvmbench record --raw FILE"`)
	}
	if trace.Stored && f.perf && f.Event != result.VMExit {
		status.Note(`warning: a result holds whole exits, not perf's intervals; for those, record with "kvmbench record --raw FILE"`)
	}
	if len(f.VCPUs) > 0 && trace.Stored {
		status.Note("warning: a result keeps guest addresses by VM, and losses for the whole recording, so --vcpu leaves out the first and does not narrow the second")
	}
	if engine.Long > 0 {
		status.Note("warning: --duration sees only the slowest exits that the input kept, at most 20 a VM")
		all, err := report.New(trace.Result, f.Options)
		if err != nil {
			return err
		}
		for _, s := range all.Sections {
			for _, boot := range s.Workload.Boots {
				for _, exit := range boot.Slowest {
					if exit.Duration > uint64(engine.Long) {
						engine.OnLong(exit)
					}
				}
			}
		}
	}
	return f.CheckPlaces(trace.Result)
}

// perfOutput is the file that "perf kvm stat record" writes.
const perfOutput = "perf.data.guest"

// chooseInput returns the path to read, and the standard input that "-" means.
func chooseInput(cmd *cobra.Command, args []string, flag string) (string, io.Reader, error) {
	stdin := cmd.InOrStdin()
	if flag != "" {
		args = append(args, flag)
	}
	switch len(args) {
	case 0:
	case 1:
		return args[0], stdin, nil
	default:
		return "", nil, errors.New(`report reads one file; join traces with "kvmbench import", or set two side by side with "kvmbench compare"`)
	}

	if !isDevice(stdin) {
		buffered := bufio.NewReader(stdin)
		if _, err := buffered.Peek(1); err != nil {
			return "", nil, errors.New("standard input is empty; check the command that feeds it, or name a file")
		}
		return "-", buffered, nil
	}
	var newest, why string
	var written time.Time
	for _, name := range []string{file.DefaultOutput, perfOutput} {
		info, err := os.Stat(name)
		if err == nil && newest != "" {
			why = ", the newer of " + file.DefaultOutput + " and " + perfOutput
		}
		if err == nil && (newest == "" || info.ModTime().After(written)) {
			newest, written = name, info.ModTime()
		}
	}
	if newest != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "reading", newest+why)
		return newest, nil, nil
	}
	return "", nil, fmt.Errorf(`nothing to read: there is no %s or %s here; name a file, or make one with "kvmbench record"`, file.DefaultOutput, perfOutput)
}

// isDevice reports whether r is a terminal or /dev/null.
func isDevice(r io.Reader) bool {
	f, ok := r.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	return err != nil || info.Mode()&os.ModeDevice != 0
}
