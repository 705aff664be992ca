package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/render/report"
	"github.com/kvmbench/kvmbench/internal/render/tui"
	"github.com/kvmbench/kvmbench/internal/study/exporter"
	"github.com/kvmbench/kvmbench/internal/trace/capture"
	"github.com/kvmbench/kvmbench/result"
)

const shortestInterval = 100 * time.Millisecond

type liveFlags struct {
	viewFlags
	display, pages, method, listen string
	count                          uint
	all                            bool
	statistics                     *capture.Statistics
}

func liveCommand() *cobra.Command {
	f := liveFlags{viewFlags: viewFlags{format: "text"}}
	cmd := &cobra.Command{
		Use:   "live",
		Short: "Watch the exits of running VMs, as top does",
		Long: `Watch the exits and KVM's statistics of running VMs. Each screen shows one interval;
press ? for the keys.
Off a terminal, or with --stdio, --perf or -n, live prints a plain table for each interval.
With --listen it serves Prometheus metrics, and prints no tables.`,
		Example: `  kvmbench live
  kvmbench live -p 4242 --event hcall -k p99
  kvmbench live -d 5 -n 12 --duration 2ms > exits.log
  kvmbench live --listen 127.0.0.1:9477`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.BoolVarP(&f.all, "all-cpus", "a", false, "watch every VM, which is the default")
	f.add(cmd)
	flags.StringVarP(&f.display, "display", "d", "1", "show a new interval every `SECONDS`")
	flags.UintVarP(&f.count, "count", "n", 0, "stop after `N` intervals")
	flags.StringVarP(&f.pages, "mmap-pages", "m", "", "each CPU's buffer `SIZE`: pages, or such as 16M")
	choice(cmd, &f.method, "method", "", "", "capture by `METHOD` (default: the first that works)", capture.Methods)
	flags.StringVar(&f.listen, "listen", "", "serve Prometheus metrics at /metrics on `ADDR`, such as 127.0.0.1:9477")
	cmd.MarkFlagsMutuallyExclusive("all-cpus", "pid")
	cmd.MarkFlagsMutuallyExclusive("all-cpus", "vm")
	return cmd
}

func (f *liveFlags) run(cmd *cobra.Command, _ []string) error {
	format, engine, err := f.parse()
	if err != nil {
		return err
	}
	interval, err := parseTime("--display", f.display, "s")
	if err != nil {
		return err
	}
	if interval < shortestInterval {
		return fmt.Errorf("--display must be at least %v", shortestInterval)
	}
	if len(f.names) > 0 {
		f.VMs, err = capture.ProcessesNamed(f.names)
		if err != nil {
			return err
		}
	}
	options := capture.Options{Options: engine, Processes: f.VMs, Method: f.method, Watch: true}
	if f.pages != "" {
		if options.Pages, err = capture.ParsePages(f.pages); err != nil {
			return fmt.Errorf("-m: %w", err)
		}
	}
	if cmd.Flags().Changed("listen") {
		return f.serve(cmd, options)
	}
	var log longLog
	if engine.Long > 0 {
		options.OnLong = log.add
	}
	screen := isTerminal(cmd.OutOrStdout()) && !f.stdio && !f.perf && f.count == 0
	options.Outliers, f.Narrowed = screen, true

	f.statistics, err = capture.OpenStatistics(&options)
	if err != nil && f.Event == result.Counter {
		return err
	}
	session, err := capture.Start(options)
	if err != nil {
		return err
	}
	if !screen {
		return f.print(cmd, session, interval, format, &log)
	}
	view := tui.Screen{
		Title: "kvmbench live", Result: f.result(result.Boot{}), Options: f.Options, Interval: interval,
		Next: func() (*result.Result, error) {
			boot, err := session.Take()
			return f.result(boot), err
		},
	}
	if engine.Long > 0 {
		view.Long = log.all
	}
	err = tui.Run(cmd.Context(), cmd.OutOrStdout(), view)
	_, stopped := session.Stop()
	return cmp.Or(err, stopped)
}

// result adds KVM's statistics to an interval.
func (f *liveFlags) result(boot result.Boot) *result.Result {
	if boot.Window > 0 {
		boot.Rows = append(boot.Rows, f.statistics.Take()...)
	}
	return &result.Result{
		Origin:    result.Origin{Clock: result.ClockWall},
		Workloads: []result.Workload{{Name: "live", Boots: []result.Boot{boot}}},
	}
}

// print writes a table for each interval, and a last one when it is interrupted
// or its VMs have ended. It stops the session.
func (f *liveFlags) print(cmd *cobra.Command, session *capture.Session, interval time.Duration, format report.Format, log *longLog) error {
	defer session.Stop() //nolint:errcheck // It is for the way out after another error.
	// A closed pipe must end the command by way of Stop, not at once.
	signal.Ignore(syscall.SIGPIPE)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var listed uint64
	for n, last := uint(1), false; !last; n++ {
		select {
		case <-ticker.C:
			last = n == f.count || len(f.VMs) > 0 && !slices.ContainsFunc(f.VMs, capture.Exists)
		case <-session.Failed():
			last = true
		case <-cmd.Context().Done():
			last = true
		}
		take := session.Take
		if last {
			take = session.Stop
		}
		boot, err := take()
		if err != nil {
			return err
		}
		lines, count := log.since(listed)
		if skipped := count - listed - uint64(len(lines)); skipped > 0 {
			lines = slices.Insert(lines, 0, fmt.Sprintf("(%s earlier long exits are not listed; raise --duration)", plain.Count(skipped)))
		}
		listed = count
		if err := f.printInterval(cmd, boot, lines, format); errors.Is(err, syscall.EPIPE) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (f *liveFlags) printInterval(cmd *cobra.Command, boot result.Boot, long []string, format report.Format) error {
	out := cmd.OutOrStdout()
	if _, err := fmt.Fprintln(out, strings.Join(append(long, time.Now().Format("15:04:05.000000")), "\n")); err != nil {
		return err
	}
	shown, err := report.New(f.result(boot), f.Options)
	if err != nil {
		return err
	}
	if err := shown.Write(out, cmd.ErrOrStderr(), format); err != nil {
		return err
	}
	_, err = fmt.Fprintln(out)
	return err
}

// serve is live with --listen.
func (f *liveFlags) serve(cmd *cobra.Command, options capture.Options) error {
	for _, name := range []string{"event", "group-by", "key", "top", "histogram", "duration", "perf", "stdio", "display", "count"} {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s is for tables, and --listen prints none; give one or the other", name)
		}
	}
	if _, port, err := net.SplitHostPort(f.listen); err != nil || port == "" {
		return fmt.Errorf("--listen: %q is not an address and a port; write it as 127.0.0.1:9477, or as :9477 for every interface", f.listen)
	}
	listener, err := net.Listen("tcp", f.listen)
	if err != nil {
		return fmt.Errorf("%w; give --listen an address of this host with a free port", err)
	}
	defer listener.Close()
	return exporter.Serve(cmd.Context(), listener, options, progress.New(cmd.ErrOrStderr()).Note)
}
