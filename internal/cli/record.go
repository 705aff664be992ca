package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/trace/capture"
	"github.com/kvmbench/kvmbench/internal/trace/file"
	"github.com/kvmbench/kvmbench/result"
)

type recorder struct {
	capture.RecordOptions
	output, workload, cpus, pages, user, duration string
	all, quiet, verbose                           bool
	names                                         []string
	delay                                         uint32
}

func recordCommand() *cobra.Command {
	r := &recorder{}
	cmd := &cobra.Command{
		Use:   "record [flags] [--] [COMMAND [ARG...]]",
		Short: "Trace running VMs, or a command that starts one",
		Long: `Trace running VMs, or a command and its children, and keep how long their exits
took, by reason, VM and vCPU. The file does not grow with time.

It traces the whole host unless given -p, -t, -u, --vm or a command. It ends on
Ctrl-C or SIGTERM, after --duration, or when the command or the traced processes end.
With -a, -C, -p, -t, -u or --vm, a command only sets how long it runs.
The file that it replaces is kept as FILE.old.`,
		Example: `  sudo kvmbench record -a --duration 10s
  sudo kvmbench record -p "$(pidof -s qemu-system-x86_64)" --raw perf.data.guest
  sudo kvmbench record --sched --vm db1 --duration 10s
  kvmbench report`,
		RunE: r.run,
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.BoolVarP(&r.all, "all-cpus", "a", false, "trace every VM on the host")
	flags.IntSliceVarP(&r.Processes, "pid", "p", nil, "trace these processes (`PID,...`)")
	flags.StringArrayVar(&r.names, "vm", nil, "trace the VM with this `NAME`, as in QEMU's -name; repeat the flag for more")
	flags.IntSliceVarP(&r.Threads, "tid", "t", nil, "trace these threads (`TID,...`)")
	flags.StringVarP(&r.cpus, "cpu", "C", "", "trace only on these host CPUs, a `LIST` such as 0,4-7")
	flags.StringVarP(&r.user, "uid", "u", "", "trace the processes of this `USER`, by name or number")
	flags.StringVarP(&r.output, "output", "o", file.DefaultOutput, "write the result to `FILE`; - is standard output")
	flags.StringVar(&r.Raw, "raw", "", "also write every event to `FILE`, a perf.data that perf reads")
	flags.BoolVar(&r.Sched, "sched", false, "also trace the scheduler, to tell when a vCPU was off its CPU and who had it")
	flags.BoolVar(&r.Faults, "faults", false, "also trace page faults' addresses, which AMD hosts give anyway")
	flags.StringVar(&r.duration, "duration", "", "stop after this `TIME`, such as 10s or 2m; a bare number is seconds")
	flags.Uint32VarP(&r.delay, "delay", "D", 0, "wait `MS` milliseconds before tracing")
	flags.StringVarP(&r.pages, "mmap-pages", "m", "", "the `SIZE` of each CPU's buffer, in pages or with B, K, M or G (default 4M)")
	flags.IntVarP(&r.Priority, "realtime", "r", 0, "read the buffers at this SCHED_FIFO `PRIORITY`")
	flags.StringVar(&r.Method, "method", "auto", "capture through `METHOD`: "+strings.Join(capture.Methods, ", ")+" or auto")
	flags.StringVar(&r.workload, "workload", file.Workload, "the workload's `NAME` in the result")
	flags.BoolVarP(&r.quiet, "quiet", "q", false, "print only warnings and errors")
	flags.BoolVarP(&r.verbose, "verbose", "v", false, "say what is traced, and how")
	return cmd
}

// parse completes the options from the flags that are not used as they are.
func (r *recorder) parse(cmd *cobra.Command) error {
	given, targets := cmd.Flags().Changed, slices.Concat(r.Processes, r.Threads)
	switch {
	case r.all && (len(targets) > 0 || given("uid") || given("vm")):
		return errors.New("-a traces every VM, and -p, -t, -u and --vm only some; give one or the other")
	case r.Raw == "-":
		return errors.New("--raw needs a file, since a perf.data's header is written last")
	case r.Raw != "" && atomicfile.Same(r.Raw, r.output):
		return errors.New("--raw and -o name the same file; give each its own")
	case strings.TrimSpace(r.workload) == "":
		return errors.New("--workload needs a name")
	case len(targets) == 0 && (given("pid") || given("tid")):
		return errors.New("-p and -t need an id; check that the VM is running")
	}
	if r.Method == "auto" {
		r.Method = ""
	}
	r.Delay = time.Duration(r.delay) * time.Millisecond
	r.TraceCommand = !r.all && !slices.ContainsFunc([]string{"pid", "tid", "uid", "cpu", "vm"}, given)
	var cpusErr, pagesErr, durationErr, userErr, namesErr error
	var ofUser, named []int
	if given("cpu") {
		r.CPUs, cpusErr = capture.ParseCPUs(r.cpus)
	}
	if given("mmap-pages") {
		r.Pages, pagesErr = capture.ParsePages(r.pages)
	}
	if given("duration") {
		r.Duration, durationErr = parseDuration(r.duration)
	}
	if given("uid") {
		ofUser, userErr = capture.ProcessesOf(r.user)
	}
	if given("vm") {
		named, namesErr = capture.ProcessesNamed(r.names)
	}
	r.Processes = slices.Concat(r.Processes, ofUser, named)
	return cmp.Or(capture.CheckAlive(targets...), cpusErr, pagesErr, durationErr, userErr, namesErr, atomicfile.Check(r.output))
}

func parseDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil {
		duration, err = time.ParseDuration(text + "s")
	}
	if err != nil || duration <= 0 {
		return 0, fmt.Errorf("--duration %q is not a length of time; write it as 10s, 2m or 500ms", text)
	}
	return duration, nil
}

func (r *recorder) run(cmd *cobra.Command, command []string) error {
	if err := r.parse(cmd); err != nil {
		return err
	}
	warnings, notes := progress.New(cmd.ErrOrStderr()), progress.New(cmd.ErrOrStderr())
	if r.quiet {
		notes = progress.New(io.Discard)
	}
	// The command gets the file itself. A pipe would stay open in what it leaves running.
	r.Command, r.Stdin, r.Stdout, r.Stderr = command, cmd.InOrStdin(), os.Stdout, cmd.ErrOrStderr()
	if r.output == "-" {
		r.Stdout = r.Stderr
	}
	r.Started = func(session *capture.Session) {
		if r.verbose {
			notes.Note("Capture: " + session.Describe())
		}
		notes.Note("Recording; Ctrl-C ends it.")
	}
	r.Warn = func(text string) { warnings.Note("warning: " + text) }
	recorded, err := capture.Record(cmd.Context(), r.RecordOptions)
	if recorded == nil {
		return err
	}
	recorded.Workloads[0].Name = r.workload
	boot := recorded.Workloads[0].Boots[0]
	warn(warnings, "", boot)
	if err := errors.Join(err, atomicfile.KeepOld(r.output), emit(cmd, r.output, recorded.Write)); err != nil {
		return err
	}
	if figure.CountExits(boot) == 0 {
		r.Warn(`no KVM exits were seen; check that a guest was running, and see "kvmbench doctor"`)
	}
	notes.Note(r.summary(boot))
	return nil
}

func (r *recorder) summary(boot result.Boot) string {
	vms := map[int]bool{}
	for _, row := range boot.Rows {
		vms[row.VM] = true
	}
	files := r.output
	if files == "-" {
		files = "the result"
	}
	if r.Raw != "" {
		files += " and " + r.Raw
	}
	return fmt.Sprintf("Wrote %s: %s exits of %s in %s.", files, plain.Count(figure.CountExits(boot)), plain.Plural(len(vms), "VM"), plain.Time(float64(boot.Window), false))
}
